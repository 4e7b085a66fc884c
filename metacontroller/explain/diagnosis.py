"""Answers "what is wrong?" from the facts. Causes come before their symptoms, each with its remedy."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from metacontroller.explain import selection
from metacontroller.explain.facts import Child, Facts, Found, Relation, time_of
from metacontroller.explain.patches import patchers_of
from metacontroller.explain.waits import waits_of
from metacontroller.model import names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig
from metacontroller.model.specs import CompositeSpec
from metacontroller.model.status import condition_of, is_stale, seconds_since
from metacontroller.plan import canary
from metacontroller.plan.order.readiness import Health
from metacontroller.plan.ownership import overlap
from metacontroller.plan.snapshot import Phase
from metacontroller.plan.types import CONTROLLER_RESOURCES

_MOST_OF_A_KIND = 3
_RECENT_SECONDS = 15 * 60
"""A failing parent is retried, and so has its Event renewed, well within this."""
_FAILURES = ("SyncError", "ChildConflict", "DependencyFailed", "PatchConflict")
_TOLD_OTHERWISE = (*_FAILURES, "DeletionsHeld", "ParentConflict")
_DAEMON = "kubectl get pods -A -l app.kubernetes.io/name=metacontroller"


class Finding(NamedTuple):
    """One thing that is wrong, or that keeps an object from being as its user expects."""

    reason: str
    message: str
    remedy: str = ""
    """Empty if the message has it."""
    command: str = ""
    """A shell command that applies the remedy, or shows more."""


def diagnose(facts: Facts) -> list[Finding]:
    """Everything that is wrong with an object, the likeliest cause first."""
    found = list(_findings(facts))
    if facts.above:
        this_branch = tuple(f"{each} " for each in (facts.subject, *facts.owners))
        # Whatever stops the parent's syncs stops those of its children.
        found += [
            each._replace(message=f"under {facts.above.subject}: {each.message}")
            for each in diagnose(facts.above)
            if not (each.reason.startswith("Child") and each.message.startswith(this_branch))
        ]
    return list(dict.fromkeys(found))


def controller_state(controller: Found, now: float) -> str:
    """Running, or in one word why a controller does not run."""
    status = controller.status
    if dig(controller.obj.decode(), "spec", "suspend"):
        return "Suspended"
    ready = condition_of(status, "Ready") or {}
    if is_stale(status, now):
        return "Stale"
    if status.get("observedGeneration") != controller.obj.generation:
        return "Unknown"
    return str(ready.get("reason", "Unknown"))


def failure_of(facts: Facts, relation: Relation) -> str | None:
    """Why the parent's last sync under this controller failed, if it did."""
    status = relation.controller.status
    listed = status.get("failingParents") or ()
    for each in listed:
        if (each.get("namespace", ""), each.get("name")) == facts.subject.obj.key:
            return str(each.get("error"))
    if relation.spec and relation.spec.type.synced_condition:
        synced = condition_of(facts.subject.status, "Synced") or {}
        if synced.get("status") == "False" and synced.get("reason") not in (
            "Waiting",
            "Paused",
            "DeletionsHeld",
        ):
            return str(synced.get("message"))
        return None
    # The status names only the first few, and a daemon without the right writes none.
    if status and status.get("failing", 0) <= len(listed):
        return None
    errors = [each for each in _recent_warnings(facts) if each.get("reason") in _FAILURES]
    return f"{errors[-1].get('message')} (last seen at {time_of(errors[-1])})" if errors else None


def pod_trouble(pod: Found) -> str:
    """Why a Pod is not ready, in its containers' or its scheduler's words if they have any."""
    status = pod.status
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        state = dig(container, "state", "waiting") or dig(container, "state", "terminated")
        if state and state.get("exitCode") != 0:
            words = ": ".join(filter(None, (state.get("reason"), state.get("message"))))
            return f"has its container {container.get('name')} in {words}"
    scheduled = condition_of(status, "PodScheduled") or {}
    if scheduled.get("status") == "False":
        return f"is not scheduled: {scheduled.get('message') or scheduled.get('reason')}"
    return pod.readiness.why


