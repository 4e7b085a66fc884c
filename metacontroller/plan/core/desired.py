"""A returned child, made into the form that is recorded, compared and written."""

import base64
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from metacontroller.model import jsontext, names
from metacontroller.model.errors import HookFailed
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import Key, Resource, format_key, with_strings
from metacontroller.model.rules import ChildRule
from metacontroller.model.secrets import is_secret
from metacontroller.plan.core.owner import Owner

Identity = tuple[str, Key]
"""A child's kind, whatever its version, and its key."""

_SERVERS_FIELDS = {
    *("selfLink", "uid", "resourceVersion", "generation", "creationTimestamp"),
    *("deletionTimestamp", "deletionGracePeriodSeconds", "managedFields"),
}
_OUR_STRINGS: Mapping[str, set[str]] = {
    "annotations": {
        names.LAST_APPLIED,
        names.PARENT,
        names.KEEPING_PODS,
        names.RELABELLING_PODS,
        names.DEPENDS_ON,
        names.READY,
    },
    "labels": {names.PARENT_UID},
}
_VERDICTS = {"true": True, "false": False, None: None}


class Desired(msgspec.Struct, frozen=True, dict=True):
    """One child as the hook wants it."""

    resource: Resource
    key: Key
    """Without a name if the server is to generate one."""
    identity: Identity
    """What matches it with an observed child."""
    rule: ChildRule | None
    make_body: Callable[[], Object]
    digest: int
    """Of `body`."""
    echoed: bool
    """The hook began from the observed object, so this holds the server's defaults too."""
    status: Object | None = None
    """What the child is created with, if its kind has no status subresource. It is never updated."""
    depends_on: str | None = None
    """Its depends-on annotation, which is not in `body`."""
    verdict: bool | None = None
    """Whether it is ready, if the hook says."""

    @property
    def namespace(self) -> str:
        """The child's namespace. It is empty at cluster scope."""
        return self.key[0]

    @property
    def name(self) -> str:
        """The child's name. It is empty if the server is to generate one."""
        return self.key[1]

    @cached_property
    def body(self) -> Object:
        """The object itself. For a child that has not changed, most syncs never need it."""
        return self.make_body()

    def unmanaged(self) -> "Desired":
        """The same child, to be created and then left alone."""
        return replace(self, rule=None)

    def with_body(self, body: Object) -> "Desired":
        """The same child with another body, under the same digest."""
        return replace(self, make_body=lambda: body)

    def __str__(self) -> str:
        name = self.name or f"{self.body['metadata']['generateName']}*"
        return self.resource.describe((self.namespace, name))


class KnownChildren(NamedTuple):
    """What `prepare` made of the children of earlier replies, but for their bodies."""

    by_digest: Mapping[int, Desired] = {}
    """By the digest of the returned text."""
    prepared_for: object = None
    """The `inputs_from` of the parent at that time."""


NO_KNOWN_CHILDREN = KnownChildren()


def inputs_from(owner: Owner) -> object:
    """All that `prepare` reads of a parent and that can change."""
    return owner.child_selector, owner.parent.our_annotations.get(names.DEPENDS_ON)


def prepare(owner: Owner, resource: Resource, rule: ChildRule | None, child: Object) -> Desired:
    """Give a returned child its namespace and our marks. Raises HookFailed if it cannot be this parent's."""
    body = cleaned(child)
    meta = body["metadata"]
    namespace = (meta.get("namespace") or owner.parent.namespace) if resource.namespaced else ""
    key = namespace, meta.get("name") or ""
    if namespace:
        meta["namespace"] = namespace
    elif resource.namespaced:
        raise HookFailed(
            f"{resource.describe(key)} needs metadata.namespace, since its parent has none to give"
        )
    else:
        meta.pop("namespace", None)

    child_selector = owner.child_selector
    if child_selector.labels:
        # Ours wins: a hook that copies its parent's labels also copies the grandparent's controller-uid.
        meta["labels"] = {**(meta.get("labels") or {}), **child_selector.labels}
    if child_selector.decorator:
        meta["annotations"] = {**(meta.get("annotations") or {}), names.DECORATOR: child_selector.decorator}
    if child_selector.selector and not child_selector.selector.matches(meta.get("labels") or {}):
        raise HookFailed(
            f"the labels of {resource.kind} {format_key(key)} do not match the parent's selector"
            f" {child_selector.selector}; have the hook set them"
        )

    echoed = bool(child["metadata"].get("resourceVersion"))
    status = None if resource.has_status or resource.built_in else child.get("status")
    annotations = child["metadata"].get("annotations") or {}
    depends_on = annotations.get(names.DEPENDS_ON) or None
    if depends_on == owner.parent.our_annotations.get(names.DEPENDS_ON):
        # Copied from a parent that is itself a child. It names that one's siblings, not this one's.
        depends_on = None
    ready = annotations.get(names.READY)
    if ready not in _VERDICTS:
        raise HookFailed(
            f'the annotation {names.READY} of {resource.describe(key)} must be "true" or "false"'
        )
    return Desired(
        resource=resource,
        key=key,
        identity=(resource.group_kind, key),
        rule=rule,
        make_body=lambda: body,
        digest=jsontext.digest(body),
        echoed=echoed,
        status=status or None,
        depends_on=depends_on,
        verdict=_VERDICTS[ready],
    )


def cleaned(child: Object) -> Object:
    """A copy without what belongs to the server or to us, and with a Secret's stringData folded in."""
    body = {field: value for field, value in child.items() if field != "status"}
    meta = child["metadata"] if isinstance(child.get("metadata"), dict) else {}
    body["metadata"] = {field: value for field, value in meta.items() if field not in _SERVERS_FIELDS}
    for field, ours in _OUR_STRINGS.items():
        if isinstance(meta.get(field), dict) and not ours.isdisjoint(meta[field]):
            body = with_strings(body, field, dict.fromkeys(ours))
    if "stringData" in body and is_secret(body):
        _fold_string_data(body)
    return body


def _fold_string_data(secret: Object) -> None:
    plain = secret["stringData"] or {}
    data = secret.get("data") or {}
    # What is ill-typed stays, for the server to refuse.
    if (
        isinstance(plain, dict)
        and isinstance(data, dict)
        and all(isinstance(each, str | None) for each in plain.values())
    ):
        del secret["stringData"]
        secret["data"] = data | {key: _encoded(text) for key, text in plain.items()}


def _encoded(text: str | None) -> str | None:
    return None if text is None else base64.b64encode(text.encode()).decode()
