"""How `status` presents a stored status, and that the output fits a terminal."""

from datetime import datetime

import pytest
from rich.cells import cell_len

from metacontroller.cli.status import described, is_healthy, show
from metacontroller.model.specs import CompositeSpec
from metacontroller.preview.stored import ControllerObject
from tests.builders import cached_object
from tests.unit.explain.test_denials import denied

NOW = datetime.fromisoformat("2026-01-01T12:00:00Z").timestamp()
OLD = "2026-01-01T11:00:00Z"
RUNNING = {"type": "Ready", "status": "True", "reason": "Running", "message": "it runs"}
STOPPED = {"type": "Ready", "status": "Unknown", "reason": "Stopped", "message": "it was shut down"}
HELD = {"type": "DeletionsHeld", "status": "True", "message": "deletionLimit holds " + "Pod shop/a, " * 20}


def told(name="shop", **changes):
    status = {"observedGeneration": 1, "lastSeen": "2026-01-01T11:59:00Z", "conditions": [RUNNING]} | changes
    obj = cached_object(CompositeSpec.RESOURCE, name, {"generation": 1}, status=status)
    return described(ControllerObject(CompositeSpec.RESOURCE, obj), NOW)


@pytest.mark.parametrize(
    ("status", "state", "healthy"),
    [
        ({}, "Running", True),
        ({"lastSeen": None}, "Running", True),
        ({"waiting": 1, "paused": 1, "looping": 1, "finalizing": 1}, "Running", True),
        ({"failing": 1}, "Running", False),
        ({"conditions": [RUNNING, HELD]}, "Running", False),
        ({"conditions": [STOPPED]}, "Stopped", False),
        ({"observedGeneration": 0}, "Unknown", False),
        ({"lastSeen": OLD}, "Stale", False),
        ({"lastSeen": OLD, "observedGeneration": 0}, "Stale", False),
    ],
)
def test_the_state_and_the_check(status, state, healthy):
    controller = told(**status)
    assert (controller["state"], is_healthy(controller)) == (state, healthy)


def test_everything_is_said_within_100_columns(capsys):
    failing = [{"namespace": "shop", "name": "web", "error": "[red]\x1b[2J " + "界" * 200}]
    counts = {"failing": 3, "looping": 2, "finalizing": 1, "oldestFinalizing": "Site shop/old"}
    canary = {"parents": 5, "failing": 2}
    show(
        [
            told(
                "n" * 63,
                lastSeen=OLD,
                conditions=[STOPPED, HELD],
                failingParents=failing,
                canary=canary,
                **counts,
            )
        ]
    )
    text = capsys.readouterr().out
    assert max(map(cell_len, text.splitlines())) <= 100
    assert text.count("界") == 200 and "\x1b" not in text
    words = " ".join(text.split())
    for expected in (
        "Stale, deletions held",
        "It last said Stopped",
        "[red]",
        "and 2 more",
        "reason=SyncLoop",
        "the oldest is Site shop/old",
        "on the canary: 5, of which 2 failing",
    ):
        assert expected in words


@pytest.mark.parametrize(
    ("status", "parents"),
    [({}, "0"), ({"conditions": [STOPPED]}, "-"), ({"conditions": [STOPPED], "parents": 3}, "3")],
)
def test_parents_that_were_not_counted_are_not_zero(status, parents, capsys):
    show([told(**status)])
    assert capsys.readouterr().out.splitlines()[1].split()[3] == parents


def test_each_replica_s_share_is_shown_and_so_is_what_none_has(capsys):
    shards = [{"replica": "a", "buckets": "0-31", "parents": 7, "failing": 1}, {"replica": "b", "parents": 0}]
    controller = told(shards=shards)
    assert controller["shards"] == [shards[0], shards[1] | {"buckets": "", "failing": 0}]
    show([controller])
    words = " ".join(capsys.readouterr().out.split())
    assert "on replica a: 7, of which 1 failing" in words
    assert "no replica works on 32 of the 64 buckets" in words


def test_a_missing_right_is_told_once(capsys):
    error = denied("a", "b", "c")
    forbidden = {"type": "Ready", "status": "False", "reason": "Forbidden", "message": error}
    show([told(conditions=[forbidden], failing=1, failingParents=[{"name": "web", "error": error}])])
    text = capsys.readouterr().out
    assert text.count('"tenant"') == 1
    assert "web: " in text and "metacontroller rbac" in text
