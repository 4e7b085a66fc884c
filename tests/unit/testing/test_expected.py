"""What is left of `kubectl get -o yaml` output as a step, and as an expected file."""

import pytest

from metacontroller.model import names
from metacontroller.testing.expected import as_expected, portable

TIME = "2024-01-01T00:00:00Z"
LABELS = {"app": "a", "controller-uid": "3", "batch.kubernetes.io/controller-uid": "1"}
METADATA = {
    "name": "a",
    "uid": "1",
    "resourceVersion": "2",
    "ownerReferences": [{"uid": "3"}],
    "labels": LABELS | {names.PARENT_UID: "3"},
    "annotations": {"note": "n", names.DECORATOR: "d", names.PARENT: "p", names.LAST_APPLIED: "{}"},
}
KEPT = {"name": "a", "labels": {"app": "a"}, "annotations": {"note": "n"}}
STATUS = {"observedGeneration": 2, "conditions": [{"type": "Ready", "lastTransitionTime": TIME}]}


@pytest.mark.parametrize(
    ("kind", "spec", "kept"),
    [
        ("Service", {"clusterIP": "10.0.0.1", "clusterIPs": ["10.0.0.1"]}, {}),
        ("Service", {"clusterIP": "None"}, {"clusterIP": "None"}),
        (
            "Job",
            {"selector": {"matchLabels": LABELS}, "template": {"metadata": {"labels": LABELS}}},
            {"template": {"metadata": {"labels": {"app": "a"}}}},
        ),
        ("Job", {"manualSelector": True, "selector": {}}, {"manualSelector": True, "selector": {}}),
        ("Alarm", {"at": TIME}, {"at": TIME}),
    ],
)
def test_an_export_loses_what_belongs_to_its_cluster(kind, spec, kept):
    exported = {"kind": kind, "metadata": METADATA, "spec": spec, "status": STATUS}
    step = {"kind": kind, "metadata": KEPT, "spec": kept}
    assert portable(exported) == step
    assert as_expected(exported) == step | {"status": {"conditions": [{"type": "Ready"}]}}


def test_what_is_written_by_hand_is_meant():
    written = {"kind": "App", "metadata": {"name": "a", "labels": LABELS}, "status": STATUS}
    assert as_expected(written) == written
