"""One write to the API server, with its reason, which the log, the Events and the preview all show."""

import re
from enum import Enum, auto
from typing import Literal, NamedTuple

import msgspec

from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Key, Resource
from metacontroller.plan.core.desired import Desired, Identity
from metacontroller.plan.fields.paths import Path

Verb = Literal["create", "update", "status", "apply", "patch", "delete"]
Action = Literal["create", "update", "status", "adopt", "release", "delete", "recreate", "patch"]
_MAX_PREFIX_LENGTH = 58
"""The server truncates a generateName to this length, and appends five characters."""


class Purpose(Enum):
    """Whom a write serves, which decides as whom it is made if the controller impersonates."""

    REPLY = auto()
    """A child or a patch, which is written as the parent's account."""
    BOOKKEEPING = auto()
    """The parent itself, or a ControllerRevision of ours, which is written as the daemon."""
    CLEANUP = auto()
    """The removal of what a deleted parent leaves behind. The account's bindings may have gone first."""


class ApplyOptions(NamedTuple):
    """The field manager for a patch or a decorator's status. Children use the daemon's, with force."""

    field_manager: str
    force: bool
    subresource: str = ""


class Write(msgspec.Struct, frozen=True):
    """A request that changes one object, and the conditions under which it may be sent."""

    action: Action
    """What the write means to the user."""
    verb: Verb
    """Which kind of request is sent."""
    resource: Resource
    key: Key
    body: Object
    reason: str
    before: CachedObject | None = None
    paths: tuple[Path, ...] = ()
    """The fields that the write changes."""
    after: Object | None = None
    """The object that we expect to be stored in the end, if that is not `body`."""
    fulfils: Desired | None = None
    """The returned child that matches the hook's reply once this write succeeds."""
    needs_live_parent: bool = False
    """Whether to confirm first that the parent exists, or the garbage collector might delete the object."""
    needs_finalizer: str | None = None
    """A finalizer that the parent must have, or the write is not sent."""
    follows: Identity | None = None
    """An object that an earlier step of this sync must have written or removed, or the write is not sent."""
    partial: bool = False
    """Whether only the differences from `before` may be stored, as the object or its status is not ours."""
    apply_options: ApplyOptions | None = None
    purpose: Purpose = Purpose.REPLY

    @property
    def namespace(self) -> str:
        """The object's namespace. It is empty at cluster scope."""
        return self.key[0]

    @property
    def name(self) -> str:
        """The object's name. It is empty if the server is to generate one."""
        return self.key[1]

    @classmethod
    def create(
        cls,
        resource: Resource,
        key: Key,
        body: Object,
        *,
        reason: str,
        verb: Verb = "create",
        purpose: Purpose = Purpose.REPLY,
    ) -> "Write":
        """A write that creates an object. With the verb "apply", it uses server-side apply."""
        return cls(
            action="create", verb=verb, resource=resource, key=key, body=body, reason=reason, purpose=purpose
        )

    @classmethod
    def change(
        cls,
        resource: Resource,
        before: CachedObject,
        body: Object,
        *,
        reason: str,
        action: Action = "update",
        verb: Verb = "update",
        paths: tuple[Path, ...] = (),
        after: Object | None = None,
        partial: bool = False,
        purpose: Purpose = Purpose.REPLY,
    ) -> "Write":
        """A write to an existing object, which we last saw as `before`."""
        return cls(
            action=action,
            verb=verb,
            resource=resource,
            key=before.key,
            body=body,
            reason=reason,
            before=before,
            paths=paths,
            after=after,
            partial=partial,
            purpose=purpose,
        )

    @property
    def base(self) -> CachedObject | None:
        """The version that a partial write is relative to. None for any other write."""
        return self.before if self.partial else None

    def outcome(self) -> Object | None:
        """The object as we expect it to be afterwards; None after a deletion."""
        return self.after or (None if self.verb == "delete" else self.body)

    def without_generated_name(self, text: str) -> str:
        """Mask the generated name in the server's message about this write, so that retries read the same."""
        if self.name:
            return text
        prefix = self.body["metadata"]["generateName"][:_MAX_PREFIX_LENGTH]
        generated = rf"(?<![-\w.]){re.escape(prefix)}[b-z2-9]{{5}}(?![-\w])"
        return re.sub(generated, lambda _: f"{prefix}*", text)

    @property
    def target(self) -> str:
        """The object, as messages name it."""
        namespace, name = self.key
        return self.resource.describe((namespace, name or f"{self.body['metadata']['generateName']}*"))