def _findings(facts: Facts) -> Iterator[Finding]:
    subject = facts.subject
    if any(subject.resource.group_kind == each.group_kind for each in CONTROLLER_RESOURCES):
        yield from _of_controller_itself(subject, facts.now)
    yield from _abandoned_finalizers(facts)
    for relation in facts.relations or ():
        if relation.owner or not relation.spec:
            yield from _not_running(relation.controller, facts.now, relation.fault)
    yield from _unselected(facts)
    yield from _parent_conflict(facts)
    for check in (_paused, _failing, _held, _unready_children, _rollout):
        for relation in facts.managing:
            yield from check(facts, relation)
    if facts.relations is None:
        yield from _from_conditions(subject)
    yield from _as_child(facts)
    yield from _deletion(facts)
    yield from _warnings(facts)
    for relation in facts.managing:
        yield from _behind(facts, relation)


# Controllers


def _not_running(controller: Found, now: float, fault: str | None = None) -> Iterator[Finding]:
    name = f"{controller.resource.kind}/{controller.obj.name}"
    state = controller_state(controller, now)
    edit = f"kubectl edit {controller.arguments}"
    if state == "Suspended":
        resume = f"kubectl patch {controller.arguments} --type merge -p " + """'{"spec":{"suspend":false}}'"""
        yield Finding(
            state, f"{name} is suspended, so it calls no hook and writes nothing", "Resume it", resume
        )
    elif state == "Stale":
        message = f"no daemon has looked after {name} since {controller.status['lastSeen']}"
        yield Finding(state, message, "See whether the daemon runs, and read its log", _DAEMON)
    elif state == "Stopped":
        yield Finding(state, f"the daemon that ran {name} was shut down", "Start it", _DAEMON)
    elif state == "Unknown":
        remedy = "See whether one runs, may update the status of controllers, and selects this one"
        yield Finding("NoDaemon", f"no daemon has reported on the present spec of {name}", remedy, _DAEMON)
    elif state != "Running":
        message = dig(condition_of(controller.status, "Ready"), "message")
        yield Finding(state, f"{name} is not ready: {message}", "It starts by itself once that is mended")
        return
    if fault:
        yield Finding("InvalidSpec", f"{name} cannot run: {fault}", "Correct it", edit)


def _of_controller_itself(controller: Found, now: float) -> Iterator[Finding]:
    yield from _not_running(controller, now)
    status = controller.status
    if failing := status.get("failingParents"):
        first = failing[0]
        name = "/".join(filter(None, (first.get("namespace"), first.get("name"))))
        message = f"{status.get('failing')} of {status.get('parents')} parents fail, such as {name}"
        listing = f"metacontroller status {controller.obj.name}"
        yield Finding("SyncError", f"{message}: {first.get('error')}", "List them", listing)
    held = condition_of(status, "DeletionsHeld") or {}
    if held.get("status") == "True":
        yield _approval(controller, str(held.get("message")))


def _unselected(facts: Facts) -> Iterator[Finding]:
    subject = facts.subject
    if facts.relations is None or facts.managing or facts.owners or facts.lost_owner:
        return
    for relation in facts.relations:
        if why := selection.why_unselected(relation, subject):
            remedy = "Change the object's metadata, or the controller's selector"
            yield Finding("NotSelected", f"{relation.stored} does not select it: {why}", remedy)
    if not facts.relations and subject.resource.group != names.GROUP and not patchers_of(subject):
        message = f"no controller has {subject.resource} as its parents, and nothing controls this object"
        remedy = "If one should, see that it exists, and check its apiVersion and resource"
        yield Finding("NoController", message, remedy, "metacontroller status")


def _parent_conflict(facts: Facts) -> Iterator[Finding]:
    composites = [
        each.stored for each in facts.relations or () if each.stored.resource == CompositeSpec.RESOURCE
    ]
    scopes = [scope for each in composites if (scope := overlap.scope_of(each.obj))]
    selecting = [each for each in scopes if each.selects(*facts.subject)]
    if len(selecting) > 1:
        problem = overlap.conflict(selecting[0].controller, selecting[1:])
        yield Finding(problem.reason, problem.message)


# One parent under one controller


def _paused(facts: Facts, relation: Relation) -> Iterator[Finding]:
    assert relation.spec
    subject = facts.subject
    annotation = subject.obj.our_annotations.get(names.PAUSED, "")
    if relation.phase is Phase.PAUSED:
        resume = f"kubectl annotate {subject.arguments} {names.PAUSED}-"
        yield Finding("Paused", f"it is paused, so {relation.stored} leaves it alone", "Resume it", resume)
    elif annotation.lower() == "true" and not relation.spec.type.spec.allow_pause:
        message = f"it is annotated {names.PAUSED}, but {relation.stored} syncs it all the same"
        yield Finding("PauseIgnored", message, "Set allowPause: true on the controller")


