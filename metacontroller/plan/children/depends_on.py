"""Stores on each child the depends-on annotation that the hook returned for it.

The annotation is kept apart from the desired body, so that a change to it alone never recreates the child,
under any update method. `plan/order/` acts on it.

A workload's old Pods need its old dependencies until its rollout ends. So when a workload stops depending on
a child, the reference moves to the depended-on annotation, which counts whenever the workload is not ready.
"""

from msgspec.structs import replace

from metacontroller.model import names
from metacontroller.model.objects import CachedObject, Resource, with_annotations
from metacontroller.model.reports import Reason
from metacontroller.model.schema import nearest
from metacontroller.plan.core.desired import Desired
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.readiness import readiness_of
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


def references(annotation: str | None) -> list[str]:
    """Split a depends-on annotation into its entries, without duplicates."""
    stripped = (entry.strip() for entry in (annotation or "").split(","))
    return list(dict.fromkeys(filter(None, stripped)))


def carried_by(write: Write, desired: Desired) -> Write:
    """Add the annotation to a child's create or update, because it must change together with the content."""
    before = write.before.our_annotations if write.before else {}
    stored = before.get(names.DEPENDS_ON)
    if stored is None and desired.depends_on is None and names.DEPENDED_ON not in before:
        return write
    change = _annotations(write.resource, write.before, desired)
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
    body = with_annotations(obj.decode(), _annotations(resource, obj, desired))
    reason = "the hook changed what it depends on"
    return Write.change(resource, obj, body, reason=reason, paths=(_PATH,), partial=True)


def _annotations(resource: Resource, before: CachedObject | None, desired: Desired) -> dict[str, str | None]:
    former = []
    if before and (resource.group == "apps" or resource.has_scale):
        former = references(before.our_annotations.get(names.DEPENDS_ON))
        earlier = references(before.our_annotations.get(names.DEPENDED_ON))
        if earlier and not readiness_of(resource, before, desired.verdict).is_ready:
            # The last rollout has not ended, so even older Pods may still be running.
            former = [*earlier, *former]
    current = set(references(desired.depends_on))
    dropped = ",".join(dict.fromkeys(reference for reference in former if reference not in current))
    return {names.DEPENDS_ON: desired.depends_on, names.DEPENDED_ON: dropped or None}
