"""Finds out by dry run what the parents in a user's file would be once applied. It stores nothing."""

import uuid
from collections.abc import Iterable, Sequence

from metacontroller.kube import requests
from metacontroller.kube.client import Client
from metacontroller.model import jsontext, objects
from metacontroller.model.errors import ApiError, InputError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Key, Resource, dig, group_of, with_metadata
from metacontroller.plan.core.writes import Verb
from metacontroller.plan.update import dry_run
from metacontroller.preview import proposal
from metacontroller.runtime import redaction


def of_kinds(bodies: Sequence[Object], resources: Iterable[Resource]) -> list[tuple[Resource, Object]]:
    """Pick the objects of these resources from a file. Raises InputError for one that cannot be used."""
    known = list(resources)
    matching = []
    for body in bodies:
        kind = body["kind"]
        versions = [
            candidate
            for candidate in known
            if (candidate.kind, candidate.group) == (kind, group_of(body["apiVersion"]))
        ]
        if not versions:
            continue
        name = dig(body, "metadata", "name")
        if not name or not isinstance(name, str):
            raise InputError(f"a {kind} in the file has no metadata.name, or one that is not a string")
        if not isinstance(body["metadata"].get("namespace") or "", str):
            raise InputError(f"{kind} {name} in the file: metadata.namespace is not a string; quote it")
        resource = next(
            (candidate for candidate in versions if candidate.api_version == body["apiVersion"]), None
        )
        if resource is None:
            raise InputError(
                f"{kind} {name} is in {body['apiVersion']}, and only the server can convert it;"
                f" write it in {versions[0].api_version}, as the controller has it"
            )
        matching.append((resource, body))
    return matching


def key_of(api: Client, resource: Resource, body: Object) -> Key:
    """Where an object of a file would be stored. As with kubectl, the default namespace is the context's."""
    namespace = body["metadata"].get("namespace") or api.namespace
    return namespace if resource.namespaced else "", body["metadata"]["name"]


async def as_applied(api: Client, resource: Resource, body: Object) -> CachedObject:
    """The object once the file is applied. Raises ApiError if the server finds it invalid."""
    key = key_of(api, resource, body)
    redaction.learn_json(body)
    written = proposal.as_written(body, key[0])
    live = await api.read(resource, key)
    if live:
        patch = proposal.patch_for(resource, live.decode(), written)
        stored = await _dry_run(api, "patch", resource, key, patch) or proposal.patched(live.decode(), patch)
    else:
        guess = with_metadata(written, uid=str(uuid.uuid4()), generation=1)
        stored = await _dry_run(api, "create", resource, key, written) or guess
    try:
        return objects.parse(resource, jsontext.encode(stored))
    except ValueError as error:
        raise InputError(f"{resource.describe(key)} in the file: {error}") from None


async def _dry_run(api: Client, verb: Verb, resource: Resource, key: Key, body: Object) -> Object | None:
    """Send a dry run, and return the object that the server would store.

    Returns None if the user may not write, the namespace does not exist yet, or dry runs are not supported.
    """
    try:
        response = await api.send(requests.write(verb, resource, key, body, dry_run=True, strict=True))
    except ApiError as error:
        if error.denied or error.code == 404 or dry_run.lacks_dry_run(error):
            return None
        raise error.during(f"apply {resource.describe(key)}") from error
    return response.decode()
