"""The end of children that the garbage collector cannot reach: those outside their parent's namespace."""

import hashlib

from metacontroller.model.errors import ApiError
from metacontroller.model.objects import REVISIONS, CachedObject, Key, dig, with_metadata
from metacontroller.plan.ownership import claims, deletion
from metacontroller.plan.ownership.claims import Ownership
from metacontroller.plan.ownership.deletion import Cause, Deletion
from metacontroller.plan.parent import MetadataEdit
from metacontroller.plan.writes import Write
from metacontroller.reconcile.parent import edit_parent
from metacontroller.reconcile.turn import Turn
from metacontroller.runtime import logs

_NO_WITNESS = (
    "may not keep ControllerRevisions, so if a parent is deleted with --cascade=orphan while we are down,"
    " its outside children are deleted all the same; grant list, create and delete on controllerrevisions"
)


async def prepare(turn: Turn, namespace: str) -> None:
    """Before the parent's first child in this namespace, make sure that we will see the parent go."""
    owner = turn.owner
    if not owner.is_outside(namespace) or owner.outside_finalizer in owner.parent.finalizers:
        return
    # An orphaning deletion leaves no trace on the parent once it is done, but it strips this reference.
    key = _witness_key(turn)
    body = {"apiVersion": REVISIONS.api_version, "kind": REVISIONS.kind, "parentPatch": {}}
    body = owner.linked({**body, "metadata": {"namespace": key[0], "name": key[1]}}, tracked=True)
    body = with_metadata(body, ownerReferences=[owner.reference()])
    try:
        await turn.writer.write(
            Write("create", "create", REVISIONS, key, body, "to notice an orphaning deletion")
        )
    except ApiError as error:
        if error.code != 409:
            _do_without(error)
    await edit_parent(turn, MetadataEdit("it has children elsewhere", add_finalizer=owner.outside_finalizer))


async def wind_up(turn: Turn) -> bool:
    """Deal with the outside children of a terminating parent. True if that is all for this sync."""
    owner, binding = turn.owner, turn.binding
    witness = await _witness(turn)
    orphaning = turn.state.orphaning or "orphan" in owner.parent.finalizers
    orphaning |= witness is not None and not dig(witness.decode(), "metadata", "ownerReferences")
    if not orphaning and binding.kind.finalizer in owner.parent.finalizers:
        return False

    children = [
        Deletion(resource, obj, rule, Cause.UNWANTED, "its parent is being deleted")
        for resource, (rule, informer) in binding.children.items()
        for obj in await turn.held(informer)
        if not rule.retained
        and owner.is_outside(obj.namespace)
        and claims.classify(owner, rule, obj) is Ownership.OURS
    ]
    if orphaning:
        for child in children:
            reason = "its parent was deleted with orphan propagation"
            await turn.writer.write_or_stale(claims.release(owner, child.resource, child.obj, reason))
    elif children:
        for _, write in deletion.decide(owner, children).allowed:
            await turn.writer.write_or_stale(write)
        # Their deletion events bring us back.
        return True
    await edit_parent(
        turn, MetadataEdit("no children are left elsewhere", remove_finalizers=(owner.outside_finalizer,))
    )
    if orphaning and (witness := await _witness(turn)):
        spent = Deletion(REVISIONS, witness, None, Cause.BOOKKEEPING, "it has served its purpose")
        for _, write in deletion.decide(owner, [spent]).allowed:
            await turn.writer.write_or_stale(write)
    return True


def _witness_key(turn: Turn) -> Key:
    parent = turn.owner.parent
    return parent.namespace, "outside-" + hashlib.sha256(
        f"{turn.binding.label}/{parent.uid}".encode()
    ).hexdigest()[:32]


async def _witness(turn: Turn) -> CachedObject | None:
    try:
        return await turn.binding.cluster.api.read(REVISIONS, _witness_key(turn))
    except ApiError as error:
        _do_without(error)
        return None


def _do_without(error: ApiError) -> None:
    if not error.denied and error.code != 404:
        raise error
    logs.once(_NO_WITNESS)
