"""What is wrong with a parent's children, or with an object as a child."""

from collections.abc import Iterator

from metacontroller.explain.checks.finding import Finding
from metacontroller.explain.facts import Child, ControllerMatch, Facts, TypedObject, time_of
from metacontroller.explain.waits import waits_of
from metacontroller.model.objects import dig
from metacontroller.model.status import condition_of
from metacontroller.plan import abandoned
from metacontroller.plan.core.readiness import Health

_MAX_OF_A_KIND = 3


def pod_trouble(pod: TypedObject) -> str:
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


def unready(facts: Facts, match: ControllerMatch) -> Iterator[Finding]:
    """The children that have failed, wait, or are not ready."""
    waits = waits_of(facts, match)
    awaited = {wait.dependency for wait in waits}
    unready = [each for each in match.children if not each.found.readiness.is_ready]
    failed = [each for each in unready if each.found.readiness.health is Health.FAILED]
    for child in failed[:_MAX_OF_A_KIND]:
        yield _unready("ChildFailed", child, "Fix the cause, and then delete it so that it is created again")
    by_name = {str(each.found): each for each in match.children}
    for wait in waits[:_MAX_OF_A_KIND]:
        dependency = by_name.get(wait.dependency)
        if dependency:
            remedy = "It goes on by itself once that changes. To see why it has not"
            yield Finding("Waiting", f"{wait}{_cause(dependency)}", remedy, _look_at(dependency))
        else:
            yield Finding("Waiting", str(wait), "It goes on by itself once that changes")
    others = [each for each in unready if each not in failed and str(each.found) not in awaited]
    for child in others[:_MAX_OF_A_KIND]:
        yield _unready("ChildNotReady", child, "If that lasts, look at it")


def unmanaged(facts: Facts, match: ControllerMatch) -> Iterator[Finding]:
    """The children that nothing brings up to date: their rule is gone, or names no update method."""
    assert match.snapshot
    for problem in abandoned.plan_warnings(match.snapshot).problems:
        yield Finding(problem.reason, problem.message)
    synced = facts.synced(match)
    if synced.get("reason") in ("Synced", "ChildOutdated"):
        if synced.get("status") == "False":
            yield Finding("ChildOutdated", str(synced.get("message")))
    elif not all(each.rule.chooses_method for each in match.children):
        # The Event is renewed only every half hour, so any that the server still has may hold.
        events = [each for each in facts.events if each.get("reason") == "ChildOutdated"]
        for event in events[-_MAX_OF_A_KIND:]:
            yield Finding("ChildOutdated", f"{event.get('message')} (last seen at {time_of(event)})")


def rollout(facts: Facts, match: ControllerMatch) -> Iterator[Finding]:
    """What a rolling update waits for."""
    assert match.controller
    updated = condition_of(facts.subject.status, "Updated") or {}
    if match.controller.type.revision_paths and updated.get("reason") == "RolloutWaiting":
        remedy = "It goes on once that child passes its statusChecks. Or undo the change to the parent"
        yield Finding("RolloutWaiting", f"its rolling update waits: {updated.get('message')}", remedy)


def as_child(facts: Facts) -> Iterator[Finding]:
    """That the object has lost its owner, or is not ready."""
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
