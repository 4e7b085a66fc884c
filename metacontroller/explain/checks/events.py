"""What the daemon's recent Warnings say of an object."""

from collections.abc import Iterator

from metacontroller.explain.checks.finding import Finding
from metacontroller.explain.facts import Facts, time_of
from metacontroller.model import names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig
from metacontroller.model.reports import Reason
from metacontroller.model.status import seconds_since

FAILURES = (Reason.SYNC_ERROR, Reason.CHILD_CONFLICT, Reason.DEPENDENCY_FAILED, Reason.PATCH_CONFLICT)
_TOLD_OTHERWISE = (
    *FAILURES,
    Reason.DELETIONS_HELD,
    Reason.PARENT_CONFLICT,
    Reason.CHILD_ABANDONED,
    Reason.CHILD_OUTDATED,
)
_RECENT_SECONDS = 15 * 60
"""A failing parent is retried, and so has its Event renewed, well within this."""


def uncovered(facts: Facts) -> Iterator[Finding]:
    """The last Warning of each reason that nothing else has covered. Each has its own remedy."""
    latest = {each.get("reason"): each for each in recent_warnings(facts)}
    covered = () if facts.matches is None else _TOLD_OTHERWISE
    for reason, event in reversed(latest.items()):
        if reason not in covered:
            yield Finding(str(reason), f"{event.get('message')} (last seen at {time_of(event)})")


def recent_warnings(facts: Facts) -> list[Object]:
    """The daemon's Warnings about the object that may still hold."""
    return [
        each
        for each in facts.events
        if each.get("type") == "Warning"
        and dig(each, "source", "component") == names.COMPONENT
        and (seconds_since(time_of(each), facts.now) or 0) < _RECENT_SECONDS
    ]
