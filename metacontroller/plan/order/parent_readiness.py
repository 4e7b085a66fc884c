"""Sums up the readiness of a parent's children, for its Ready condition."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from metacontroller.model.objects import CachedObject
from metacontroller.plan.apply.desired import Desired, Identity
from metacontroller.plan.order.readiness import OUTDATED, Health, Readiness, not_ready, readiness_of


class ChildState(NamedTuple):
    """A returned child, and how it stood before this sync's writes."""

    desired: Desired
    live: CachedObject | None
    is_current: bool
    """Whether it is as the latest reply wants it."""


class Unready(NamedTuple):
    """Sentences about the children that are not ready."""

    failed: list[str]
    others: list[str]


def unready_children(states: Iterable[ChildState], written: Mapping[Identity, CachedObject]) -> Unready:
    """Which children are not ready. `written` has the server's answer for those that this sync completed."""
    failed = []
    existing: list[str] = []
    missing: list[str] = []
    for state in states:
        if answer := written.get(state.desired.identity):
            state = ChildState(state.desired, answer, is_current=True)
        readiness = _readiness(state)
        if readiness.is_ready:
            continue
        sentence = f"{state.desired} {readiness.why}"
        if readiness.health is Health.FAILED:
            failed.append(sentence)
        else:
            (existing if state.is_current else missing).append(sentence)
    # Those that are as desired come first, since the rest may only be waiting for them.
    return Unready(failed, [*existing, *missing])


def _readiness(state: ChildState) -> Readiness:
    if state.live is None:
        return not_ready("does not exist yet")
    if not state.is_current and not state.live.terminating:
        return OUTDATED
    return readiness_of(state.desired.resource, state.live, state.desired.verdict)
