"""Decides whether a child whose method is Recreate or RollingRecreate must be replaced."""

from metacontroller.model.errors import ApiError
from metacontroller.model.reports import Reason
from metacontroller.model.rules import ChildRule
from metacontroller.plan.apply import dry_run, fresh_copy, record
from metacontroller.plan.apply.child_writes import ChildAction
from metacontroller.plan.apply.comparison import Comparison
from metacontroller.plan.ownership.deletion import Cause, Deletion
from metacontroller.plan.paths import Path, listed
from metacontroller.plan.problems import Problem
from metacontroller.plan.questions import NeedsServer


def plan(child: Comparison, rule: ChildRule) -> NeedsServer[ChildAction]:
    """Delete a child that seems to differ only if its replacement is valid and would really be different."""
    desired = child.desired
    fresh = yield from fresh_copy.of(child)
    if not isinstance(fresh, ApiError):
        real = fresh_copy.differences(child, fresh)
        if not real:
            return (yield from record.plan(child, rule))
        real = yield from fresh_copy.reproducible(child, fresh, real)
    elif dry_run.inconclusive(fresh):
        real = _known_differences(child)
    else:
        return Problem.refusal(f"replace {desired}, so it is kept", fresh)

    if not real:
        message = (
            f"{desired} differs from what the hook returns at {listed(child.paths)}, but a dry run cannot"
            " tell whether the server made that difference, so it is kept; delete it to have it created anew"
        )
        return Problem(Reason.CHILD_KEPT, message, failing=False)
    after = child.keeping(set(child.paths) - set(real))
    reason = f"{listed(real)} changed"
    return Deletion(desired.resource, child.obj, rule, Cause.CHANGED, reason, real, desired, after.body)


def real_differences(child: Comparison) -> NeedsServer[tuple[Path, ...]]:
    """The fields in which the child would be different if it were deleted and created again."""
    fresh = yield from fresh_copy.of(child)
    if isinstance(fresh, ApiError):
        return _known_differences(child)
    return (yield from fresh_copy.reproducible(child, fresh, fresh_copy.differences(child, fresh)))


def _known_differences(child: Comparison) -> tuple[Path, ...]:
    """The differences that are certain without a dry run."""
    return tuple(path for path in child.paths if child.surely_differs and not child.left_blank(path))
