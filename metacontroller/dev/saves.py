"""Notices saved files in a hook's folder."""

from collections.abc import Generator
from fnmatch import fnmatch
from pathlib import Path

import watchfiles

# Editors' scratch files, build output, and what a running hook may write, which would restart it for ever.
_IGNORED = (
    *(".*", "*~", "#*#", "4913", "*___jb_*___", "sed??????"),
    *("__pycache__", "node_modules", "target", "build"),
    *("*.log", "*.out", "*.tmp", "*.db", "*.db-*", "*.sqlite*"),
)


def watch_saves(folder: Path) -> Generator[list[str], None, None]:
    """Yields at least five times a second: the files changed since the last time, often none."""
    root = folder.resolve()

    def matters(_change: watchfiles.Change, path: str) -> bool:
        parts = Path(path).relative_to(root).parts
        return bool(parts) and not any(fnmatch(part, pattern) for part in parts for pattern in _IGNORED)

    # Filtered here: watchfiles yields nothing for as long as its own filter keeps dropping changes.
    for changes in watchfiles.watch(
        root, watch_filter=None, debounce=200, rust_timeout=200, yield_on_timeout=True
    ):
        yield sorted({str(Path(path).relative_to(root)) for change, path in changes if matters(change, path)})
