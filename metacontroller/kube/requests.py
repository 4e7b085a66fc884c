"""Builds requests to the API server. This is the only module that knows its methods, paths and options."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from urllib.parse import quote, urlencode

import msgspec

from metacontroller.model import jsontext
from metacontroller.model.accounts import Account, Right
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import Key, Resource
from metacontroller.plan.core.writes import Verb

JSON = "application/json"
_METHOD_AND_CONTENT_TYPE = {
    "create": ("POST", JSON),
    "update": ("PUT", JSON),
    "status": ("PUT", JSON),
    "apply": ("PATCH", "application/apply-patch+yaml"),
    "patch": ("PATCH", "application/merge-patch+json"),
    "delete": ("DELETE", JSON),
}
_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
"""Characters to escape in an apply. The server parses it as YAML, which rejects them or sees line breaks."""


class Request(msgspec.Struct, frozen=True):
    """One request, for `Client.send`."""

    method: str
    target: str
    """The path and the query, already escaped."""
    body: bytes | None = None
    content_type: str = JSON
    accept: str = JSON
    before_send: Callable[[], None] | None = None
    """Is called just before each attempt at a write, after any wait. It may raise to prevent the write."""
    account: Account | None = None
    """The ServiceAccount to impersonate."""
    place: tuple[str, str] = ("", "")
    """The namespace and the resource that a write goes to. Reviews, which store nothing, have neither."""


def get(path: str, query: Mapping[str, str] | None = None, *, accept: str = JSON) -> Request:
    """Build a GET request for a path."""
    return Request("GET", _target(path, query), accept=accept)


def write(
    verb: Verb,
    resource: Resource,
    key: Key,
    body: Object,
    *,
    dry_run: bool = False,
    field_manager: str = "",
    force: bool = True,
    subresource: str = "",
    strict: bool = False,
    before_send: Callable[[], None] | None = None,
    account: Account | None = None,
) -> Request:
    """Build the request for one write. The body of a delete is its DeleteOptions.

    An apply needs a `field_manager`, and with `force` it takes over fields that other managers own. For the
    other verbs, the server derives a missing field manager from the User-Agent. With `strict`, the server
    refuses unknown fields instead of dropping them.
    """
    method, content_type = _METHOD_AND_CONTENT_TYPE[verb]
    namespace, name = key
    if verb == "create":
        name = ""
    if verb == "status":
        subresource = "status"

    query = {}
    if dry_run:
        query["dryRun"] = "All"
    if dry_run and verb == "delete":
        # The server ignores the query options of a delete that has a body, so dryRun must be in the body too.
        body = {**body, "dryRun": ["All"]}
    if field_manager:
        query["fieldManager"] = field_manager
    if verb == "apply" and force:
        query["force"] = "true"
    if strict:
        query["fieldValidation"] = "Strict"

    encoded = jsontext.encode(body)
    if verb == "apply":
        encoded = _safe_as_yaml(encoded)
    target = _target(path(resource, namespace, name, subresource), query)
    place = namespace if resource.namespaced else "", resource.plural
    return Request(
        method, target, encoded, content_type, before_send=before_send, account=account, place=place
    )


def access_review(right: Right, account: Account | None = None) -> Request:
    """Build the request that asks whether its sender has a right. Every authenticated user may send it."""
    attributes = {
        field: getattr(right, field) for field in ("verb", "resource", "group", "namespace", "name")
    }
    body = jsontext.encode({"spec": {"resourceAttributes": attributes}})
    return Request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", body, account=account)


def self_review() -> Request:
    """Build the request that asks who its sender is. Servers before 1.28 answer 404."""
    return Request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", b"{}")


def path(resource: Resource, namespace: str = "", name: str = "", subresource: str = "") -> str:
    """The path of a collection, or with `name` of one object."""
    url_path = _collection(resource, namespace)
    if name:
        url_path = f"{url_path}/{quote(name, safe='')}"
    return f"{url_path}/{subresource}" if subresource else url_path


def version_path(api_version: str) -> str:
    """The path of an API version, at which the server lists its resources."""
    group, _, version = (quote(part, safe="") for part in api_version.rpartition("/"))
    return f"/apis/{group}/{version}" if group else f"/api/{version}"


def named(name: str) -> dict[str, str]:
    """The query that narrows a list or a watch to one name, if one is given."""
    if not name:
        return {}
    escaped = re.sub(r"[\\,=]", r"\\\g<0>", name)
    return {"fieldSelector": f"metadata.name={escaped}"}


@lru_cache(maxsize=1024)
def _collection(resource: Resource, namespace: str) -> str:
    scope = f"/namespaces/{quote(namespace, safe='')}" if resource.namespaced and namespace else ""
    return f"{version_path(resource.api_version)}{scope}/{quote(resource.plural, safe='')}"


def _target(path: str, query: Mapping[str, str] | None) -> str:
    return f"{path}?{urlencode(query)}" if query else path


def _safe_as_yaml(encoded: bytes) -> bytes:
    return _NOT_IN_YAML.sub(lambda match: rf"\u{ord(match[0]):04x}", encoded.decode()).encode()
