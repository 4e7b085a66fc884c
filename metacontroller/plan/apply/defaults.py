"""Finds the defaults that a change leaves out of date.

The server fills in a default once. So a NetworkPolicy that gains egress rules keeps `policyTypes: [Ingress]`
and ignores them, unless the update leaves the field out for the server to fill in again.
"""

from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import with_metadata
from metacontroller.plan.apply import extras, fresh_copy, special_cases
from metacontroller.plan.apply.comparison import Comparison
from metacontroller.plan.paths import Path, differing, lookup
from metacontroller.plan.questions import NeedsServer


def candidates(child: Comparison) -> list[Path]:
    """The fields beside the change that the server may have filled in. Finding them costs no request."""
    resource = child.desired.resource
    if not resource.built_in:
        # A CRD's defaults are constants.
        return []
    changed = {path[0] for path in child.paths}
    return [
        path
        for path in extras.of(child.merged.body, child.desired.body, child.schema)
        if path[0] in changed
        and not special_cases.is_allocation(resource, path, lookup(child.live, path))
        and not child.set_by_others(path)
    ]


def outdated(child: Comparison, paths: list[Path], fresh: Object) -> NeedsServer[tuple[Path, ...]]:
    """Those of the paths whose value a fresh copy of the last reply has, and one of this reply has not."""
    suspects = differing(child.live, fresh, paths)
    if not suspects or child.last is None or child.last.is_shape:
        return ()
    desired = child.desired.body
    place = {
        field: desired["metadata"][field] for field in desired["metadata"].keys() & {"name", "namespace"}
    }
    last = with_metadata(child.last.body, **place)
    last |= {"apiVersion": desired["apiVersion"], "kind": desired["kind"]}
    earlier = yield from fresh_copy.of(child, last)
    if isinstance(earlier, ApiError):
        return ()
    not_defaults = differing(child.live, earlier, suspects)
    return tuple(path for path in suspects if path not in not_defaults)
