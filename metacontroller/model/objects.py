"""Kubernetes objects as we cache them: a little parsed metadata, and the server's JSON as bytes."""

import sys
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any, TypeVar

import msgspec

from metacontroller.model import jsontext, names
from metacontroller.model.jsontext import Object

Key = tuple[str, str]
"""An object's namespace, empty at cluster scope, and its name."""

_NOTHING: Mapping[str, str] = {}
# Python 3.12 never frees an interned string, so there the name of every deleted object would stay in memory.
_shared: Callable[[str], str] = str if sys.version_info[:2] == (3, 12) else sys.intern
_BUILT_IN_GROUPS = {"", "apps", "autoscaling", "batch", "policy"} | {
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination"),
        *("discovery", "events", "flowcontrol.apiserver", "internal.apiserver", "networking", "node"),
        *("rbac.authorization", "resource", "scheduling", "storage", "storagemigration"),
    )
}


def group_of(api_version: str) -> str:
    """The API group of an apiVersion: apps for apps/v1, and empty for v1."""
    return api_version.rpartition("/")[0]


@lru_cache(maxsize=1024)
def qualified(name: str, api_version: str) -> str:
    """A kind or a plural with its group: StatefulSet.apps, secrets."""
    return f"{name}.{group_of(api_version)}".rstrip(".")


def format_key(key: Key) -> str:
    """A key as users write it: namespace/name, or the name alone at cluster scope."""
    namespace, name = key
    return f"{namespace}/{name}" if namespace else name


class Resource(msgspec.Struct, frozen=True, cache_hash=True, dict=True):
    """A type of object, as the server serves it."""

    api_version: str
    plural: str
    kind: str
    namespaced: bool
    has_status: bool = False
    watchable: bool = True
    has_scale: bool = False
    has_resize: bool = False

    @cached_property
    def group(self) -> str:
        """The API group, which is empty for the core group."""
        return group_of(self.api_version)

    @cached_property
    def group_kind(self) -> str:
        """The kind and group without the version, such as Secret or StatefulSet.apps."""
        return qualified(self.kind, self.api_version)

    @cached_property
    def built_in(self) -> bool:
        """Whether Kubernetes itself defines the type, and not a CRD or an extension server."""
        return self.group in _BUILT_IN_GROUPS

    def describe(self, key: Key) -> str:
        """Name one object of this type in a message, such as Secret shop/db."""
        return f"{self.kind} {format_key(key)}"

    def __str__(self) -> str:
        return qualified(self.plural, self.api_version)


CONFIG_MAPS = Resource("v1", "configmaps", "ConfigMap", True)
DEFINITIONS = Resource(
    "apiextensions.k8s.io/v1", "customresourcedefinitions", "CustomResourceDefinition", False, True
)
EVENTS = Resource("v1", "events", "Event", True)
LEASES = Resource("coordination.k8s.io/v1", "leases", "Lease", True)
NAMESPACES = Resource("v1", "namespaces", "Namespace", False, True)
PODS = Resource("v1", "pods", "Pod", True, True)
REVISIONS = Resource(names.API_VERSION, "controllerrevisions", "ControllerRevision", True, True)
SECRETS = Resource("v1", "secrets", "Secret", True)
SERVICE_ACCOUNTS = Resource("v1", "serviceaccounts", "ServiceAccount", True)
VALIDATING_WEBHOOKS = Resource(
    "admissionregistration.k8s.io/v1",
    "validatingwebhookconfigurations",
    "ValidatingWebhookConfiguration",
    False,
)


class OwnerReference(msgspec.Struct, frozen=True, gc=False, rename="camel"):
    """An item of metadata.ownerReferences."""

    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None


class CachedObject(msgspec.Struct, gc=False):
    """One version of one object: the metadata that we look at often, and its JSON.

    An object that no controller sends to a hook is held without its body, to save memory.
    """

    key: Key
    uid: str
    version: str
    """The object's resourceVersion."""
    generation: int
    labels: Mapping[str, str]
    our_annotations: Mapping[str, str]
    """Our own annotations. To save memory, last-applied is left out, and so is an owned object's origin."""
    controller_ref: OwnerReference | None
    """The controlling owner."""
    finalizers: tuple[str, ...]
    terminating: bool
    body: bytes | None
    """The JSON as the server sent it."""
    body_hash: int = 0
    """A hash of the body. It is set only if the cache has held another body under the same version."""

    @property
    def content_version(self) -> str:
        """A string that changes whenever the object does. Use it instead of `version` to detect changes.

        A body can change under one resourceVersion: when its CRD changes, when etcd is restored, and in an
        API that has no versions.
        """
        return f"{self.version}/{self.body_hash}" if self.body_hash else self.version

    @property
    def namespace(self) -> str:
        return self.key[0]

    @property
    def name(self) -> str:
        return self.key[1]

    def decode(self) -> Object:
        """A copy of the whole object, which the caller may change."""
        assert self.body is not None, "an object's body must be fetched before it is read"
        decoded: Object = jsontext.decode(self.body)
        return decoded

    def annotations(self) -> Mapping[str, str]:
        """All of the object's annotations, which are read from its body."""
        assert self.body is not None, "an object's body must be fetched before it is read"
        head = _read_head(self.body)
        return head.metadata.annotations or _NOTHING

    def status(self) -> Any:
        """The object's status, which is read without decoding the rest; None if it has none."""
        assert self.body is not None, "an object's body must be fetched before it is read"
        return _decode_status(self.body).status if b'"status"' in self.body else None

    def compact(self, *, keep_body: bool) -> "CachedObject":
        """A copy to be kept for long, which shares its strings with other such copies.

        Siblings repeat their owner's name and UID, and most of their labels.
        """
        owner = self.controller_ref
        if owner:
            texts = (owner.api_version, owner.kind, owner.name, owner.uid)
            api_version, kind, name, uid = map(_shared, texts)
            owner = OwnerReference(api_version, kind, name, uid, controller=True)
        labels = {label: _shared(value) for label, value in self.labels.items()} or _NOTHING
        key = self.namespace, _shared(self.name)
        body = self.body if keep_body else None
        return msgspec.structs.replace(self, key=key, labels=labels, controller_ref=owner, body=body)

    def with_body_hash(self) -> "CachedObject":
        """A copy whose `content_version` differs from that of any other body with this version."""
        return msgspec.structs.replace(self, body_hash=hash(self.body))


