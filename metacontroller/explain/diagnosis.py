"""Answers "what is wrong?" from the facts. Causes come before their symptoms, each with its remedy."""

from collections.abc import Iterator

from metacontroller.explain import selection
from metacontroller.explain.checks import children, controller, deletion, events, parent
from metacontroller.explain.checks.finding import Finding
from metacontroller.explain.facts import Facts
from metacontroller.plan.core.controller_types import CONTROLLER_RESOURCES


def diagnose(facts: Facts) -> list[Finding]:
    """Everything that is wrong with an object, the likeliest cause first."""
    found = list(_findings(facts))
    if facts.above:
        this_branch = tuple(f"{each} " for each in (facts.subject, *facts.owners))
        former = selection.former_controllers(facts.above, [facts.subject, *facts.owners][-2])
        above = [*parent.not_selected(former, facts.above.subject), *diagnose(facts.above)]
        # Whatever stops the parent's syncs stops those of its children.
        found += [
            each._replace(message=f"under {facts.above.subject}: {each.message}")
            for each in above
            if not (each.reason.startswith("Child") and each.message.startswith(this_branch))
        ]
    return list(dict.fromkeys(found))


def _findings(facts: Facts) -> Iterator[Finding]:
    subject = facts.subject
    if any(subject.resource.group_kind == each.group_kind for each in CONTROLLER_RESOURCES):
        yield from controller.of_itself(facts)
    yield from deletion.abandoned_finalizers(facts)
    for match in facts.matches or ():
        if match.snapshot or not match.controller:
            yield from controller.not_running(match.controller_object, facts.now, match.fault)
    yield from parent.unselected(facts)
    yield from parent.conflict(facts)
    checks = (
        controller.no_replica,
        parent.paused,
        parent.failing,
        parent.skipped,
        deletion.held,
        children.unready,
        children.unmanaged,
        children.rollout,
    )
    for check in checks:
        for match in facts.managing:
            yield from check(facts, match)
    if facts.matches is None:
        yield from parent.from_conditions(subject)
    yield from children.as_child(facts)
    yield from deletion.finalizing(facts)
    yield from events.uncovered(facts)
    for match in facts.managing:
        yield from parent.possibly_failing(facts, match)
        yield from parent.behind(facts, match)
