"""A sync's writes to its parent: metadata and status."""

from metacontroller.kube.cluster import Attempt
from metacontroller.model import jsontext
from metacontroller.model.errors import ApiError, Conflict
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject
from metacontroller.plan import parent as parents
from metacontroller.plan.parent import MetadataEdit, Synced
from metacontroller.plan.writes import DryRun
from metacontroller.reconcile.turn import Turn


async def edit_parent(turn: Turn, edit: MetadataEdit) -> None:
    async def attempt(obj: CachedObject) -> CachedObject:
        write = parents.edit_metadata(turn.ref.resource, obj, edit)
        if write is None:
            return obj
        written = await turn.writer.write(write)
        turn.gone = written.gone
        return written.obj

    await _edit(turn, "update", attempt)


async def write_status(
    turn: Turn, returned: Object | None, updated: Object | None, synced: Synced | None
) -> None:
    resource = turn.ref.resource
    owned = turn.binding.kind.owns_status(resource)
    if turn.gone or not (owned or returned is not None or updated or synced):
        return

    async def attempt(obj: CachedObject) -> CachedObject:
        live = obj.decode()
        stored = parents.status_of(live)
        status = parents.compose_status(
            stored, returned, turn.seen.generation if owned else None, updated, synced
        )
        reason = "the hook returned it" if returned is not None else "to say how the sync went"
        write = parents.write_status(resource, obj, live, status, reason)
        sent, known = jsontext.digest(status), turn.state.status
        if write is None or known == (sent, jsontext.digest(stored)):
            turn.state.status = sent, jsontext.digest(stored)
            return obj
        if not owned and obj is not turn.seen and stored != parents.status_of(turn.seen.decode()):
            # Others write this status too, and the hook has not seen their latest.
            raise Conflict(f"the status of {turn.ref} changed during the sync")
        if known is None and not turn.report.writes:
            # After a restart, the difference may be no more than what the server prunes.
            trial = await turn.writer.dry_run(DryRun(write.verb, resource, obj.key, write.body))
            if jsontext.same(parents.status_of(trial.decode()), stored):
                turn.state.status = sent, jsontext.digest(stored)
                return obj
        obj = (await turn.writer.write(write)).obj
        turn.state.status = sent, jsontext.digest(parents.status_of(obj.decode()))
        return obj

    await _edit(turn, "write the status of", attempt)


async def _edit(turn: Turn, step: str, attempt: Attempt) -> None:
    parent, cached = turn.owner.parent, turn.binding.cached(turn.ref)
    if cached and cached.body and cached.uid == parent.uid and cached.version != parent.version:
        parent = cached
    try:
        turn.owner.parent = await turn.binding.cluster.edit(turn.ref.resource, parent, attempt)
    except ApiError as error:
        raise error.during(f"{step} {turn.ref}") from error