def _failing(facts: Facts, relation: Relation) -> Iterator[Finding]:
    assert relation.spec
    if relation.phase is Phase.PAUSED:
        return
    if relation.selector_error:
        yield Finding("SyncError", f"{relation.stored} cannot tell its children: {relation.selector_error}")
        return
    error = failure_of(facts, relation)
    if error is None:
        return
    message = f"its last sync by {relation.stored} failed: {error}"
    if "could not be called" in error:
        remedy = "See that the hook runs, and that the daemon reaches its address"
        command = ""
    elif re.search(r"\b(sync|finalize|customize) hook\b", error):
        remedy = "Read the hook's log, or replay the request that it gets"
        command = _replay(facts, relation)
    else:
        remedy = "It is retried by itself once that is mended"
        command = ""
    if canary.is_on_canary(relation.spec.type.spec, facts.subject.obj):
        remedy = f"It is on the canary: to go back, remove spec.canary from the controller. {remedy}"
    yield Finding("SyncError", message, remedy, command)


def _replay(facts: Facts, relation: Relation) -> str:
    command = f"metacontroller explain {facts.subject.arguments} --request"
    return f"{command} --controller {relation.stored}" if len(facts.managing) > 1 else command


def _held(facts: Facts, relation: Relation) -> Iterator[Finding]:
    held = condition_of(relation.controller.status, "DeletionsHeld") or {}
    if held.get("status") != "True":
        return
    # The condition names only the first few, over all parents.
    events = [each.get("message") for each in facts.events if each.get("reason") == "DeletionsHeld"]
    named = set(re.findall(r"(?=\b([A-Z]\w* [^\s,;]+))", " ".join(map(str, (held.get("message"), *events)))))
    if children := [str(each.found) for each in relation.children if str(each.found) in named]:
        message = f"the deletionLimit of {relation.stored} holds the deletion of {', '.join(children)}"
        yield _approval(relation.controller, message)


def _approval(controller: Found, message: str) -> Finding:
    command = f'kubectl annotate {controller.arguments} {names.APPROVE_DELETIONS}="$(date)" --overwrite'
    remedy = "Fix the hook. Or, if all that the controller holds should go, approve"
    return Finding("DeletionsHeld", message, remedy, command)


def _unready_children(facts: Facts, relation: Relation) -> Iterator[Finding]:
    waits = waits_of(facts, relation)
    awaited = {wait.dependency for wait in waits}
    unready = [each for each in relation.children if not each.found.readiness.is_ready]
    failed = [each for each in unready if each.found.readiness.health is Health.FAILED]
    for child in failed[:_MOST_OF_A_KIND]:
        yield _unready("ChildFailed", child, "Mend its cause, and then delete it to have it made anew")
    by_name = {str(each.found): each for each in relation.children}
    for wait in waits[:_MOST_OF_A_KIND]:
        dependency = by_name.get(wait.dependency)
        if dependency:
            remedy = "It goes on by itself once that changes. To see why it has not"
            yield Finding("Waiting", f"{wait}{_cause(dependency)}", remedy, _look_at(dependency))
        else:
            yield Finding("Waiting", str(wait), "It goes on by itself once that changes")
    others = [each for each in unready if each not in failed and str(each.found) not in awaited]
    for child in others[:_MOST_OF_A_KIND]:
        yield _unready("ChildNotReady", child, "If that lasts, look at it")


def _unready(reason: str, child: Child, remedy: str) -> Finding:
    message = f"{child.found} {child.found.readiness.why}{_cause(child)}"
    return Finding(reason, message, remedy, _look_at(child))


def _cause(child: Child) -> str:
    if child.pods:
        return f"; {child.pods[0]} {pod_trouble(child.pods[0])}"
    is_pod = child.found.resource.group_kind == "Pod"
    if is_pod and (trouble := pod_trouble(child.found)) != child.found.readiness.why:
        return f"; it {trouble}"
    return ""


def _look_at(child: Child) -> str:
    target = child.pods[0] if child.pods else child.found
    program = "kubectl describe" if target.resource.built_in else "metacontroller explain"
    return f"{program} {target.arguments}"


def _rollout(facts: Facts, relation: Relation) -> Iterator[Finding]:
    assert relation.spec
    updated = condition_of(facts.subject.status, "Updated") or {}
    if relation.spec.type.revision_paths and updated.get("reason") == "RolloutWaiting":
        remedy = "It goes on once that child passes its statusChecks. Or undo the change to the parent"
        yield Finding("RolloutWaiting", f"its rolling update waits: {updated.get('message')}", remedy)


