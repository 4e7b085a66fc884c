"""Checks whether a controller runs, and what its status reports."""

from collections.abc import Iterator

from metacontroller.explain import denials, notes
from metacontroller.explain.checks.finding import Finding
from metacontroller.explain.facts import ControllerMatch, Facts, TypedObject
from metacontroller.model import names, totals
from metacontroller.model.objects import dig
from metacontroller.model.status import condition_of, is_stale

_COUNT_REASONS = {"waiting": "Waiting", "paused": "Paused", "looping": "SyncLoop", "finalizing": "Finalizing"}
_DAEMON = "kubectl get pods -A -l app.kubernetes.io/name=metacontroller"
_CHECK_REPLICAS = "If this persists, check that all replicas are running, and read their logs"


def controller_state(controller: TypedObject, now: float) -> str:
    """The state of a controller: Running, or one word for why it does not run."""
    status = controller.status
    if dig(controller.obj.decode(), "spec", "suspend"):
        return "Suspended"
    ready = condition_of(status, "Ready") or {}
    if is_stale(status, now):
        return "Stale"
    if status.get("observedGeneration") != controller.obj.generation:
        return "Unknown"
    return str(ready.get("reason", "Unknown"))


def not_running(controller: TypedObject, now: float, fault: str | None = None) -> Iterator[Finding]:
    """Report why a controller does not run. `fault` is an error that our own checks have found."""
    name = f"{controller.resource.kind}/{controller.obj.name}"
    state = controller_state(controller, now)
    edit = f"kubectl edit {controller.arguments}"
    if state == "Suspended":
        resume = f"kubectl patch {controller.arguments} --type merge -p " + """'{"spec":{"suspend":false}}'"""
        yield Finding(
            state, f"{name} is suspended, so it calls no hook and writes nothing", "Resume it", resume
        )
    elif state == "Stale":
        message = f"no daemon has reported on {name} since {controller.status['lastSeen']}"
        yield Finding(state, message, "See whether the daemon runs, and read its log", _DAEMON)
    elif state == "Stopped":
        yield Finding(state, f"the daemon that ran {name} was shut down", "Start it", _DAEMON)
    elif state == "Unknown":
        remedy = "Check that a daemon is running, may update the status of controllers, and selects this one"
        yield Finding("NoDaemon", f"no daemon has reported on the present spec of {name}", remedy, _DAEMON)
    elif state != "Running":
        message = dig(condition_of(controller.status, "Ready"), "message")
        finding = Finding(state, f"{name} is not ready: {message}", "It starts by itself once that is fixed")
        if state == "Forbidden":
            finding = finding._replace(remedy=denials.REMEDY, command=denials.COMMAND)
        yield finding
        return
    if fault:
        yield Finding("InvalidSpec", f"{name} cannot run: {fault}", "Correct it", edit)


def no_replica(facts: Facts, match: ControllerMatch) -> Iterator[Finding]:
    """Report that a sharded controller runs, but that no replica works on this parent."""
    status = match.controller_object.status
    if not status.get("shards") or controller_state(match.controller_object, facts.now) != "Running":
        return
    if totals.entry_for(status, facts.subject.obj.key) is None:
        message = (
            f"no replica syncs it for {match.stored}, which is normal during a handover between replicas"
        )
        yield Finding("NoReplica", message, _CHECK_REPLICAS, _DAEMON)


def of_itself(facts: Facts) -> Iterator[Finding]:
    """Report what `metacontroller status` would, when the object is itself a controller."""
    controller = facts.subject
    yield from not_running(controller, facts.now)
    status = controller.status
    if failing := status.get("failingParents"):
        first = failing[0]
        name = "/".join(filter(None, (first.get("namespace"), first.get("name"))))
        message = f"{status.get('failing')} of {status.get('parents')} parents fail, such as {name}"
        listing = f"metacontroller status {controller.obj.name}"
        yield Finding("SyncError", f"{message}: {first.get('error')}", "List them", listing)
    held = condition_of(status, "DeletionsHeld") or {}
    if held.get("status") == "True":
        yield approval(controller, str(held.get("message")))
    if rivals := notes.overlapping(controller.resource, controller.obj, facts.controllers):
        yield Finding("SelectorsOverlap", notes.of_overlap(rivals))
    if controller_state(controller, facts.now) == "Running" and (unserved := notes.of_unserved(status)):
        yield Finding("NoReplica", unserved, _CHECK_REPLICAS, _DAEMON)
    for count, note in notes.of_counts(status).items():
        yield Finding(_COUNT_REASONS[count], note)


def approval(controller: TypedObject, message: str) -> Finding:
    """The finding for held deletions, with the command that approves them."""
    command = f'kubectl annotate {controller.arguments} {names.APPROVE_DELETIONS}="$(date)" --overwrite'
    remedy = "Fix the hook. Or, if every child that the controller holds should be deleted, approve"
    return Finding("DeletionsHeld", message, remedy, command)
