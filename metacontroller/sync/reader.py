"""Makes one sync's reads and dry runs, and so answers the questions of its plans. It never writes."""

from collections.abc import Mapping
from typing import Any, TypeVar

from metacontroller.kube.informer import Informer
from metacontroller.kube.write_client import WriteClient
from metacontroller.model.errors import ApiError, Conflict
from metacontroller.model.objects import NAMESPACES, CachedObject, Key, Resource
from metacontroller.model.reports import Reason
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import (
    Answer,
    CheckView,
    DryRun,
    FindCached,
    FindResource,
    FindResourceOf,
    FindSchema,
    ListObjects,
    NeedsServer,
    Question,
    ReadBody,
    ReadObject,
)
from metacontroller.plan.related import Query
from metacontroller.runtime import redaction
from metacontroller.runtime.tasks import TimeSlicer
from metacontroller.sync.context import SyncContext
from metacontroller.sync.decisions import DecisionRunner

T = TypeVar("T")


class Reader:
    """Reads on behalf of one parent, and has it synced again when an object that it asked about changes."""

    def __init__(self, context: SyncContext, ref: ParentRef, children: WriteClient) -> None:
        """`children` is the client that writes the parent's children, and so makes their dry runs too."""
        self.ref = ref
        self._children = children
        self.warnings: list[Problem] = []
        """What was odd about the things that were read."""
        self.slicer = TimeSlicer(context.clock)
        self.informers: set[Informer] = set()
        """Those that the snapshot was read from, beside the ones that the controller requires."""
        self._began = context.clock.now()
        self._context = context
        self._writer_id = context.caches.writer_id(ref)
        self._asked_about: set[Query] = set()

    def warn_of_reply(self, message: str) -> None:
        """Note something in a hook's reply that deserves an Event, but does not fail the sync."""
        self.warnings.append(Problem(Reason.REPLY_WARNING, message, failing=False))

    async def answer(self, decision: NeedsServer[T]) -> T:
        """Run a decision to its end, answering its questions."""
        runner = DecisionRunner(self._answer, self.slicer, self._context.cluster.fan_out)
        return await runner.run(decision)

    async def body_of(self, resource: Resource, known: CachedObject) -> CachedObject:
        """The whole of an object that the cache has no reason to hold, or has in another API version."""
        found = await self._context.cluster.api.read(resource, known.key)
        if found is None or found.version != known.version:
            self._context.cluster.client.invalidate(resource, known.key, self._writer_id)
            raise Conflict(f"{resource.describe(known.key)} changed")
        redaction.learn_objects(resource, [found])
        return found

    async def with_bodies(self, resource: Resource, objects: list[CachedObject]) -> list[CachedObject]:
        """The same objects, with `body_of` each that lacks one."""
        whole = list(objects)

        async def read(position: int) -> bool:
            whole[position] = await self.body_of(resource, objects[position])
            return True

        if lacking := [position for position, obj in enumerate(objects) if not obj.body]:
            await self._context.cluster.fan_out.each(lacking, read)
        return whole

    def namespace_labels(self, name: str) -> Mapping[str, str] | None:
        """The labels of a namespace; None if there is no such namespace."""
        self._depend_on(NAMESPACES, ("", name))
        return self._context.caches.namespace_labels(name)

    def drop_old_dependencies(self) -> None:
        """Forget what only earlier syncs asked about. For use once this one has been planned in full."""
        self._context.caches.dependencies.asked_about.replace(self.ref, self._asked_about)

    async def _answer(self, question: Question) -> Any:
        cluster = self._context.cluster
        match question:
            case FindCached(resource, key):
                found = self._context.caches.child(resource, key)
                if found:
                    self._depend_on(resource, key)
                return found
            case DryRun():
                return await self._dry_run(question)
            case ReadBody(resource, known):
                return await self.body_of(resource, known)
            case ReadObject(resource, key):
                found = await cluster.api.read(resource, key)
                redaction.learn_objects(resource, filter(None, [found]))
                return found
            case ListObjects(resource, namespace, labels):
                objects = await cluster.api.list(resource, namespace, labelSelector=str(labels))
                redaction.learn_objects(resource, objects)
                return objects
            case FindResource(api_version, kind):
                return await cluster.discovery.find(api_version, "kind", kind)
            case FindResourceOf(kind):
                return await cluster.discovery.find_in_any_version(kind.api_version, kind.resource)
            case FindSchema(resource):
                return await cluster.schemas.find(resource)
            case CheckView():
                return await self._check_view()

    async def _check_view(self) -> Problem | None:
        # An informer for one name follows a hook's credential, which is no part of the snapshot.
        informers = [
            *(each for each in self._context.caches.watches.required if not each.name),
            *self.informers,
        ]
        for informer in informers:
            if informer.failure:
                message = (
                    f"nothing is deleted while the watch of {informer.cache.resource} is down, since the hook"
                    f" may have been shown an outdated view: {informer.failure}"
                )
                return Problem(Reason.SYNC_ERROR, message)
        for informer in informers:
            if not await informer.was_current_since(self._began):
                raise Conflict(f"the watch of {informer.cache.resource} was interrupted")
        return None

    async def _dry_run(self, question: DryRun) -> Answer:
        verb, resource, key, body, _ = question
        try:
            written = await self._children.write(question.as_write(), writer=self._writer_id, dry_run=True)
        except ApiError as error:
            is_about_existing = verb != "create" and "uid" in body.get("metadata", ())
            # An apply's 409 has causes if it is about another manager's fields, and not about the version.
            if is_about_existing and error.code in (404, 409) and not error.causes:
                raise Conflict(f"{resource.describe(key)}: {error}") from error
            return error
        return written.obj.decode()

    def _depend_on(self, resource: Resource, key: Key) -> None:
        # At once, or a change during the rest of the sync would be missed.
        query = Query(resource, key[0], (key[1],))
        self._asked_about.add(query)
        self._context.caches.dependencies.asked_about.add(self.ref, query)
