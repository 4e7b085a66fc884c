"""Keeps libraries from loading what the daemon never uses. A small installation's memory is mostly code."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType


@contextmanager
def standing_in(modules: Mapping[str, ModuleType | None]) -> Iterator[None]:
    """While the block imports, these modules are replaced, or with None missing, unless already loaded."""
    absent = tuple(name for name in modules if name not in sys.modules)
    sys.modules.update({name: modules[name] for name in absent})  # type: ignore[misc]
    try:
        yield
    finally:
        # Whoever else imports one of them in this process gets the whole of it.
        for name in [name for name in sys.modules if name.partition(".")[0] in absent]:
            del sys.modules[name]
