"""Phrases that messages in several packages share."""

from collections.abc import Iterable


def first_few(items: Iterable[str], limit: int, separator: str = ", ") -> str:
    """Join the first `limit` items, and add " and N more" if there are more."""
    texts = list(items)
    shown = separator.join(texts[:limit])
    return f"{shown} and {len(texts) - limit} more" if len(texts) > limit else shown
