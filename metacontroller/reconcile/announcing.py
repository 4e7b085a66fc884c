"""The Events that a sync leaves on its parent."""

from collections.abc import Iterator

from metacontroller.kube.events import Recorder
from metacontroller.model import names
from metacontroller.model.objects import REVISIONS, CachedObject, Resource
from metacontroller.plan.writes import Problem
from metacontroller.reconcile.contract import ParentRef
from metacontroller.reconcile.report import Report
from metacontroller.reconcile.state import ParentState
from metacontroller.runtime.logs import log

_REASONS = {"adopt": "Adopted", "recreate": "Recreated", "delete": "Deleted"}
_MOST_REMEMBERED = 256


def writes(events: Recorder, resource: Resource, parent: CachedObject, report: Report) -> None:
    """Every adoption and deletion is named. Those with the same reason share Events."""
    targets: dict[tuple[str, str], list[str]] = {}
    for write in report.writes:
        if write.action in _REASONS and write.resource != REVISIONS:
            targets.setdefault((_REASONS[write.action], write.reason), []).append(write.target)
    for (reason, why), each in targets.items():
        events.record_writes(resource, parent, reason, each, why)


def findings(
    events: Recorder,
    controller: str,
    ref: ParentRef,
    parent: CachedObject,
    state: ParentState,
    report: Report,
) -> None:
    def record(reason: str, message: str, warning: bool = True) -> bool:
        return events.record(ref.resource, parent, reason, report.scrub(message), warning=warning)

    problems = list(dict.fromkeys(report.problems))
    if report.held:
        message = (
            f"the controller's deletionLimit holds the deletion of {', '.join(map(str, report.held))};"
            f" fix the hook, or give the controller's annotation {names.APPROVE_DELETIONS} a new value"
        )
        problems.append(Problem("DeletionsHeld", message, failing=False))
    if errors := [each.message for each in problems if each.reason == "SyncError"]:
        record("SyncError", f"Sync error: {'; '.join(errors)}")
    for problem in problems:
        if problem.reason == "SyncError" or hash(problem) in state.said:
            continue
        if record(problem.reason, problem.message) and not problem.failing:
            log.warning(
                problem.reason,
                controller=controller,
                parent=str(ref),
                detail=report.message(problem.message),
            )
            state.said = frozenset(
                {hash(problem), *(state.said if len(state.said) < _MOST_REMEMBERED else ())}
            )
    if report.hook_events is not None and state.hook_events != (listed := hash(tuple(report.hook_events))):
        state.hook_events = listed
        for event in report.hook_events:
            record(report.scrub(event.reason), event.message, event.type == "Warning")


def _batches(targets: list[str], room: int) -> Iterator[str]:
    batch = targets[0]
    for target in targets[1:]:
        if len(batch) + len(target) + 2 > room:
            yield batch
            batch = target
        else:
            batch += f", {target}"
    yield batch
