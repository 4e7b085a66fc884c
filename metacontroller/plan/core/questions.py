"""What a decision may need to know in the middle of planning.

Such a decision is a generator: it yields a question, and is sent the answer or thrown the error. So it stays
pure, and a test can answer from a table. In the daemon, `sync/decisions.py` runs it and `sync/reader.py`
answers. No question writes. Ask one with `yield from question.ask()`, which gives the answer its type.
"""

from collections.abc import Generator, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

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
    """What would the server make of this write? Raises Conflict if the object has changed."""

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
    """The whole of a cached object, read afresh in this API version. Raises Conflict if it has changed."""

    resource: Resource
    known: CachedObject

    def ask(self) -> "NeedsServer[CachedObject]":
        """Yield the question, and return its answer."""
        answer: CachedObject = yield self
        return answer


class ReadObject(NamedTuple):
    """The object with this key, straight from the server, or None."""

    resource: Resource
    key: Key

    def ask(self) -> "NeedsServer[CachedObject | None]":
        """Yield the question, and return its answer."""
        answer: CachedObject | None = yield self
        return answer


class FindCached(NamedTuple):
    """The object of a child kind with this key, or None. The parent is synced again when it changes."""

    resource: Resource
    key: Key

    def ask(self) -> "NeedsServer[CachedObject | None]":
        """Yield the question, and return its answer."""
        answer: CachedObject | None = yield self
        return answer


class ListObjects(NamedTuple):
    """The objects with these labels, straight from the server."""

    resource: Resource
    namespace: str
    labels: Selector

    def ask(self) -> "NeedsServer[list[CachedObject]]":
        """Yield the question, and return its answer."""
        answer: list[CachedObject] = yield self
        return answer


class FindResource(NamedTuple):
    """The resource that serves this kind, or None."""

    api_version: str
    kind: str

    def ask(self) -> "NeedsServer[Resource | None]":
        """Yield the question, and return its answer."""
        answer: Resource | None = yield self
        return answer


class FindResourceOf(NamedTuple):
    """The resource of this kind of child, in another API version if its own is gone, or None."""

    kind: ChildKind

    def ask(self) -> "NeedsServer[Resource | None]":
        """Yield the question, and return its answer."""
        answer: Resource | None = yield self
        return answer


class FindSchema(NamedTuple):
    """The Schema of this resource's objects. It says nothing if the server publishes none."""

    resource: Resource

    def ask(self) -> "NeedsServer[Schema]":
        """Yield the question, and return its answer."""
        answer: Schema = yield self
        return answer


class CheckView(NamedTuple):
    """The Problem if a watch is down that the snapshot rests on, so that nothing may be deleted; else None.

    Raises Conflict if such a watch has been down since the snapshot was taken, and is back.
    """

    def ask(self) -> "NeedsServer[Problem | None]":
        """Yield the question, and return its answer."""
        answer: Problem | None = yield self
        return answer


CHECK_VIEW = CheckView()


class Checkpoint(NamedTuple):
    """No question, but a place in a loop over children where health checks and the Lease may get a turn."""


CHECKPOINT = Checkpoint()


class Independent(NamedTuple):
    """The results of these decisions, in order. They need nothing of each other, so may ask at once."""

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
"""The questions that always take a request to the server."""
T = TypeVar("T")
NeedsServer = Generator[Question, Any, T]
"""A decision that may ask questions before it returns a T."""
_LOOKUPS_IN_A_STEP = 500


def in_steps(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """The items in runs, each due a checkpoint. For work on an item that costs less than a checkpoint."""
    return (items[start : start + _LOOKUPS_IN_A_STEP] for start in range(0, len(items), _LOOKUPS_IN_A_STEP))
