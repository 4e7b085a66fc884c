"""Why a parent is not synced: it is not selected, is paused, fails or waits for its hook."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from metacontroller.explain import denials, selection
from metacontroller.explain.checks.controller import controller_state
from metacontroller.explain.checks.events import FAILURES, recent_warnings
from metacontroller.explain.checks.finding import Finding
from metacontroller.explain.facts import ControllerMatch, Facts, TypedObject, time_of
from metacontroller.explain.patches import patchers_of
from metacontroller.explain.waits import is_skipped, waits_of
from metacontroller.model import names, totals
from metacontroller.model.errors import Origin
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig
from metacontroller.model.reports import Reason, details_of
from metacontroller.model.specs import CompositeSpec
from metacontroller.model.status import condition_of
from metacontroller.plan import canary
from metacontroller.plan.core import overlap
from metacontroller.plan.core.snapshot import Phase
from metacontroller.plan.order.waiting import SKIPPED

_NOT_FAILURES = ("Waiting", "Paused", "DeletionsHeld", "ChildOutdated")
"""The reasons of a false Synced condition that have checks of their own."""


class LastFailure(NamedTuple):
    """Why a parent's last sync failed."""

    message: str
    origin: str | None


def failure_of(facts: Facts, match: ControllerMatch) -> LastFailure | None:
    """Why the parent's last sync under this controller failed, if it did."""
    status = _status_about(facts, match)
    listed = status.get("failingParents") or ()
    for each in listed:
        if (each.get("namespace", ""), each.get("name")) == facts.subject.obj.key:
            return LastFailure(str(each.get("error")), each.get("origin") or _last_origin(facts, match))
    if match.controller and match.controller.type.synced_condition:
        synced = facts.synced(match)
        if synced.get("status") == "False" and synced.get("reason") not in _NOT_FAILURES:
            return LastFailure(str(synced.get("message")), _last_origin(facts, match))
        return None
    # The status names only the first few failing parents, and a daemon without the right writes no status.
    if status and status.get("failing", 0) <= len(listed):
        return None
    errors = [each for each in recent_warnings(facts) if each.get("reason") in FAILURES]
    if not errors:
        return None
    message = f"{errors[-1].get('message')} (last seen at {time_of(errors[-1])})"
    return LastFailure(message, details_of(errors[-1]).origin)


def _last_origin(facts: Facts, match: ControllerMatch) -> Origin | None:
    reports = facts.details(match, *FAILURES)
    return reports[-1].origin if reports else None


def _status_about(facts: Facts, match: ControllerMatch) -> Object:
    """The controller's status, or with --sharding the entry of the parent's replica, which names more."""
    status = match.controller_object.status
    return totals.entry_for(status, facts.subject.obj.key) or status


def unselected(facts: Facts) -> Iterator[Finding]:
    """Why no controller looks after an object that has no owner."""
    subject = facts.subject
    if facts.matches is None or facts.managing or facts.owners or facts.lost_owner:
        return
    yield from not_selected(facts.matches, subject)
    if facts.matches or subject.resource.group == names.GROUP or patchers_of(subject):
        return
    if makers := [each for each in facts.controllers if selection.has_children_of(each, subject.resource)]:
        message = f"it is nobody's child, though {makers[0]} has children of this kind"
        remedy = (
            "A parent whose hook returns this name gets ChildConflict, unless it may adopt the object."
            " To see whether one does"
        )
        yield Finding("NoParent", message, remedy, "metacontroller status")
    else:
        message = f"no controller has {subject.resource} as its parents, and nothing controls this object"
        remedy = "If one should, see that it exists, and check its apiVersion and resource"
        yield Finding("NoController", message, remedy, "metacontroller status")


def not_selected(matches: Iterable[ControllerMatch], subject: TypedObject) -> Iterator[Finding]:
    """Why each of these controllers does not select an object."""
    for match in matches:
        if why := selection.why_unselected(match, subject):
            remedy = "Change the object's metadata, or the controller's selector"
            yield Finding("NotSelected", f"{match.stored} does not select it: {why}", remedy)


def conflict(facts: Facts) -> Iterator[Finding]:
    """That several CompositeControllers select the parent."""
    composites = [
        each.stored for each in facts.matches or () if each.stored.resource == CompositeSpec.RESOURCE
    ]
    scopes = [scope for each in composites if (scope := overlap.selection_of(each.obj))]
    selecting = [each for each in scopes if each.selects(*facts.subject)]
    if len(selecting) > 1:
        problem = overlap.conflict(selecting[0].controller, selecting[1:])
        yield Finding(problem.reason, problem.message)


def paused(facts: Facts, match: ControllerMatch) -> Iterator[Finding]:
    """That the parent is paused, or asks to be in vain."""
    assert match.controller
    subject = facts.subject
    annotation = subject.obj.our_annotations.get(names.PAUSED, "")
    if match.phase is Phase.PAUSED:
        resume = f"kubectl annotate {subject.arguments} {names.PAUSED}-"
        yield Finding("Paused", f"it is paused, so {match.stored} leaves it alone", "Resume it", resume)
    elif annotation.lower() == "true" and not match.controller.spec.allow_pause:
        message = f"it is annotated {names.PAUSED}, but {match.stored} syncs it all the same"
        yield Finding("PauseIgnored", message, "Set allowPause: true on the controller")


