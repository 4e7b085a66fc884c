"""Read and write the objects of an installation, with errors that name the object and the step."""

from collections.abc import Iterator
from contextlib import contextmanager

from metacontroller.install.objects import describe
from metacontroller.kube import requests
from metacontroller.kube.client import Client
from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import Key, Resource
from metacontroller.plan.core.writes import Verb

FIELD_MANAGER = "metacontroller-install"
"""Differs from the daemon's field manager, so that neither's apply removes the other's fields."""


async def read(api: Client, obj: Object) -> Object | None:
    """Fetch the live object of the same kind and name."""
    with _explaining_errors("read", obj):
        live = await api.read(_resource(obj), _key(obj))
    return live.decode() if live else None


async def apply(api: Client, obj: Object, *, dry_run: bool = False) -> Object:
    """Write an object by server-side apply, and return it as stored."""
    return await _write(api, "apply", obj, dry_run=dry_run)


async def create(api: Client, obj: Object, *, dry_run: bool = False) -> None:
    """Create an object that must not exist yet."""
    await _write(api, "create", obj, dry_run=dry_run)


async def update(api: Client, obj: Object, *, dry_run: bool = False) -> None:
    """Replace an object as a whole."""
    await _write(api, "update", obj, dry_run=dry_run)


async def delete(api: Client, live: Object) -> None:
    """Delete an object by its UID, so that a newer object of the same name is never deleted."""
    options = {"preconditions": {"uid": live["metadata"]["uid"]}, "propagationPolicy": "Background"}
    with _explaining_errors("delete", live):
        await api.send(requests.write("delete", _resource(live), _key(live), options))


async def _write(api: Client, verb: Verb, obj: Object, dry_run: bool) -> Object:
    request = requests.write(
        verb, _resource(obj), _key(obj), obj, dry_run=dry_run, field_manager=FIELD_MANAGER
    )
    with _explaining_errors(verb, obj):
        response = await api.send(request)
    return response.decode()


def _resource(obj: Object) -> Resource:
    # Every kind that we install has a regular plural.
    return Resource(obj["apiVersion"], obj["kind"].lower() + "s", obj["kind"], bool(_namespace(obj)))


def _namespace(obj: Object) -> str:
    return str(obj["metadata"].get("namespace", ""))


def _key(obj: Object) -> Key:
    return _namespace(obj), obj["metadata"]["name"]


@contextmanager
def _explaining_errors(verb: str, obj: Object) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        cause = " ".join(str(error).split())
        remedy = "run it again as a cluster administrator" if error.code == 403 else "it is safe to run again"
        message = f"cannot {verb} {describe(obj)}: {cause}; {remedy}"
        raise ApiError(error.code, error.reason, message, error.causes) from error
