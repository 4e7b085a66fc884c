"""Tells what a sync did and found, in Events on the parent and in the log."""

from collections.abc import Iterable, Sequence
from itertools import islice

from metacontroller.kube.events import Recorder, publishable
from metacontroller.model import names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import REVISIONS, CachedObject
from metacontroller.plan import diffs, paths
from metacontroller.plan.order.waiting import SKIPPED, Waiting, summary
from metacontroller.plan.outcome import Outcome
from metacontroller.plan.problems import Problem, joined
from metacontroller.plan.spec import ParentRef
from metacontroller.plan.writes import Write
from metacontroller.protocol.replies import HookEvent
from metacontroller.runtime import logs, redaction
from metacontroller.runtime.logs import log
from metacontroller.sync.memo import Memo

_EVENT_REASONS = {"adopt": "Adopted", "recreate": "Recreated", "delete": "Deleted", "patch": "Patched"}
_MOST_REMEMBERED = 256
_MOST_RECORDED = 1000
"""Of one sync's problems. Far fewer get past the rate limit on Events, and each takes time to redact."""
_MOST_UPDATES_RECORDED = 100
_MOST_PATHS_LOGGED = 50
_MOST_WAITING_LOGGED = 5


def describe_write(write: Write, *, diff: bool, most_paths: int | None = None) -> Object:
    """A write as the log, `dev` and `plan` all show it."""
    described = {
        "action": write.action,
        "object": write.target,
        "reason": write.reason,
        "paths": [paths.format_path(path) for path in write.paths[:most_paths]],
    }
    return described | {"diff": diffs.unified(write, redaction.scrubber())} if diff else described


def log_write(controller: str, parent: str, write: Write, target: str) -> None:
    """Log a write that has been made to `target`."""
    described = describe_write(write, diff=logs.wants(logs.DIFFS), most_paths=_MOST_PATHS_LOGGED)
    described["object"] = target
    log.info("write", controller=controller, parent=parent, **described)


def describe_waiting(waiting: Waiting) -> Object:
    """A write that is put off, as the log, `dev` and `plan` all show it."""
    return {"action": waiting.action, "object": waiting.target, "reason": f"it waits for {waiting.why}"}


def log_waiting(controller: str, ref: ParentRef, outcome: Outcome, memo: Memo) -> None:
    """Log the first few children that wait, whenever that changes."""
    waiting = outcome.followup.waiting
    digest = hash(tuple(waiting)) if waiting else 0
    if digest == memo.waiting or outcome.abort:
        return
    memo.waiting = digest
    for each in [each for each in waiting if each.is_next][:_MOST_WAITING_LOGGED]:
        log.info("waiting", controller=controller, parent=str(ref), **describe_waiting(each))


def record_writes(events: Recorder, ref: ParentRef, parent: CachedObject, written: Iterable[Write]) -> None:
    """Name every adoption, update, patch and deletion in an Event. Those with the same reason share one."""
    targets: dict[tuple[str, str], list[str]] = {}
    updated: dict[str, list[str]] = {}
    for write in written:
        if write.resource == REVISIONS:
            continue
        if write.action in _EVENT_REASONS:
            targets.setdefault((_EVENT_REASONS[write.action], write.reason), []).append(write.target)
        elif write.action == "update" and (write.resource, write.key) != ref:
            where = f" ({paths.listed(write.paths)})" if write.paths else ""
            updated.setdefault(write.reason + where, []).append(write.target)
    for (reason, why), each in targets.items():
        events.record_writes(ref.resource, parent, reason, sorted(each), why)
    for why, each in islice(updated.items(), _MOST_UPDATES_RECORDED):
        events.record_updates(ref.resource, parent, sorted(each), why)


def record_events(
    events: Recorder, controller: str, ref: ParentRef, parent: CachedObject, outcome: Outcome, memo: Memo
) -> None:
    """Record a sync's problems and the hook's own Events. What does not fail the sync is reported once."""
    problems = _problems(outcome)
    if errors := [each for each in problems if each.reason == "SyncError"]:
        events.record(ref.resource, parent, "SyncError", f"Sync error: {joined(errors)}", warning=True)
    others = [each for each in problems if each.reason != "SyncError" and hash(each) not in memo.reported]
    for problem in others[:_MOST_RECORDED]:
        recorded = events.record(ref.resource, parent, problem.reason, problem.message, warning=True)
        if recorded and not problem.failing:
            detail = publishable(problem.message)
            log.warning(problem.reason, controller=controller, parent=str(ref), detail=detail)
            earlier = memo.reported if len(memo.reported) < _MOST_REMEMBERED else frozenset()
            memo.reported = earlier | {hash(problem)}
    if wait := _news_of_waiting(outcome, memo):
        # Without a Synced condition, nothing else tells of a child that is not created yet.
        events.record_waiting(ref.resource, parent, f"{controller}: {wait}")
    if outcome.followup.events is not None:
        _record_hook_events(events, ref, parent, outcome.followup.events, memo)


def _news_of_waiting(outcome: Outcome, memo: Memo) -> str | None:
    """What a parent waits for. The end of skipChildren is told too, since no object shows it."""
    followup = outcome.followup
    if followup.skipped:
        memo.skipped = True
        return SKIPPED
    has_ended = memo.skipped and followup.events is not None
    if has_ended:
        memo.skipped = False
    if followup.waiting:
        return summary(followup.waiting)
    return "the wait is over: the hook no longer answers skipChildren" if has_ended else None


def _problems(outcome: Outcome) -> list[Problem]:
    problems = list(outcome.problems)
    if outcome.abort and not outcome.abort.throttled:
        problems.insert(0, outcome.abort.problem)
    if outcome.held:
        remedy = f"fix the hook, or give the controller's annotation {names.APPROVE_DELETIONS} a new value"
        message = f"{outcome.why_held}; to end the hold, {remedy}"
        problems.append(Problem("DeletionsHeld", message, failing=False))
    return list(dict.fromkeys(problems))


def _record_hook_events(
    events: Recorder, ref: ParentRef, parent: CachedObject, returned: Sequence[HookEvent], memo: Memo
) -> None:
    digest = hash(tuple(returned))
    if digest == memo.hook_events:
        return
    memo.hook_events = digest
    for event in returned:
        events.record(ref.resource, parent, event.reason, event.message, warning=event.type == "Warning")
