"""The questions through which a planner gets information that is not in its snapshot.

Planning does no I/O, but some decisions depend on the API server: would it accept this update, and what would
it store? Which requests are needed depends on the earlier answers, so they cannot all be made in advance.

Such a decision is written as a generator, of the type `NeedsServer[T]`. It yields a question, which is a
plain value, and is resumed with the answer. If the lookup fails, the error is raised at the `yield`. Ask with
`answer = yield from question.ask()`, which gives the answer its type, and call another decision with
`yield from`.

In the daemon, `sync/decisions.py` runs the generator and `sync/reader.py` finds the answers. A test can
answer from a table instead. No question changes anything in the cluster.

Two of the values that can be yielded only affect scheduling. `Independent` hands over several decisions, so
that their requests can overlap. `Checkpoint` lets other tasks run during a long loop.

To add a question, define it here, add it to `Question`, and answer it in `sync/reader.py`. If it always needs
a request, add it to `REQUESTS` too.
"""

from collections.abc import Generator, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec

from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Key, Resource
from metacontroller.model.selectors import Selector
from metacontroller.plan.core.inventory import ChildKind
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.writes import Action, ApplyOptions, Verb, Write
from metacontroller.plan.fields.schema import Schema

Answer = Object | ApiError
"""The answer to a DryRun: what the server would store, or its refusal."""


class DryRun(NamedTuple):
    """Asks what the server would store for this write.

    Raises Conflict if the object has changed, and ApiError if its managedFields need a repair first.
    """

    verb: Verb
    resource: Resource
    key: Key
    body: Object
    apply_options: ApplyOptions | None = None

    def as_write(self) -> Write:
        """The request to send with dryRun."""
        action: Action = "create" if self.verb == "create" else "update"
        return Write(
            action=action,
            verb=self.verb,
            resource=self.resource,
            key=self.key,
            body=self.body,
            reason="a dry run",
            apply_options=self.apply_options,
        )

    def ask(self) -> "NeedsServer[Answer]":
        """Yield the question, and return its answer."""
        answer: Answer = yield self
        return answer


class ReadBody(NamedTuple):
    """Asks the server for a cached object's full body in this API version. Raises Conflict if it changed."""

    resource: Resource
    known: CachedObject

    def ask(self) -> "NeedsServer[CachedObject]":
        """Yield the question, and return its answer."""
        answer: CachedObject = yield self
        return answer


class ReadObject(NamedTuple):
    """Asks the server, not the cache, for the object with this key. The answer is None if it is absent."""

    resource: Resource
    key: Key

    def ask(self) -> "NeedsServer[CachedObject | None]":
        """Yield the question, and return its answer."""
        answer: CachedObject | None = yield self
        return answer


class FindCached(msgspec.Struct, frozen=True):
    """Asks the cache for the object of a child kind with this key. The answer is None if it is absent.

    The parent is synced again when that object changes.
    """

    resource: Resource
    key: Key

    def ask(self) -> "NeedsServer[CachedObject | None]":
        """Yield the question, and return its answer."""
        answer: CachedObject | None = yield self
        return answer


class ListObjects(NamedTuple):
    """Asks the server, and not the cache, for the objects with these labels."""

    resource: Resource
    namespace: str
    labels: Selector

    def ask(self) -> "NeedsServer[list[CachedObject]]":
        """Yield the question, and return its answer."""
        answer: list[CachedObject] = yield self
        return answer


class FindResource(NamedTuple):
    """Asks for the resource that serves this kind. The answer is None if there is none."""

    api_version: str
    kind: str

    def ask(self) -> "NeedsServer[Resource | None]":
        """Yield the question, and return its answer."""
        answer: Resource | None = yield self
        return answer


class FindResourceOf(NamedTuple):
    """Asks for the resource of a child kind, in another API version if its own is gone. May answer None."""

    kind: ChildKind

    def ask(self) -> "NeedsServer[Resource | None]":
        """Yield the question, and return its answer."""
        answer: Resource | None = yield self
        return answer


class FindSchema(NamedTuple):
    """Asks for the Schema of this resource's objects. It is empty if the server publishes none."""

    resource: Resource

    def ask(self) -> "NeedsServer[Schema]":
        """Yield the question, and return its answer."""
        answer: Schema = yield self
        return answer


class CheckView(NamedTuple):
    """Asks whether the snapshot is current enough to delete anything.

    The answer is a Problem if a watch that the snapshot depends on is down, and None otherwise. Raises
    Conflict if such a watch was down at some time since the snapshot was taken, and has recovered.
    """

    def ask(self) -> "NeedsServer[Problem | None]":
        """Yield the question, and return its answer."""
        answer: Problem | None = yield self
        return answer


CHECK_VIEW = CheckView()


class Checkpoint(NamedTuple):
    """Marks a point in a long loop at which other tasks, such as health checks and Lease renewal, may run."""


CHECKPOINT = Checkpoint()


class Independent(msgspec.Struct, frozen=True):
    """Asks for the results of these decisions, in order. They are independent, so may run concurrently."""

    decisions: Iterator["NeedsServer[Any]"]


Question = (
    DryRun
    | ReadBody
    | ReadObject
    | FindCached
    | ListObjects
    | FindResource
    | FindResourceOf
    | FindSchema
    | CheckView
    | Independent
    | Checkpoint
)
REQUESTS = (DryRun, ReadBody, ReadObject, ListObjects)
"""The questions that always need a request to the server."""
T = TypeVar("T")
NeedsServer = Generator[Question, Any, T]
"""A decision that may ask questions before it returns a T."""
_BATCH_SIZE = 500


def in_steps(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Split items into batches, so that a loop over cheap items needs only one checkpoint for each batch."""
    return (items[start : start + _BATCH_SIZE] for start in range(0, len(items), _BATCH_SIZE))
