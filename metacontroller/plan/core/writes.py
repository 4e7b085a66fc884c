"""One write to the API server. It carries its reason, for the log, the Events and the preview alike."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Key, Resource
from metacontroller.plan.core.desired import Desired, Identity
from metacontroller.plan.fields.paths import Path

Verb = Literal["create", "update", "status", "apply", "patch", "delete"]
Action = Literal["create", "update", "status", "adopt", "release", "delete", "recreate", "patch"]
_LONGEST_PREFIX = 58
"""The server cuts a generateName to this, and adds five characters."""


class ApplyOptions(NamedTuple):
    """The field manager of a patch or of a decorator's status. A child has the daemon's, with force."""

    field_manager: str
    force: bool
    subresource: str = ""


@dataclass(frozen=True, slots=True)
class Write:
    """A request that changes one object, and the conditions under which it may be sent."""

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
    """The fields that it changes."""
    after: Object | None = None
    """What we expect to be stored in the end, where `body` is not that."""
    fulfils: Desired | None = None
    """The returned child that is as the hook wants it once this write succeeds."""
    needs_live_parent: bool = False
    """It gives the parent an object, which the garbage collector would delete if the parent were gone."""
    needs_finalizer: str | None = None
    """It is sent only if the parent has this finalizer."""
    follows: Identity | None = None
    """It is sent only if an earlier step of this sync has written that object, or has removed it."""
    partial: bool = False
    """The object, or its status, is not ours: only what differs from `before` may be stored."""
    apply_options: ApplyOptions | None = None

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
        cls, resource: Resource, key: Key, body: Object, *, reason: str, verb: Verb = "create"
    ) -> "Write":
        """The creation of an object. With the verb apply, it is made by server-side apply."""
        return cls(action="create", verb=verb, resource=resource, key=key, body=body, reason=reason)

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
    ) -> "Write":
        """A write to an object that exists, and that we have seen as `before`."""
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
        )

    @property
    def base(self) -> CachedObject | None:
        """The version that a partial write is a change to."""
        return self.before if self.partial else None

    def outcome(self) -> Object | None:
        """The object as we expect it to be afterwards; None after a deletion."""
        return self.after or (None if self.verb == "delete" else self.body)

    def without_generated_name(self, text: str) -> str:
        """The server's words about this write, the same at each try: without the name that it made up."""
        if self.name:
            return text
        prefix = self.body["metadata"]["generateName"][:_LONGEST_PREFIX]
        generated = rf"(?<![-\w.]){re.escape(prefix)}[b-z2-9]{{5}}(?![-\w])"
        return re.sub(generated, lambda _: f"{prefix}*", text)

    @property
    def target(self) -> str:
        """The object, as messages name it."""
        name = self.name or f"{self.body['metadata']['generateName']}*"
        return self.resource.describe((self.namespace, name))
