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
    """Yield the files saved since the last time, often none, at least five times a second."""
    root = folder.resolve()
    # Filtered here: watchfiles yields nothing for as long as its own filter keeps dropping changes.
    for changes in watchfiles.watch(
        root, watch_filter=None, debounce=200, rust_timeout=200, yield_on_timeout=True
    ):
        changed = {Path(path).relative_to(root) for _change, path in changes}
        yield sorted(str(path) for path in changed if _matters(path))


def _matters(path: Path) -> bool:
    """False for the folder itself, and for whatever is or lies in something ignored."""
    ignored = any(fnmatch(part, pattern) for part in path.parts for pattern in _IGNORED)
    return bool(path.parts) and not ignored
