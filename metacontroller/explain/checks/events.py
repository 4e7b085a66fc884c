"""Turns the daemon's recent Warning Events about an object into findings."""

from collections.abc import Iterator

from metacontroller.explain.checks.finding import Finding
from metacontroller.explain.facts import Facts, time_of
from metacontroller.model import names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import dig
from metacontroller.model.reports import Reason
from metacontroller.model.status import seconds_since

FAILURES = (Reason.SYNC_ERROR, Reason.CHILD_CONFLICT, Reason.DEPENDENCY_FAILED, Reason.PATCH_CONFLICT)
_COVERED_BY_OTHER_CHECKS = (
    *FAILURES,
    Reason.DELETIONS_HELD,
    Reason.PARENT_CONFLICT,
    Reason.CHILD_ABANDONED,
    Reason.CHILD_OUTDATED,
)
_RECENT_SECONDS = 15 * 60
"""The age at which a Warning is ignored. A failing parent's retries renew its Event well within this."""


def uncovered(facts: Facts) -> Iterator[Finding]:
    """Report the latest Warning of each reason that no other check covers. Its message has the remedy."""
    latest = {event.get("reason"): event for event in recent_warnings(facts)}
    covered = () if facts.matches is None else _COVERED_BY_OTHER_CHECKS
    for reason, event in reversed(latest.items()):
        if reason not in covered:
            yield Finding(str(reason), f"{event.get('message')} (last seen at {time_of(event)})")


def recent_warnings(facts: Facts) -> list[Object]:
    """The daemon's Warnings about the object that are recent enough to still apply."""
    return [
        event
        for event in facts.events
        if event.get("type") == "Warning"
        and dig(event, "source", "component") == names.COMPONENT
        and (seconds_since(time_of(event), facts.now) or 0) < _RECENT_SECONDS
    ]