def failing(facts: Facts, match: ControllerMatch) -> Iterator[Finding]:
    """That the parent's last sync failed."""
    assert match.controller
    if match.phase is Phase.PAUSED:
        return
    if match.selector_error:
        yield Finding("SyncError", f"{match.stored} cannot tell its children: {match.selector_error}")
        return
    failure = failure_of(facts, match)
    if failure is None:
        return
    message = f"its last sync by {match.stored} failed: {failure.message}"
    match failure.origin:
        case Origin.UNREACHABLE_HOOK:
            remedy, command = "See that the hook runs, and that the daemon reaches its address", ""
        case Origin.HOOK:
            remedy, command = (
                "Read the hook's log, or replay the request that it gets",
                replay(facts, match),
            )
        case Origin.MISSING_RIGHT:
            remedy, command = denials.REMEDY, denials.COMMAND
        case _:
            remedy, command = "The daemon retries by itself, so fixing that is enough", ""
    if canary.is_on_canary(match.controller.spec, facts.subject.obj):
        remedy = f"It is on the canary: to go back, remove spec.canary from the controller. {remedy}"
    yield Finding("SyncError", message, remedy, command)


def possibly_failing(facts: Facts, match: ControllerMatch) -> Iterator[Finding]:
    """That the parent may be one of those that fail, but that the controller's status does not name.

    Only a Synced condition can rule that out: a 429 leaves no Event, and Events are rate-limited.
    """
    assert match.controller
    if match.controller.type.synced_condition and condition_of(facts.subject.status, "Synced"):
        return
    status = _status_about(facts, match)
    listed = status.get("failingParents") or ()
    count = status.get("failing", 0)
    if count <= len(listed) or match.phase is Phase.PAUSED:
        return
    if match.selector_error or failure_of(facts, match):
        return
    where = " on this parent's replica" if "replica" in status else ""
    message = (
        f"cannot tell whether its last sync failed: {count} of the {status.get('parents')} parents of"
        f" {match.stored}{where} fail, its status names only {len(listed)}, and this one may be among"
        " the others"
    )
    command = f"metacontroller status {match.stored.obj.name}"
    yield Finding("PossiblyFailing", message, "The daemon's log has each. To see why those fail", command)


def skipped(facts: Facts, match: ControllerMatch) -> Iterator[Finding]:
    """That the hook has put off every write of a child, or that the parent waits for something unknown."""
    if match.phase is Phase.PAUSED:
        return
    synced = facts.synced(match)
    if is_skipped(facts, match):
        remedy = "To see what the hook waits for, replay its request"
        yield Finding("Waiting", f"{match.stored}: {SKIPPED}", remedy, replay(facts, match))
    elif synced.get("reason") == "Waiting" and not waits_of(facts, match):
        # The Event is missing or may not be read, so the condition's message is all that there is.
        yield Finding("Waiting", f"{match.stored}: {synced.get('message')}")


def is_patch_refused(facts: Facts, match: ControllerMatch, target: str) -> bool:
    """Whether the last sync could not patch an object, which may still have an earlier patch's fields."""
    if failure_of(facts, match) is None:
        return False
    errors = facts.details(match, Reason.SYNC_ERROR)[-1:]
    return any(target in each.objects for each in (*errors, *facts.details(match, Reason.PATCH_CONFLICT)))


def replay(facts: Facts, match: ControllerMatch) -> str:
    """The command that prints the request of a parent under one controller."""
    command = f"metacontroller explain {facts.subject.arguments} --request"
    return f"{command} --controller {match.stored}" if len(facts.managing) > 1 else command


def behind(facts: Facts, match: ControllerMatch) -> Iterator[Finding]:
    """That the present spec is not synced, unless a failure or a stopped controller explains it."""
    assert match.controller
    subject = facts.subject
    controller = match.controller
    if match.phase is not Phase.SYNCING or not controller.type.owns_status(subject.resource):
        return
    if controller.type.synced_condition or controller.type.ready_condition:
        # The status's own observedGeneration then lags for as long as a child waits.
        ours = condition_of(subject.status, "Synced" if controller.type.synced_condition else "Ready")
        seen = dig(ours, "observedGeneration")
    else:
        seen = subject.status.get("observedGeneration")
    lags = not subject.status or (isinstance(seen, int) and seen < subject.obj.generation)
    is_running = controller_state(match.controller_object, facts.now) == "Running"
    if lags and is_running and not match.selector_error and not failure_of(facts, match):
        remedy = (
            "If that lasts, the hook is slow or answers 429, the daemon's --watch-namespace leaves this"
            " object out, or its CRD's schema drops the status"
        )
        if "shards" in match.controller_object.status:
            remedy = f"If its replica has just died, another takes over within 20 s. {remedy}"
        yield Finding("NotSynced", f"{match.stored} has not synced its present spec", remedy)


def from_conditions(subject: TypedObject) -> Iterator[Finding]:
    """What the parent says of itself, for a user who may not read controllers."""
    synced = condition_of(subject.status, "Synced") or {}
    if synced.get("status") == "False":
        yield Finding(str(synced.get("reason")), f"it is not synced: {synced.get('message')}")
