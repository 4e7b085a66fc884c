"""Reports a sync's writes, problems and waits, as Events on the parent and in the log."""

from collections.abc import Iterable, Sequence
from itertools import islice

import msgspec

from metacontroller.kube.events import Recorder, publishable
from metacontroller.model import names
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import REVISIONS, CachedObject
from metacontroller.model.reports import MAX_NAMED, Details, Reason, Wait
from metacontroller.plan import diffs
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.pending import Pending
from metacontroller.plan.core.problems import Problem, joined, origin_of
from metacontroller.plan.core.writes import Write
from metacontroller.plan.fields import paths
from metacontroller.plan.order.waiting import SKIPPED, UNFINISHED, most_telling_first, summary
from metacontroller.protocol.replies import HookEvent
from metacontroller.runtime import logs, redaction
from metacontroller.runtime.logs import log

_EVENT_REASONS = {"adopt": "Adopted", "recreate": "Recreated", "delete": "Deleted", "patch": "Patched"}
_MAX_REMEMBERED = 256
_MAX_PROBLEMS_RECORDED = 1000
"""The limit on one sync's problems. Redacting each takes time, and the rate limit drops most anyway."""
_MAX_UPDATES_RECORDED = 100
_MAX_PATHS_LOGGED = 50
_MAX_WAITING_LOGGED = 5
_NOTHING_REPORTED: frozenset[int] = frozenset()
_REPORT_SECONDS = 30 * 60
"""Half of the time for which an API server keeps an Event by default."""
_DROPPED = "the wait is over: no child waits for another any more"
_RESUMED = "the wait is over: the hook no longer answers skipChildren"


class Subject(msgspec.Struct, frozen=True):
    """The parent that a report is about, and the controller that makes it."""

    controller: str
    ref: ParentRef
    parent: CachedObject


def describe_write(write: Write, *, diff: bool, max_paths: int | None = None) -> Object:
    """Describe a write in the form that the log, `dev` and `plan` share."""
    described = {
        "action": write.action,
        "object": write.target,
        "reason": write.reason,
        "paths": [paths.format_path(path) for path in write.paths[:max_paths]],
    }
    return described | {"diff": diffs.unified(write, redaction.scrubber())} if diff else described


def log_write(controller: str, parent: str, write: Write, target: str) -> None:
    """Log a write that has been made to `target`."""
    described = describe_write(write, diff=logs.wants(logs.DIFFS), max_paths=_MAX_PATHS_LOGGED)
    described["object"] = target
    log.info("write", controller=controller, parent=parent, **described)


def describe_wait(wait: Wait) -> Object:
    """Describe a postponed write in the form that the log, `dev` and `plan` share."""
    return {"action": wait.action, "object": wait.child, "reason": f"it waits for {wait.obstacle}"}


def record_writes(events: Recorder, ref: ParentRef, parent: CachedObject, written: Iterable[Write]) -> None:
    """Record Events for a sync's adoptions, updates, patches and deletions, grouped by reason."""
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
    for (reason, why), object_names in targets.items():
        events.record_writes(ref.resource, parent, reason, sorted(object_names), why)
    for why, object_names in islice(updated.items(), _MAX_UPDATES_RECORDED):
        events.record_updates(ref.resource, parent, "Updated", sorted(object_names), why)