def _behind(facts: Facts, relation: Relation) -> Iterator[Finding]:
    """This is also a symptom of a failure or a stopped controller, and is not said again then."""
    assert relation.spec
    subject = facts.subject
    spec = relation.spec
    if relation.phase is not Phase.SYNCING or not spec.type.owns_status(subject.resource):
        return
    if spec.type.synced_condition or spec.type.ready_condition:
        # The status's own observedGeneration then lags for as long as a child waits.
        ours = condition_of(subject.status, "Synced" if spec.type.synced_condition else "Ready")
        seen = dig(ours, "observedGeneration")
    else:
        seen = subject.status.get("observedGeneration")
    lags = not subject.status or (isinstance(seen, int) and seen < subject.obj.generation)
    is_running = controller_state(relation.controller, facts.now) == "Running"
    if lags and is_running and not relation.selector_error and not failure_of(facts, relation):
        remedy = (
            "If that lasts, the hook is slow or answers 429, the daemon's --watch-namespace leaves this"
            " object out, or its CRD's schema drops the status"
        )
        yield Finding("NotSynced", f"{relation.stored} has not synced its present spec", remedy)


# The object itself


def _from_conditions(subject: Found) -> Iterator[Finding]:
    synced = condition_of(subject.status, "Synced") or {}
    if synced.get("status") == "False":
        yield Finding(str(synced.get("reason")), f"it is not synced: {synced.get('message')}")


def _as_child(facts: Facts) -> Iterator[Finding]:
    subject = facts.subject
    if facts.lost_owner:
        remedy = (
            "The garbage collector takes it, unless it is retained. Then a new parent of that name adopts it"
        )
        yield Finding("OwnerGone", f"its owner {facts.lost_owner} no longer exists", remedy)
    if facts.owners and not subject.obj.terminating and not subject.readiness.is_ready:
        why = pod_trouble(subject) if subject.resource.group_kind == "Pod" else subject.readiness.why
        if not facts.managing:
            yield Finding("NotReady", f"it {why}", "Look at it", f"kubectl describe {subject.arguments}")


def _abandoned_finalizers(facts: Facts) -> Iterator[Finding]:
    subject = facts.subject
    for finalizer in subject.obj.finalizers:
        if selection.is_abandoned(facts, finalizer):
            effect = "is stuck in deletion" if subject.obj.terminating else "would be stuck if deleted"
            yield Finding(
                "FinalizerAbandoned",
                f"it {effect}: no controller is left to remove its finalizer {finalizer}",
                "Create the controller again. Or go without its cleanup, and remove the finalizer",
                f"kubectl edit {subject.arguments}",
            )


def _deletion(facts: Facts) -> Iterator[Finding]:
    subject = facts.subject
    since = dig(subject.obj.decode(), "metadata", "deletionTimestamp")
    for finalizer in subject.obj.finalizers:
        holder = selection.finalizer_holder(facts, finalizer)
        is_finalizing = holder is not None and holder.phase is Phase.FINALIZING
        if not (since or is_finalizing) or selection.is_abandoned(facts, finalizer):
            continue
        state = f"has been in deletion since {since}" if since else "is no longer selected"
        message = f"it {state}, and {finalizer} is to be removed by {selection.who_removes(facts, finalizer)}"
        if holder and is_finalizing:
            command = _replay(facts, holder)
            yield Finding(
                "Finalizing", message, "To see what the hook waits for, replay its request", command
            )
        else:
            yield Finding("Finalizing", message, "If that lasts, look at whoever must remove it")


def _warnings(facts: Facts) -> Iterator[Finding]:
    """The last Warning of each reason that nothing else has covered. Each has its own remedy."""
    latest = {each.get("reason"): each for each in _recent_warnings(facts)}
    covered = () if facts.relations is None else _TOLD_OTHERWISE
    for reason, event in reversed(latest.items()):
        if reason not in covered:
            yield Finding(str(reason), f"{event.get('message')} (last seen at {time_of(event)})")


def _recent_warnings(facts: Facts) -> list[Object]:
    return [
        each
        for each in facts.events
        if each.get("type") == "Warning"
        and dig(each, "source", "component") == names.COMPONENT
        and (seconds_since(time_of(each), facts.now) or 0) < _RECENT_SECONDS
    ]
