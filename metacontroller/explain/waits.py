"""Which children wait for which, as the daemon last said. One that is not created yet shows nowhere else."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from metacontroller.explain.facts import Facts, Found, Relation
from metacontroller.model.status import condition_of
from metacontroller.plan.order.waiting import OUTDATED, SKIPPED, STILL_DEPENDS, UNREADY_BY_HOOK

_BY_THE_REPLY = (UNREADY_BY_HOOK, OUTDATED)
_OBJECT = r"[A-Za-z0-9]+ [^\s,;]*"
_SENTENCE = re.compile(
    rf"({_OBJECT}) waits for ({_OBJECT}), which (.*?)(?=; {_OBJECT} waits for |; and \d+ more$|$)", re.DOTALL
)


class Wait(NamedTuple):
    """One child that stays as it is, or does not exist yet, because of another."""

    child: str
    dependency: str
    why: str
    """Completes "the dependency …"."""

    def __str__(self) -> str:
        return f"{self.child} waits for {self.dependency}, which {self.why}"


def read_summary(message: str) -> list[Wait]:
    """The waits that a message of `waiting.summary` names."""
    return [Wait(*groups) for groups in _SENTENCE.findall(message)]


def waits_of(facts: Facts, relation: Relation) -> list[Wait]:
    """The children that wait under one controller."""
    assert relation.spec
    told = read_summary(_last_told(facts, relation))
    if relation.spec.type.synced_condition:
        return told
    children = {str(each.found): each.found for each in relation.children}
    # An Event outlasts what it tells of.
    return [_as_it_is_now(wait, children) for wait in told if _may_hold(wait, children)]


def is_skipped(facts: Facts, relation: Relation) -> bool:
    """Whether the hook's last answer had skipChildren."""
    return _last_told(facts, relation) == SKIPPED


def _last_told(facts: Facts, relation: Relation) -> str:
    """What the parent waits for: from the Synced condition, or else from the last Waiting Event."""
    assert relation.spec
    if relation.spec.type.synced_condition:
        synced = condition_of(facts.subject.status, "Synced") or {}
        return str(synced.get("message")) if synced.get("reason") == "Waiting" else ""
    prefix = f"{relation.spec.label}: "
    messages = [str(each.get("message")) for each in facts.events if each.get("reason") == "Waiting"]
    ours = [message for message in messages if message.startswith(prefix)]
    if not ours or relation.controller.status.get("waiting") == 0:
        return ""
    return ours[-1].removeprefix(prefix)


def _as_it_is_now(wait: Wait, children: Mapping[str, Found]) -> Wait:
    dependency = children.get(wait.dependency)
    if dependency and not dependency.readiness.is_ready and wait.why not in (STILL_DEPENDS, *_BY_THE_REPLY):
        return wait._replace(why=dependency.readiness.why)
    return wait


def _may_hold(wait: Wait, children: Mapping[str, Found]) -> bool:
    dependency = children.get(wait.dependency)
    if wait.why == STILL_DEPENDS:
        return dependency is not None and wait.child in children
    if dependency is None or not dependency.readiness.is_ready:
        return True
    # Only the hook knows these, so a child that has not appeared is all that there is to go by.
    return wait.why in _BY_THE_REPLY and wait.child not in children
