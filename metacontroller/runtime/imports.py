"""Reduces the cost of imports, which take much of the startup time and most of a small daemon's memory."""

import gc
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType


@contextmanager
def without_collecting() -> Iterator[None]:
    """Disable garbage collection during the block, and exclude what it imports from later collections.

    Imported modules live forever, so scanning them for garbage is wasted work.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()


@contextmanager
def without_system_authorities() -> Iterator[None]:
    """Hide the system's CA bundle from OpenSSL during the block.

    Importing aiohttp parses the bundle twice to build default TLS contexts. We do not need those, because our
    requests pass their own.
    """
    original = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    try:
        yield
    finally:
        if original is None:
            del os.environ["SSL_CERT_FILE"]
        else:
            os.environ["SSL_CERT_FILE"] = original


@contextmanager
def standing_in(modules: Mapping[str, ModuleType | None]) -> Iterator[None]:
    """Replace the given modules while the block imports a library. None makes a module look uninstalled.

    A module that is already loaded stays as it is, because replacing it would save nothing.
    """
    stand_ins = {name: module for name, module in modules.items() if name not in sys.modules}
    sys.modules.update(stand_ins)  # type: ignore[arg-type]
    try:
        yield
    finally:
        # Remove the stand-ins and their submodules, so that a later import gets the real package.
        for name in list(sys.modules):
            package = name.partition(".")[0]
            if package in stand_ins:
                del sys.modules[name]
