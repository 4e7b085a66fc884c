"""Keeps the Synced condition on the parents of a controller that asks for it."""

from contextlib import suppress

from metacontroller.model import names
from metacontroller.model.errors import Error, HookFailed
from metacontroller.plan.parent import Synced
from metacontroller.reconcile.parent import write_status
from metacontroller.reconcile.report import Report
from metacontroller.reconcile.turn import Turn
from metacontroller.runtime.clock import Clock


def outcome(turn: Turn) -> Synced | None:
    """After the children have been written."""
    report = turn.report
    if not turn.binding.kind.synced_condition:
        return None
    if failures := report.failures:
        reason = (
            "ChildConflict" if all(each.reason == "ChildConflict" for each in failures) else "ApplyFailed"
        )
        return _synced(report, reason, "; ".join(each.message for each in failures))
    if report.held:
        return _synced(report, "DeletionsHeld", f"deletionLimit holds {', '.join(map(str, report.held))}")
    if report.stale or report.waiting or report.unfinished:
        return Synced("", "", Clock().timestamp())
    return Synced("Synced", "every write succeeded", Clock().timestamp())


async def say_paused(turn: Turn) -> None:
    if turn.binding.kind.synced_condition:
        await _say(turn, "Paused", f"the parent is annotated {names.PAUSED}")


async def say_failed(turn: Turn, error: Error) -> None:
    if not turn.binding.kind.synced_condition:
        return
    before = turn.binding.cached(turn.ref)
    # The error that matters is reported either way.
    with suppress(Error):
        await _say(turn, "HookFailed" if isinstance(error, HookFailed) else "ApplyFailed", str(error))
        after = turn.binding.cached(turn.ref)
        if before and after and before.version == turn.seen.version:
            edited = after.generation != before.generation and turn.ref.resource.has_status
            turn.report.only_own_change = after.version == turn.owner.parent.version and not edited


async def _say(turn: Turn, reason: str, message: str) -> None:
    await write_status(turn, None, None, _synced(turn.report, reason, message)._replace(alone=True))


def _synced(report: Report, reason: str, message: str) -> Synced:
    return Synced(reason, report.message(message), Clock().timestamp())