class Reporter:
    """Reports the outcomes of one parent's syncs, and remembers enough not to repeat itself."""

    __slots__ = ("_ending", "_hook_events", "_logged_waits", "_problems", "_problems_until")

    def __init__(self) -> None:
        self._problems = _NOTHING_REPORTED
        """Hashes of the problems that already have an Event."""
        self._problems_until = 0.0
        self._logged_waits = 0
        """A hash of the waits that were last logged; 0 if there were none."""
        self._ending: str | None = None
        """The message with which to report the end of the present wait, if no object will show it."""
        self._hook_events = 0
        """A hash of the hook's last list of Events."""

    def report(self, events: Recorder, subject: Subject, outcome: Outcome, now: float) -> None:
        """Record a sync's problems, its waits and the hook's own Events."""
        if not self._problems or now >= self._problems_until:
            # Forget the reported problems periodically, so that one which persists or returns gets another
            # Event before the server expires the first.
            self._problems = _NOTHING_REPORTED
            self._problems_until = now + _REPORT_SECONDS
        if outcome.plan.problems or outcome.plan.held or outcome.abort:
            self._report_problems(events, subject, _problems_of(outcome))
        self._report_waits(events, subject, outcome)
        if outcome.plan.events is not None:
            self._report_hook_events(events, subject, outcome.plan.events)

    def _report_problems(self, events: Recorder, subject: Subject, problems: Sequence[Problem]) -> None:
        """Record one Event for all SyncErrors, and one for each other problem.

        A problem that does not fail the sync is not reported again while it is remembered.
        """

        def record(reason: Reason, message: str, about: Sequence[Problem]) -> bool:
            objects = tuple(name for problem in about for name in problem.objects)
            rights = tuple(dict.fromkeys(problem.right for problem in about if problem.right))
            details = Details(subject.controller, origin_of(about), objects, rights[:MAX_NAMED])
            return events.record(
                subject.ref.resource, subject.parent, reason, message, warning=True, details=details
            )

        if errors := [problem for problem in problems if problem.reason is Reason.SYNC_ERROR]:
            record(Reason.SYNC_ERROR, f"Sync error: {joined(errors)}", errors)
        others = [
            problem
            for problem in problems
            if problem.reason is not Reason.SYNC_ERROR and hash(problem) not in self._problems
        ]
        for problem in others[:_MAX_PROBLEMS_RECORDED]:
            if record(problem.reason, problem.message, [problem]) and not problem.failing:
                detail = publishable(problem.message)
                log.warning(
                    problem.reason.value,
                    controller=subject.controller,
                    parent=str(subject.ref),
                    detail=detail,
                )
                earlier = self._problems if len(self._problems) < _MAX_REMEMBERED else _NOTHING_REPORTED
                self._problems = earlier | {hash(problem)}

    def _report_waits(self, events: Recorder, subject: Subject, outcome: Outcome) -> None:
        """Record and log what the parent waits for. Nothing else shows a child that is yet to be created."""
        waits = most_telling_first(outcome.plan.waits) if outcome.plan.waits else []
        skips = Pending.SKIPPED in outcome.plan.pending
        unfinished = Pending.YIELDED in outcome.plan.pending
        message = SKIPPED if skips else summary(waits) if waits else UNFINISHED if unfinished else None
        if message:
            creates = any(wait.action == "create" for wait in waits)
            self._ending = _RESUMED if skips else _DROPPED if creates else None
        elif self._ending and outcome.plan.events is not None and not outcome.plan.conflict:
            # The end of these waits gets an Event too, unless a child that has been created shows it.
            is_evident = self._ending is _DROPPED and any(
                write.action == "create" for write in outcome.written
            )
            message = None if is_evident else self._ending
            self._ending = None
        if message:
            details = Details(
                subject.controller, waits=tuple(waits), skip_children=skips, unfinished=unfinished
            )
            events.record_waiting(
                subject.ref.resource, subject.parent, f"{subject.controller}: {message}", details
            )
        digest = hash(tuple(waits)) if waits else 0
        if digest != self._logged_waits and not outcome.abort:
            self._logged_waits = digest
            for wait in [wait for wait in waits if wait.is_next][:_MAX_WAITING_LOGGED]:
                log.info(
                    "waiting", controller=subject.controller, parent=str(subject.ref), **describe_wait(wait)
                )

    def _report_hook_events(self, events: Recorder, subject: Subject, returned: Sequence[HookEvent]) -> None:
        digest = hash(tuple(returned))
        if digest == self._hook_events:
            return
        self._hook_events = digest
        for event in returned:
            is_warning = event.type == "Warning"
            events.record(
                subject.ref.resource, subject.parent, event.reason, event.message, warning=is_warning
            )


def _problems_of(outcome: Outcome) -> list[Problem]:
    problems = list(outcome.plan.problems)
    if outcome.abort and not outcome.abort.throttled:
        problems.insert(0, outcome.abort.problem)
    if outcome.plan.held:
        remedy = f"fix the hook, or give the controller's annotation {names.APPROVE_DELETIONS} a new value"
        message = f"{outcome.why_held}; to end the hold, {remedy}"
        held = tuple(map(str, outcome.plan.held))
        problems.append(Problem(Reason.DELETIONS_HELD, message, failing=False, objects=held))
    return list(dict.fromkeys(problems))
