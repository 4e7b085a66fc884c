"""Read and write the objects of an installation, with errors that name the object and the step."""

from collections.abc import Iterator
from contextlib import contextmanager

from metacontroller.install.objects import describe
from metacontroller.kube import client
from metacontroller.kube.client import Client
from metacontroller.model import jsontext
from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import Resource

# Not the daemon's own, so that neither takes away a field of the other's.
_FIELD_MANAGER = {"fieldManager": "metacontroller-install"}
_DRY_RUN = {"dryRun": "All"}


async def read(api: Client, obj: Object) -> Object | None:
    """The live object of the same kind and name."""
    with _step("read", obj):
        found = await api.read(_resource(obj), (_namespace(obj), obj["metadata"]["name"]))
    return found.decode() if found else None


async def apply(api: Client, obj: Object, *, dry_run: bool = False) -> Object:
    query = _FIELD_MANAGER | {"force": "true"} | (_DRY_RUN if dry_run else {})
    with _step("apply", obj):
        response = await api.request("PATCH", _path(obj), obj, query, content_type=client.APPLY_PATCH)
    stored: Object = jsontext.decode(response.body)
    return stored


async def create(api: Client, obj: Object, *, dry_run: bool = False) -> None:
    with _step("create", obj):
        query = _FIELD_MANAGER | (_DRY_RUN if dry_run else {})
        await api.request("POST", client.path(_resource(obj), _namespace(obj)), obj, query)


async def update(api: Client, obj: Object) -> None:
    with _step("update", obj):
        await api.request("PUT", _path(obj), obj, _FIELD_MANAGER)


async def delete(api: Client, live: Object) -> None:
    options = {"preconditions": {"uid": live["metadata"]["uid"]}, "propagationPolicy": "Background"}
    with _step("delete", live):
        await api.request("DELETE", _path(live), options)


def _resource(obj: Object) -> Resource:
    # Every kind that we install has a regular plural.
    return Resource(obj["apiVersion"], obj["kind"].lower() + "s", obj["kind"], bool(_namespace(obj)))


def _namespace(obj: Object) -> str:
    return str(obj["metadata"].get("namespace", ""))


def _path(obj: Object) -> str:
    return client.path(_resource(obj), _namespace(obj), obj["metadata"]["name"])


@contextmanager
def _step(verb: str, obj: Object) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        cause = " ".join(str(error).split())
        remedy = "run it again as a cluster administrator" if error.code == 403 else "it is safe to run again"
        message = f"cannot {verb} {describe(obj)}: {cause}; {remedy}"
        raise ApiError(error.code, error.reason, message, error.causes) from error
