"""When a controller's status can no longer be believed, and when its heartbeat is due."""

from datetime import datetime

import pytest

from metacontroller.model.status import is_recent_heartbeat, is_stale

NOW = datetime.fromisoformat("2026-01-01T12:00:00Z").timestamp()


@pytest.mark.parametrize(
    ("last_seen", "recent", "stale"),
    [
        ("2026-01-01T12:00:00Z", True, False),
        ("2026-01-01T12:59:01+01:00", True, False),
        ("2026-01-01T11:59:00Z", False, False),
        ("2026-01-01T11:57:00Z", False, False),
        ("2026-01-01T11:56:59Z", False, True),
        ("2026-01-01T13:00:00Z", False, False),
        (None, False, False),
        ("yesterday", False, False),
    ],
)
def test_the_age_of_a_heartbeat(last_seen, recent, stale):
    assert is_recent_heartbeat(last_seen, NOW) == recent
    assert is_stale({"lastSeen": last_seen}, NOW) == stale
