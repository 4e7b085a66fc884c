"""A sync's writes to its parent: metadata and status."""

from metacontroller.kube.cluster import Attempt
from metacontroller.model import jsontext
from metacontroller.model.errors import ApiError, Stale
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import Entry
from metacontroller.plan import parent as parents
from metacontroller.plan.parent import MetadataEdit, Synced
from metacontroller.plan.writes import Probe
from metacontroller.reconcile.turn import Turn


async def edit_parent(turn: Turn, edit: MetadataEdit) -> None:
    async def attempt(entry: Entry) -> Entry:
        write = parents.edit_metadata(turn.ref.resource, entry, edit)
        if write is None:
            return entry
        written = await turn.writer.write(write)
        turn.gone = written.gone
        return written.entry

    await _edit(turn, "update", attempt)


async def write_status(
    turn: Turn, returned: Object | None, updated: Object | None, synced: Synced | None
) -> None:
    resource = turn.ref.resource
    owned = turn.binding.kind.owns_status(resource)
    if turn.gone or not (owned or returned is not None or updated or synced):
        return

    async def attempt(entry: Entry) -> Entry:
        live = entry.decode()
        stored = parents.status_of(live)
        status = parents.compose_status(
            stored, returned, turn.seen.generation if owned else None, updated, synced
        )
        reason = "the hook returned it" if returned is not None else "to say how the sync went"
        write = parents.write_status(resource, entry, live, status, reason)
        sent, known = jsontext.digest(status), turn.state.status
        if write is None or known == (sent, jsontext.digest(stored)):
            turn.state.status = sent, jsontext.digest(stored)
            return entry
        if not owned and entry is not turn.seen and stored != parents.status_of(turn.seen.decode()):
            # Others write this status too, and the hook has not seen their latest.
            raise Stale(f"the status of {turn.ref} changed during the sync")
        if known is None and not turn.report.writes:
            # After a restart, the difference may be no more than what the server prunes.
            trial = await turn.writer.dry_run(Probe(write.verb, resource, entry.key, write.body))
            if jsontext.same(parents.status_of(trial.decode()), stored):
                turn.state.status = sent, jsontext.digest(stored)
                return entry
        entry = (await turn.writer.write(write)).entry
        turn.state.status = sent, jsontext.digest(parents.status_of(entry.decode()))
        return entry

    await _edit(turn, "write the status of", attempt)


async def _edit(turn: Turn, step: str, attempt: Attempt) -> None:
    parent, cached = turn.family.parent, turn.binding.cached(turn.ref)
    if cached and cached.body and cached.uid == parent.uid and cached.version != parent.version:
        parent = cached
    try:
        turn.family.parent = await turn.binding.cluster.edit(turn.ref.resource, parent, attempt)
    except ApiError as error:
        raise error.during(f"{step} {turn.ref}") from error
