"""Makes the output of `kubectl get -o yaml` fit to be a step or an expected file."""

from collections.abc import Iterator

from metacontroller.cases.recording import timeless
from metacontroller.model import names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig
from metacontroller.plan import paths
from metacontroller.plan.apply.desired import cleaned

_UID_LABELS = (names.CONTROLLER_UID, "batch.kubernetes.io/controller-uid")
_BOOKKEEPING_ANNOTATIONS = (
    names.DECORATOR,
    "kubectl.kubernetes.io/last-applied-configuration",
    "deployment.kubernetes.io/revision",
)


def portable(body: Object) -> Object:
    """An object without its status, and without what only the cluster that it came from can make sense of."""
    result = cleaned(body)
    if _is_export(body):
        result = paths.without(result, _of_its_cluster(body))
    return result


def as_expected(body: Object) -> Object:
    """What an object of an expected file asks for. An export's times and generations cannot come again."""
    result = portable(body)
    if "status" in body:
        result["status"] = body["status"]
    return timeless(result) if _is_export(body) else result


def _is_export(body: Object) -> bool:
    return "uid" in body["metadata"]


def _of_its_cluster(body: Object) -> Iterator[paths.Path]:
    yield "metadata", "ownerReferences"
    for label in _UID_LABELS:
        yield "metadata", "labels", label
    for annotation in _BOOKKEEPING_ANNOTATIONS:
        yield "metadata", "annotations", annotation
    if body["kind"] == "Service" and dig(body, "spec", "clusterIP") != "None":
        yield "spec", "clusterIP"
        yield "spec", "clusterIPs"
    if body["kind"] == "Job" and not dig(body, "spec", "manualSelector"):
        yield "spec", "selector"
        for label in _UID_LABELS:
            yield "spec", "template", "metadata", "labels", label
