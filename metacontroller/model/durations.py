"""Durations as Go writes them, such as 300ms and 1h30m."""

import re

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_PART = rf"(\d+\.?\d*|\.\d+)({'|'.join(_UNITS)})"


def seconds(text: str) -> float:
    """Parse a duration into seconds, or raise ValueError."""
    if not re.fullmatch(rf"[-+]?(0|(?:{_PART})+)", text):
        raise ValueError(f"{text!r} is not a duration: write it like 300ms, 10s or 1h30m")
    total = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
    return -total if text.startswith("-") else total
