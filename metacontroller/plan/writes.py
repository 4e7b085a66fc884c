"""What a plan is made of. Each value carries its reason, for the log, the Events and the preview alike."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Literal, TypeVar

from metacontroller.model.errors import ApiError, Error
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Key, Resource
from metacontroller.plan.paths import Path

Verb = Literal["create", "update", "status", "apply", "patch", "delete"]
Action = Literal["create", "update", "status", "adopt", "release", "delete", "recreate"]


@dataclass(frozen=True, slots=True)
class Write:
    action: Action
    """What it means."""
    verb: Verb
    """How it is sent."""
    resource: Resource
    key: Key
    body: Object
    reason: str
    before: CachedObject | None = None
    paths: tuple[Path, ...] = ()
    after: Object | None = None
    """What we expect to be stored in the end, where `body` is not that."""

    def outcome(self) -> Object | None:
        return self.after or (None if self.verb == "delete" else self.body)

    @property
    def target(self) -> str:
        name = self.key[1] or f"{self.body['metadata']['generateName']}*"
        return self.resource.describe((self.key[0], name))


@dataclass(frozen=True, slots=True)
class DryRun:
    """A dry run, for a question that only the server can answer."""

    verb: Verb
    resource: Resource
    key: Key
    body: Object


@dataclass(frozen=True, slots=True)
class Problem:
    """Something to tell the parent's owner in a Warning Event."""

    reason: str
    message: str
    failing: bool = True
    """Whether the sync has failed. Other problems are said once."""
    denied: bool = False
    """Whether a right is missing."""

    @classmethod
    def of(cls, error: Error) -> "Problem":
        return cls("SyncError", str(error), denied=error.denied)

    @classmethod
    def refusal(cls, step: str, error: ApiError) -> "Problem":
        return cls.of(error.during(step))


T = TypeVar("T")
Answer = Object | ApiError
NeedsServer = Generator[DryRun, Answer, T]
"""A decision that may need the server's word: it yields probes, is sent their answers, and returns."""
