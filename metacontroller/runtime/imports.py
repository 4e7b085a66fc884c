"""Makes importing cheap. It is much of a restart's time, and most of a small installation's memory."""

import gc
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType


@contextmanager
def without_collecting() -> Iterator[None]:
    """Keep the garbage collector away from what the block imports, for good, since that lives for ever."""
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

    On import, aiohttp parses it twice for its default TLS settings. Our requests bring their own.
    """
    chosen = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    try:
        yield
    finally:
        if chosen is None:
            del os.environ["SSL_CERT_FILE"]
        else:
            os.environ["SSL_CERT_FILE"] = chosen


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
