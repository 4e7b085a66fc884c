"""Compares a child with what the server would make of it if it were created now."""

from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.plan.apply import child_writes, dry_run
from metacontroller.plan.apply.comparison import Comparison
from metacontroller.plan.paths import Path, differing, lookup
from metacontroller.plan.questions import Answer, NeedsServer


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
