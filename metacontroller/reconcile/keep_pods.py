"""Runs the steps of RecreateKeepPods. Pods are listed when needed, not watched."""

from metacontroller.model.errors import SyncError
from metacontroller.model.objects import PODS, CachedObject
from metacontroller.model.schema import validate
from metacontroller.model.selectors import LabelSelector, Selector
from metacontroller.plan.apply.desired import Desired
from metacontroller.plan.ownership.deletion import Deletion
from metacontroller.plan.rollout import keep_pods
from metacontroller.plan.writes import DryRun, Write
from metacontroller.reconcile.turn import Turn


async def note_pods(turn: Turn, removal: Deletion, deletion: Write) -> None:
    """Step 1, which is also where a missing right on Pods shows, before anything is deleted."""
    assert removal.replacement
    # Relabelled Pods may leave the old set, so be sure first that it can go. Its version is checked later.
    trial = {**deletion.body, "preconditions": {"uid": removal.obj.uid}}
    await turn.writer.dry_run(DryRun("delete", deletion.resource, deletion.key, trial))
    # A Pod whose label got a new value has left the old selector, if we have been here before.
    selectors = _selector_of(removal.obj), Selector.of(keep_pods.template_labels(removal.replacement.body))
    pods = {
        pod.uid: pod for selector in selectors for pod in await _pods(turn, removal.obj.namespace, selector)
    }
    for write in keep_pods.note_pods(turn.owner, removal, list(pods.values())):
        await turn.writer.write_or_stale(write)


async def holding_creation(turn: Turn, creation: Write, desired: Desired) -> Write | None:
    """Step 3, if there are Pods waiting for this set."""
    pods = await _pods(turn, desired.key[0], Selector.of(keep_pods.template_labels(desired.body)))
    notes = [note for pod in pods if (note := keep_pods.note_on(turn.owner, desired.key[1], pod))]
    return keep_pods.create_holding(creation, desired, notes) if notes else None


async def finish(turn: Turn, desired: Desired, new_set: CachedObject) -> list[Write]:
    """The next writes of steps 3 and 4."""
    writes = keep_pods.hand_over(
        turn.owner, new_set, await _pods(turn, new_set.namespace, _selector_of(new_set))
    )
    turn.report.waiting = True
    return [keep_pods.restore_strategy(desired, new_set)] if writes == [] else writes or []


def _selector_of(stateful_set: CachedObject) -> Selector:
    return validate(LabelSelector, stateful_set.decode()["spec"]["selector"], SyncError).compiled()


async def _pods(turn: Turn, namespace: str, selector: Selector) -> list[CachedObject]:
    return await turn.binding.cluster.api.list(PODS, namespace, labelSelector=str(selector))
