"""What the steps of one sync share, and their writes to the parent."""

from collections.abc import Mapping

from metacontroller.kube.cluster import Attempt
from metacontroller.kube.watch import Watch
from metacontroller.model import jsontext
from metacontroller.model.errors import ApiError, Stale
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import NAMESPACES, Entry, Key, Resource
from metacontroller.plan import parent as parents
from metacontroller.plan.family import Claim, Family, tie
from metacontroller.plan.parent import MetadataEdit, Synced
from metacontroller.plan.related import Query
from metacontroller.plan.writes import Probe
from metacontroller.reconcile import lookup
from metacontroller.reconcile.binding import Binding
from metacontroller.reconcile.contract import ParentRef
from metacontroller.reconcile.state import ParentState
from metacontroller.reconcile.writer import Writer


class Turn:
    def __init__(
        self, binding: Binding, ref: ParentRef, parent: Entry, state: ParentState, writer: Writer
    ) -> None:
        self.binding, self.ref, self.state = binding, ref, state
        self.writer, self.report = writer, writer.report
        self.family = Family(
            ref.resource,
            parent,
            Claim(),
            binding.kind.outside_finalizer,
            self._namespace_labels,
            binding.server_side,
            binding.cluster.field_manager,
        )
        self.seen = parent
        """The parent as the hook saw it. `family.parent` follows our writes."""
        self.gone = False
        self.awaited: list[Query] = []
        self._confirmed = False

    async def held(self, watch: Watch) -> list[Entry]:
        """The objects that the parent owns, or that are tied to its name."""
        store, family = watch.store, self.family

        def find() -> list[Entry]:
            return [*store.indexed(lookup.by_owner, family.parent.uid), *store.indexed(tie, family.address)]

        found = find()
        if slim := [entry for entry in found if not entry.body and self.binding.kind.may_own(entry)]:
            await watch.fill(slim)
            return find()
        return found

    def await_change(self, resource: Resource, key: Key) -> None:
        """Sync this parent again as soon as that object changes or goes."""
        self.awaited.append(Query(resource, key[0], (key[1],)))
        self.binding.triggers.awaited.add(self.ref, self.awaited[-1])

    def check_parent(self) -> None:
        """A reply is void if its parent was replaced or deleted during the call."""
        now = self.binding.cached(self.ref)
        if now is None or (now.uid, now.terminating) != (self.seen.uid, self.seen.terminating):
            raise Stale(f"{self.ref} was deleted during the sync")

    def superseded(self) -> bool:
        """Whether the parent has been edited or paused since the hook saw it."""
        now = self.binding.cached(self.ref)
        return now is None or now.generation != self.seen.generation or self.binding.kind.pauses(now)

    async def confirm_parent(self) -> None:
        """Adopting for a parent that the cache only believes alive would hand the object to the collector."""
        if not self._confirmed:
            live = await self.binding.cluster.api.read(*self.ref)
            if live is None or live.uid != self.seen.uid or live.terminating:
                self.binding.cluster.doubt(*self.ref)
                raise Stale(f"{self.ref} is being deleted")
            self._confirmed = True

    async def edit_parent(self, edit: MetadataEdit) -> None:
        async def attempt(entry: Entry) -> Entry:
            write = parents.edit_metadata(self.ref.resource, entry, edit)
            if write is None:
                return entry
            written = await self.writer.write(write)
            self.gone = written.gone
            return written.entry

        await self._edit("update", attempt)

    async def write_status(
        self, returned: Object | None, updated: Object | None, synced: Synced | None
    ) -> None:
        resource = self.ref.resource
        owned = self.binding.kind.owns_status(resource)
        if self.gone or not (owned or returned is not None or updated or synced):
            return

        async def attempt(entry: Entry) -> Entry:
            live = entry.decode()
            stored = parents.status_of(live)
            status = parents.compose_status(
                stored, returned, self.seen.generation if owned else None, updated, synced
            )
            reason = "the hook returned it" if returned is not None else "to say how the sync went"
            write = parents.write_status(resource, entry, live, status, reason)
            sent, known = jsontext.digest(status), self.state.status
            if write is None or known == (sent, jsontext.digest(stored)):
                self.state.status = sent, jsontext.digest(stored)
                return entry
            if not owned and entry is not self.seen and stored != parents.status_of(self.seen.decode()):
                # Others write this status too, and the hook has not seen their latest.
                raise Stale(f"the status of {self.ref} changed during the sync")
            if known is None and not self.report.writes:
                # After a restart, the difference may be no more than what the server prunes.
                trial = await self.writer.dry_run(Probe(write.verb, resource, entry.key, write.body))
                if jsontext.same(parents.status_of(trial.decode()), stored):
                    self.state.status = sent, jsontext.digest(stored)
                    return entry
            entry = (await self.writer.write(write)).entry
            self.state.status = sent, jsontext.digest(parents.status_of(entry.decode()))
            return entry

        await self._edit("write the status of", attempt)

    async def _edit(self, step: str, attempt: Attempt) -> None:
        parent, cached = self.family.parent, self.binding.cached(self.ref)
        if cached and cached.body and cached.uid == parent.uid and cached.version != parent.version:
            parent = cached
        try:
            self.family.parent = await self.binding.cluster.edit(self.ref.resource, parent, attempt)
        except ApiError as error:
            raise error.during(f"{step} {self.ref}") from error

    def _namespace_labels(self, name: str) -> Mapping[str, str] | None:
        if Query(NAMESPACES, "", (name,)) not in self.awaited:
            self.await_change(NAMESPACES, ("", name))
        return self.binding.namespace_labels(name)
