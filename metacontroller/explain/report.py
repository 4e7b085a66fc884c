"""The facts and the diagnosis as `explain -o json` prints them. The text is made from this too."""

from collections.abc import Sequence

from metacontroller.explain import diagnosis, selection
from metacontroller.explain.checks.children import pod_trouble
from metacontroller.explain.checks.controller import controller_state
from metacontroller.explain.checks.parent import failure_of, is_patch_refused
from metacontroller.explain.facts import Child, Facts, Patched, Relation, time_of
from metacontroller.explain.patches import patchers_of
from metacontroller.explain.waits import waits_of
from metacontroller.hooks.address import Address
from metacontroller.model import names, totals
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig
from metacontroller.model.reports import Wait
from metacontroller.model.status import conditions_of
from metacontroller.plan import canary
from metacontroller.plan.core.claims import Ownership
from metacontroller.plan.core.snapshot import Phase
from metacontroller.plan.order.dependencies import references
from metacontroller.runtime import redaction

_MOST_EVENTS = 10


def describe(facts: Facts, unseen: Sequence[str]) -> Object:
    """All that is to be said of an object, without the values of the Secrets that were read."""
    subject = facts.subject
    report: Object = redaction.redact_fields(
        {
            "object": str(subject),
            "problems": [each._asdict() for each in diagnosis.diagnose(facts)],
            "unseen": sorted(unseen),
            "owners": [{"object": str(each)} for each in facts.owners],
            "patchedBy": patchers_of(subject),
            "childOf": _child_of(facts),
            "controllers": [_controller(facts, each) for each in facts.relations or ()],
            "deletionTimestamp": dig(subject.obj.decode(), "metadata", "deletionTimestamp"),
            "finalizers": [
                {"name": each, "removedBy": selection.who_removes(facts, each)}
                for each in subject.obj.finalizers
            ],
            "conditions": [
                {field: str(each.get(field) or "") for field in ("type", "status", "reason", "message")}
                for each in conditions_of(subject.status)
            ],
            "events": [_event(each) for each in facts.events[-_MOST_EVENTS:]],
        }
    )
    return report


def _child_of(facts: Facts) -> Object | None:
    """The nearest parent above an object, and the controller through which it has it."""
    if facts.above is None:
        return None
    direct = [facts.subject, *facts.owners][-2]
    found = {"parent": str(facts.above.subject), "controller": None, "updateMethod": None}
    for relation in facts.above.managing:
        for child in relation.children:
            if child.found.obj.uid == direct.obj.uid:
                found |= {"controller": str(relation.stored), "updateMethod": child.rule.method.value}
    return found


def _controller(facts: Facts, relation: Relation) -> Object:
    why_not = selection.why_unselected(relation, facts.subject)
    described: Object = {
        "controller": str(relation.stored),
        "state": controller_state(relation.controller, facts.now),
        "selects": relation.spec is not None and why_not is None,
        "whyNot": why_not if relation.spec else f"it is invalid: {relation.fault}",
        "manages": relation.snapshot is not None,
        "paused": relation.phase is Phase.PAUSED,
        "error": None,
        "replica": None,
        "canary": None,
        "hook": None,
        "url": None,
        "childrenKnown": relation.snapshot is not None and not (relation.fault or relation.selector_error),
        "children": [],
        "patches": [_patch(facts, relation, each) for each in relation.patches],
    }
    if not relation.snapshot or not relation.spec:
        return described
    spec = relation.spec.type.spec
    failure = failure_of(facts, relation)
    described["error"] = relation.selector_error or (failure and failure.message)
    described["replica"] = dig(totals.entry_for(relation.controller.status, facts.subject.obj.key), "replica")
    described["canary"] = canary.why_on_canary(spec, relation.snapshot.parent)
    if hook := relation.phase.hook:
        webhook = canary.hooks_for(spec, relation.snapshot.parent)[hook].webhook
        assert webhook
        described |= {"hook": hook, "url": str(Address.parse(webhook.address))}
    waits = {wait.child: wait for wait in waits_of(facts, relation)}
    children = [_child(each, waits.pop(str(each.found), None)) for each in relation.children]
    described["children"] = children + [_absent_child(wait) for wait in waits.values()]
    return described


def _child(child: Child, wait: Wait | None) -> Object:
    readiness = child.found.readiness
    return {
        "object": str(child.found),
        "health": readiness.health.value,
        "why": readiness.why,
        "waitsFor": wait.obstacle if wait else None,
        "dependsOn": references(child.found.obj.our_annotations.get(names.DEPENDS_ON)),
        "updateMethod": child.rule.method.value,
        "unclaimed": None if child.ownership is Ownership.OURS else child.ownership.value,
        "pods": [{"object": str(pod), "why": pod_trouble(pod)} for pod in child.pods],
    }


def _absent_child(wait: Wait) -> Object:
    return {
        "object": wait.child,
        "health": "absent",
        "why": "",
        "waitsFor": wait.obstacle,
        "dependsOn": [],
        "updateMethod": None,
        "unclaimed": None,
        "pods": [],
    }


def _patch(facts: Facts, relation: Relation, patch: Patched) -> Object:
    is_outdated = patch.state == "in place" and is_patch_refused(facts, relation, str(patch.target))
    return {
        "object": str(patch.target),
        "state": "not in place" if is_outdated else patch.state,
        "fields": list(patch.fields),
        "forced": patch.target.forced,
    }


def _event(event: Object) -> Object:
    return {
        "time": time_of(event),
        "type": event.get("type", ""),
        "reason": event.get("reason", ""),
        "message": event.get("message", ""),
        "count": event.get("count") or dig(event, "series", "count") or 1,
    }
