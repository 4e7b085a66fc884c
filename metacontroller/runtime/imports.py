"""Keeps libraries from loading what the daemon never uses. A small installation's memory is mostly code."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType


@contextmanager
def standing_in(modules: Mapping[str, ModuleType | None]) -> Iterator[None]:
    """Replace these modules while the block imports a library. With None, a module seems not to be installed.

    A module that is already loaded stays as it is, since replacing it would save nothing.
    """
    stand_ins = {name: module for name, module in modules.items() if name not in sys.modules}
    sys.modules.update(stand_ins)  # type: ignore[arg-type]
    try:
        yield
    finally:
        # Whoever else imports one of them in this process gets the whole of it.
        for name in list(sys.modules):
            package = name.partition(".")[0]
            if package in stand_ins:
                del sys.modules[name]
