"""Phrases that messages in several packages share."""

from collections.abc import Iterable


def first_few(items: Iterable[str], limit: int, separator: str = ", ", *, total: int | None = None) -> str:
    """Join the first `limit` items, and say how many more there are. `total` counts any not passed."""
    texts = list(items)
    more = (total or len(texts)) - limit
    shown = separator.join(texts[:limit])
    if more <= 0:
        return shown
    # After a list of whole clauses, "and N more" must not read as part of the last one.
    return f"{shown}{'; ' if separator == '; ' else ' '}and {more:,} more"
