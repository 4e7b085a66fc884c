"""Compares a child with what the server would make of it if it were created now.

Finds the defaults that a change leaves out of date.

The server fills in a default once. So a NetworkPolicy that gains egress rules keeps `policyTypes: [Ingress]`
and ignores them, unless the update leaves the field out for the server to fill in again.
"""

from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import with_metadata
from metacontroller.plan.core.questions import Answer, NeedsServer
from metacontroller.plan.fields import merge
from metacontroller.plan.fields.paths import Path, differing, lookup
from metacontroller.plan.update import child_writes, dry_run, special_cases
from metacontroller.plan.update.comparison import Comparison


def of(child: Comparison, body: Object | None = None, *, variant: str = "") -> NeedsServer[Answer]:
    """What a dry run stores for the desired child, or for `body`. Each variant has its own scratch name."""
    desired = child.desired.with_body(body) if body else child.desired
    creation = child_writes.creation(child.owner, desired)
    return (yield from dry_run.under_scratch_name(creation, child.obj.uid + variant))


def differences(child: Comparison, fresh: Object) -> tuple[Path, ...]:
    """Where a fresh copy differs from the child, except for blanks that are there to be filled in.

    A claim gets its volumeName when it binds, and a Service its clusterIP: that is no drift.
    """

    def left_open(path: Path) -> bool:
        stored = lookup(fresh, path)
        return child.left_blank(path) and (stored is None or stored != lookup(child.desired.body, path))

    return tuple(path for path in differing(fresh, child.live, child.paths) if not left_open(path))


def reproducible(child: Comparison, fresh: Object, paths: tuple[Path, ...]) -> NeedsServer[tuple[Path, ...]]:
    """The paths, less those that admission fills in by name or by chance: there no two copies agree."""
    doubtful = [
        path
        for path in differing(fresh, child.merged.body, paths)
        if path not in child.changed_by_hook and lookup(child.live, path) is not None
    ]
    varying = yield from varying_among(child, fresh, doubtful)
    return tuple(path for path in paths if path not in varying)


def varying_among(child: Comparison, fresh: Object, paths: list[Path]) -> NeedsServer[set[Path]]:
    """Those of the paths at which a second fresh copy, under another name, is not known to agree."""
    if not paths:
        return set()
    other = yield from of(child, variant="/2")
    return set(paths if isinstance(other, ApiError) else differing(fresh, other, paths))


def candidates(child: Comparison) -> list[Path]:
    """The fields beside the change that the server may have filled in. Finding them costs no request."""
    resource = child.desired.resource
    if not resource.built_in:
        # A CRD's defaults are constants.
        return []
    changed = {path[0] for path in child.paths}
    return [
        path
        for path in merge.of(child.merged.body, child.desired.body, child.schema)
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
    earlier = yield from of(child, last)
    if isinstance(earlier, ApiError):
        return ()
    not_defaults = differing(child.live, earlier, suspects)
    return tuple(path for path in suspects if path not in not_defaults)
