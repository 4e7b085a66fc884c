"""The time, as Kubernetes objects spell it."""

from datetime import UTC, datetime


def timestamp(precision: str = "seconds") -> str:
    return datetime.now(UTC).isoformat(timespec=precision).replace("+00:00", "Z")
