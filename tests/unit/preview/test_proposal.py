"""A parent from a file is what applying the file would leave."""

import json

import pytest

from metacontroller.preview import proposal
from tests.builders import SITES, STATEFUL_SETS, body


def applied(resource, live, written):
    return proposal.patched(live, proposal.patch_for(resource, live, proposal.as_written(written, "shop")))


def recorded(previous):
    return {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(previous)}}


@pytest.mark.parametrize(
    ("resource", "previous", "spec"),
    [
        (SITES, None, {"a": 2}),
        (STATEFUL_SETS, None, {"a": 2, "dropped": 1, "others": 1}),
        (SITES, {"a": 1, "dropped": 1}, {"a": 2, "others": 1}),
        (STATEFUL_SETS, {"a": 1, "dropped": 1}, {"a": 2, "others": 1}),
    ],
)
def test_what_the_file_has_dropped_is_removed(resource, previous, spec):
    meta = {"generation": 4} | (recorded(body(resource, spec=previous)) if previous else {})
    live = body(resource, meta=meta, spec={"a": 1, "dropped": 1, "others": 1}, status={"ok": True})
    result = applied(resource, live, body(resource, spec={"a": 2}))
    assert (result["spec"], result["status"], result["metadata"]["generation"]) == (spec, {"ok": True}, 5)


def test_only_the_files_own_labels_are_removed():
    meta = {"labels": {"ours": "1", "theirs": "1"}} | recorded(body(SITES, meta={"labels": {"ours": "1"}}))
    assert applied(SITES, body(SITES, meta=meta), body(SITES))["metadata"]["labels"] == {"theirs": "1"}


def test_an_old_export_changes_nothing_of_the_servers():
    live = body(SITES, meta={"uid": "new", "resourceVersion": "9", "generation": 3}, spec={}, status={"n": 2})
    export = body(
        SITES, meta={"uid": "old", "resourceVersion": "1", "generation": 1}, spec={}, status={"n": 1}
    )
    assert applied(SITES, live, export) == live
