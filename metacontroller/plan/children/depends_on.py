"""Stores on each child the depends-on annotation that the hook returned for it.

The annotation is kept apart from the desired body, so that a change to it alone never recreates the child,
under any update method. `plan/order/` acts on it.
"""

from dataclasses import replace

from metacontroller.model import names
from metacontroller.model.objects import CachedObject, Resource, with_annotations
from metacontroller.model.reports import Reason
from metacontroller.model.schema import nearest
from metacontroller.plan.core.desired import Desired
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.writes import Write

_PATH = ("metadata", "annotations", names.DEPENDS_ON)
_FOR_HOOKS = {key.partition("/")[2]: key for key in (names.DEPENDS_ON, names.READY)}


def misspellings(desired: Desired) -> list[Problem]:
    """Warn of each annotation that looks like a misspelling of depends-on or ready, and has no effect."""
    problems = []
    for key in desired.body["metadata"].get("annotations") or ():
        prefix, _, name = key.partition("/")
        if prefix.startswith("metacontroller.") and (meant := nearest(name, _FOR_HOOKS)):
            message = f"the annotation {key} of {desired} has no effect; did you mean {_FOR_HOOKS[meant]}?"
            problems.append(Problem(Reason.REPLY_WARNING, message, failing=False))
    return problems


def carried_by(write: Write, desired: Desired) -> Write:
    """Add the annotation to a child's create or update, because it must change together with the content."""
    stored = write.before.our_annotations.get(names.DEPENDS_ON) if write.before else None
    if stored is None and desired.depends_on is None:
        return write
    change = {names.DEPENDS_ON: desired.depends_on}
    return replace(
        write,
        body=with_annotations(write.body, change),
        after=write.after and with_annotations(write.after, change),
        paths=(*write.paths, _PATH) if write.before and stored != desired.depends_on else write.paths,
    )


def is_current(obj: CachedObject, desired: Desired) -> bool:
    """Whether a child's stored depends-on annotation is the one that the hook returned."""
    return obj.our_annotations.get(names.DEPENDS_ON) == desired.depends_on


def update(resource: Resource, obj: CachedObject, desired: Desired) -> Write | None:
    """Build the write that updates only the annotation. Returns None if it is already current."""
    if is_current(obj, desired):
        return None
    body = with_annotations(obj.decode(), {names.DEPENDS_ON: desired.depends_on})
    reason = "the hook changed what it depends on"
    return Write.change(resource, obj, body, reason=reason, paths=(_PATH,), partial=True)
