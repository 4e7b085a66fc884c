"""When a controller's status can no longer be believed, and when its heartbeat is due."""

from datetime import datetime

import pytest

from metacontroller.model.status import differ_only_in_heartbeat, is_recent_heartbeat, is_stale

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


@pytest.mark.parametrize(
    ("metadata", "status", "only_heartbeat"),
    [({}, {}, True), ({}, {"failing": 1}, False), ({"labels": {"a": "b"}}, {}, False)],
)
def test_a_heartbeat_is_told_from_other_changes(metadata, status, only_heartbeat):
    old = {"metadata": {"resourceVersion": "1"}, "status": {"lastSeen": "then", "failing": 0}}
    new = {
        "metadata": {"resourceVersion": "2", "managedFields": [{}]} | metadata,
        "status": {"lastSeen": "now", "failing": 0} | status,
    }
    assert differ_only_in_heartbeat(old, new) == only_heartbeat