class _Metadata(msgspec.Struct, gc=False, rename="camel"):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    owner_references: list[OwnerReference] | None = None
    finalizers: tuple[str, ...] | None = None
    deletion_timestamp: str | None = None


class _Head(msgspec.Struct, gc=False):
    metadata: _Metadata
    kind: str = ""


class _Status(msgspec.Struct, gc=False):
    status: Any = None


_decode_status = msgspec.json.Decoder(_Status).decode
_decode_head = msgspec.json.Decoder(_Head).decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_is_controller = attrgetter("controller")
_DECODABLE_LEVELS = 100
_LEFT_OUT = {names.LAST_APPLIED}
_LEFT_OUT_IF_OWNED = {names.LAST_APPLIED, names.ORIGIN}
T = TypeVar("T")


def decode_at_any_depth(decode: Callable[[bytes], T], text: bytes) -> tuple[T, bytes]:
    """Decode JSON, blanking out deeply nested parts if necessary. Also returns the text that was decoded.

    The server accepts 10,000 levels of nesting, which is more than a decoder can even skip.
    """
    try:
        return decode(text), text
    except RecursionError:
        flat = jsontext.flattened(text, _DECODABLE_LEVELS)
        return decode(flat), flat


def _read_head(body: bytes) -> _Head:
    head, _ = decode_at_any_depth(_decode_head, body)
    return head


def parse(resource: Resource, body: bytes) -> CachedObject:
    """Read the metadata of one object as the server sent it, and keep the rest as text."""
    head = _read_head(body)
    meta = head.metadata
    if not head.kind:
        # The items in a list of a built-in kind have no kind or apiVersion, so add them.
        body = b'{"kind":"%b","apiVersion":"%b",%b' % (
            resource.kind.encode(),
            resource.api_version.encode(),
            body[1:],
        )
    controller_ref = next(filter(_is_controller, meta.owner_references or ()), None)
    left_out = _LEFT_OUT_IF_OWNED if controller_ref else _LEFT_OUT
    our_annotations = meta.annotations and {
        name: value
        for name, value in meta.annotations.items()
        if name.startswith(names.PREFIX) and name not in left_out
    }
    return CachedObject(
        key=(_shared(meta.namespace), meta.name),
        uid=meta.uid,
        version=meta.resource_version,
        generation=meta.generation,
        labels=meta.labels or _NOTHING,
        our_annotations=our_annotations or _NOTHING,
        controller_ref=controller_ref,
        finalizers=meta.finalizers or (),
        terminating=meta.deletion_timestamp is not None,
        body=body,
    )


def content_hash(obj: CachedObject) -> int:
    """A hash of everything in an object but its status and the server's bookkeeping."""
    assert obj.body is not None
    try:
        fields = _decode_fields(obj.body)
    except RecursionError:
        return hash(obj.body)
    content = {name: raw for name, raw in fields.items() if name not in ("metadata", "status")}
    meta = obj.uid, obj.labels, obj.annotations(), obj.controller_ref, obj.finalizers, obj.terminating
    return jsontext.digest((content, meta))


def dig(value: Any, *fields: str) -> Any:
    """The value at a path of fields, or None if the path does not exist."""
    for field in fields:
        if not isinstance(value, dict):
            return None
        value = value.get(field)
    return value


def with_metadata(body: Object, **fields: Any) -> Object:
    """A shallow copy of the object, with these fields of its metadata replaced."""
    return {**body, "metadata": {**body["metadata"], **fields}}


def with_labels(body: Object, changes: Mapping[str, str | None]) -> Object:
    """The object with these labels set, and those that are None removed."""
    return with_strings(body, "labels", changes)


def with_annotations(body: Object, changes: Mapping[str, str | None]) -> Object:
    """The object with these annotations set, and those that are None removed."""
    return with_strings(body, "annotations", changes)


def with_strings(body: Object, field: str, changes: Mapping[str, str | None]) -> Object:
    """`with_labels` or `with_annotations`, for a caller that treats both fields alike."""
    present = body["metadata"].get(field) or {}
    strings = {key: text for key, text in {**present, **changes}.items() if text is not None}
    result = with_metadata(body, **{field: strings})
    if not strings:
        del result["metadata"][field]
    return result
