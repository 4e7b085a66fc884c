"""Recognises a change that only a new object can have, and follows the rule's onImmutableChange."""

import re

from metacontroller.model.errors import ApiError
from metacontroller.model.objects import Resource
from metacontroller.model.reports import Reason
from metacontroller.model.rules import ChildRule
from metacontroller.plan.core.data import holds_data
from metacontroller.plan.core.deletion import Cause, Deletion
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import Answer, NeedsServer
from metacontroller.plan.fields.paths import Path, listed
from metacontroller.plan.update import child_writes, dry_run, fresh_copy
from metacontroller.plan.update.comparison import Comparison

Causes = tuple[tuple[str, str], ...]
"""Those of a refusal: each a field and what is wrong with it."""

# The server gives these refusals no code of their own.
_SAYS_IMMUTABLE = re.compile(
    r"(is|are) immutable|may not (change once set|be changed in an update)|cannot change roleRef"
    r"|failed rule: self == oldSelf$|updates to \w+ (spec for fields other than|are forbidden)"
    r"|pod updates may not"
)


def says_so(refusal: ApiError) -> bool:
    """Whether every cause of a refusal says, in so many words, that a field cannot change."""
    return bool(refusal.causes) and all(_SAYS_IMMUTABLE.search(message) for _, message in refusal.causes)


def explains(resource: Resource, causes: Causes) -> bool:
    """Whether these causes, which no removal of a field avoids, mean that the change is immutable.

    What a built-in kind forbids in an update and allows in a new object is immutable, however it is worded.
    A CRD's own rule, such as self >= oldSelf, is a guard that a recreation must not get round.
    """
    verdicts = [
        _SAYS_IMMUTABLE.search(message) or (resource.built_in and field and message.startswith("Forbidden: "))
        for field, message in causes
    ]
    return bool(verdicts) and all(verdicts)


def plan(
    child: Comparison, rule: ChildRule, paths: tuple[Path, ...], causes: Causes, fresh: Answer
) -> NeedsServer[Deletion | Problem]:
    """Replace the child, if its rule allows that and its replacement is valid.

    `causes` are the server's reasons against the change of `paths`, or none if it would ignore the change.
    """
    desired = child.desired
    anew = yield from dry_run.under_real_name(child_writes.creation(child.owner, desired))
    if isinstance(anew, ApiError) and not dry_run.shows_valid(anew, desired.name, fresh):
        return Problem.refusal(f"update {desired}, nor create it anew", anew)
    reason = _reason(paths, causes)
    policy = rule.update_strategy.on_immutable_change
    if policy == "Fail":
        return Problem(Reason.SYNC_ERROR, f"cannot update {desired}: {reason}; {_remedy(child, rule)}")
    cause = Cause.IMMUTABLE if policy == "Recreate" else Cause.IMMUTABLE_KEEP_PODS
    after = child.merged
    if not isinstance(fresh, ApiError):
        # What the server would only respell is no part of the change that a preview shows.
        after = child.keeping(set(child.paths) - {*paths, *fresh_copy.differences(child, fresh)})
    return Deletion(desired.resource, child.obj, rule, cause, reason, paths, desired, after.body)


def _reason(paths: tuple[Path, ...], causes: Causes) -> str:
    if not causes:
        return f"{listed(paths)} is immutable (an update would leave it as it is)"
    fields = ", ".join(dict.fromkeys(field for field, _ in causes))
    details = [f"changed: {listed(paths)}"]
    # The other messages say no more than this one, and some of them quote the whole object.
    details += [message for _, message in causes if not _SAYS_IMMUTABLE.search(message)]
    return f"{fields} is immutable ({'; '.join(details)})"


def _remedy(child: Comparison, rule: ChildRule) -> str:
    """Names only a policy under which this child would in fact be replaced."""
    resource = child.desired.resource
    options = []
    if not holds_data(resource, child.obj):
        options.append("Recreate")
    if resource.group_kind == "StatefulSet.apps":
        options.append("RecreateKeepPods")
    if rule.retained or not options:
        return "revert the change, or delete it yourself if it may lose what it holds"
    policies = " or ".join(options)
    return f"revert the change, or set updateStrategy.onImmutableChange to {policies} for {rule.resource}"
