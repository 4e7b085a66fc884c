"""The daemon's own sync with every write held back, as `metacontroller plan` shows it."""

from metacontroller.kube.events import publishable
from metacontroller.model.jsontext import Object
from metacontroller.plan.outcome import Outcome
from metacontroller.plan.spec import ParentRef
from metacontroller.runtime import redaction
from metacontroller.sync import record
from metacontroller.sync.environment import Environment
from metacontroller.sync.memo import Memo
from metacontroller.sync.sync import sync
from metacontroller.sync.writer import DryRunWriter


async def preview(env: Environment, ref: ParentRef) -> Object:
    """What a sync of this parent would do, in the form of `describe`."""
    with redaction.scope():
        outcome = await _pretend(env, ref)
        adoptions = [result for result in outcome.results if result.write and result.write.action == "adopt"]
        if adoptions and not outcome.abort:
            # What becomes of an adopted object is decided by the next sync, and it may be a recreation.
            outcome = await _pretend(env, ref)
            outcome = outcome._replace(results=(*adoptions, *outcome.results))
        return describe(outcome)


def describe(outcome: Outcome) -> Object:
    """An outcome as `plan -o json` prints it."""
    errors = [each.message for each in outcome.failures]
    if outcome.conflict:
        errors.append(f"{outcome.conflict}; run the preview again")
    warnings = [each.message for each in dict.fromkeys(outcome.problems) if not each.failing]
    if outcome.followup.skipped:
        warnings.append("the hook answered skipChildren, so no child would be written")
    writes = [record.describe_write(write, diff=True) for write in outcome.written]
    return {
        "writes": redaction.redact_fields(writes),
        "waiting": redaction.redact_fields(
            [record.describe_waiting(each) for each in outcome.followup.waiting]
        ),
        "paused": outcome.followup.paused,
        "held": [str(deletion) for deletion in outcome.held],
        "errors": [publishable(message) for message in errors],
        "warnings": [publishable(message) for message in warnings],
    }


async def _pretend(env: Environment, ref: ParentRef) -> Outcome:
    parent = await env.caches.current_parent(ref)
    if parent is None:
        return Outcome()
    return await sync(env, DryRunWriter(env, ref), parent, Memo(parent.uid), ("plan",))
