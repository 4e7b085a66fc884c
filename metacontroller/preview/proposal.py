"""Computes how applying a user's file would change a parent, so that its sync can be previewed."""

import json

from metacontroller.model import jsontext, merge_patch
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import Resource, dig, with_metadata

_KUBECTL_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_USERS_METADATA = ("name", "labels", "annotations")


def as_written(body: Object, namespace: str) -> Object:
    """Strip an object of its status and server-set metadata, which `kubectl get -o yaml` leaves in a file."""
    metadata = {field: body["metadata"][field] for field in _USERS_METADATA if body["metadata"].get(field)}
    if namespace:
        metadata["namespace"] = namespace
    return {**_content(body), "metadata": metadata}


def patch_for(resource: Resource, live: Object, written: Object) -> Object:
    """The merge patch that applies `written`, which also removes the fields that the file has dropped."""
    return _with_removals(_previous_file(resource, live), written)


def patched(live: Object, patch: Object) -> Object:
    """Apply a patch locally, to approximate what the server would store."""
    result: Object = merge_patch.applied(live, patch)
    if jsontext.same(_content(result), _content(live)) or "generation" not in live["metadata"]:
        return result
    return with_metadata(result, generation=live["metadata"]["generation"] + 1)


def _previous_file(resource: Resource, live: Object) -> Object:
    """The file that was last applied to an object, according to kubectl's annotation.

    Without that annotation, all of a custom resource's content is assumed to have come from its file.
    """
    try:
        recorded = json.loads(dig(live, "metadata", "annotations", _KUBECTL_LAST_APPLIED) or "")
    except ValueError:
        recorded = None
    if isinstance(recorded, dict) and isinstance(recorded.get("metadata"), dict):
        return as_written(recorded, "")
    return {} if resource.built_in else _content(live)


def _with_removals(previous: Object, written: Object) -> Object:
    patch = dict(written)
    for field, old in previous.items():
        new = written.get(field, {})
        if isinstance(old, dict) and isinstance(new, dict) and (field in written or field in _USERS_METADATA):
            # Others add labels and annotations too, so only the file's own are removed.
            patch[field] = _with_removals(old, new)
        elif field not in written:
            patch[field] = None
    return patch


def _content(body: Object) -> Object:
    return {field: value for field, value in body.items() if field not in ("metadata", "status")}
