"""Builds the request that a parent's sync or finalize hook would get, for `explain --request`."""

import base64
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any

from metacontroller.controller.controller import as_sent_to_hooks
from metacontroller.controller.hook_clients import HookOpener
from metacontroller.controller.services import Services
from metacontroller.explain.facts import ControllerMatch, TypedObject
from metacontroller.explain.gather import Gatherer
from metacontroller.model import jsontext, objects, secrets
from metacontroller.model.errors import Error, InputError
from metacontroller.model.jsontext import Object
from metacontroller.model.webhooks import Hook
from metacontroller.plan import canary
from metacontroller.plan.core import claims
from metacontroller.plan.core.snapshot import Phase, Snapshot
from metacontroller.protocol import requests
from metacontroller.protocol.replies import CustomizeReply
from metacontroller.runtime import metrics, redaction
from metacontroller.runtime.tasks import TimeSlicer
from metacontroller.sync import observe
from metacontroller.sync.hooks import decode
from metacontroller.sync.related import queries_of
from metacontroller.sync.watches import Watches

_IDENTIFYING = ("apiVersion", "kind", "name", "namespace", "uid")
_HIDDEN_DATA = base64.b64encode(secrets.HIDDEN.encode()).decode()


def chosen(
    matches: Sequence[ControllerMatch], subject: TypedObject, controller: str | None
) -> ControllerMatch:
    """Choose the controller whose request to print.

    Raises InputError unless exactly one manages the object, and has a hook to call.
    """
    managing = [match for match in matches if match.snapshot]
    if not managing:
        whose = f"of a controller {controller}" if controller else "of any controller"
        raise InputError(f"{subject} is not a parent {whose}; leave out --request to see why")
    if len(managing) > 1:
        choices = " or ".join(str(match.stored) for match in managing)
        raise InputError(f"{subject} has several controllers; choose with --controller {choices}")
    [match] = managing
    if fault := match.fault or match.selector_error:
        raise InputError(f"{match.stored} cannot build a request for {subject}: {fault}")
    if match.phase in (Phase.IDLE, Phase.CLEANING_UP):
        raise InputError(f"{match.stored} has no hook to call for {subject}; leave out --request to see why")
    return match


async def hook_request(services: Services, gatherer: Gatherer, match: ControllerMatch) -> Object:
    """Build the request, with Secret values. For a paused parent, build the one sent when it resumes."""
    assert match.snapshot
    if gatherer.reads.unseen:
        raise InputError(f"the request would be incomplete without {'; '.join(gatherer.reads.unseen)}")
    snapshot = _as_claimed(match.snapshot)
    hooks = canary.hooks_for(snapshot.controller.spec, snapshot.parent)
    hook = hooks.get(snapshot.phase.hook or "sync")
    if hook is None:
        raise InputError(f"{match.stored} has no sync hook")
    controller = as_sent_to_hooks(match.stored.obj)
    if "customize" in hooks:
        reply = await _customize(services, snapshot, hooks["customize"], controller)
        versions = {name: declared.version for name, declared in hooks.items()}
        queries = await queries_of(reply, snapshot.parent, versions, services.cluster.discovery)
        related, _ = await observe.read_related(gatherer.source, snapshot.parent, queries, hook.version)
        snapshot = snapshot._replace(related=related)
    request: Object = jsontext.decode(
        observe.hook_request(snapshot, hook.version, controller, snapshot.parent)
    )
    return request


def without_secrets(request: Object) -> Object:
    """The request with every Secret's values replaced, also where another object holds a copy."""
    redaction.learn_json(request)
    result: Object = _scrubbed(secrets.masked(request))
    return result


def _scrubbed(value: Any) -> Any:
    if isinstance(value, str):
        return redaction.redact(value)
    if isinstance(value, list):
        return [_scrubbed(item) for item in value]
    if not isinstance(value, dict):
        return value
    result = {
        name: item if name in _IDENTIFYING and isinstance(item, str) else _scrubbed(item)
        for name, item in value.items()
    }
    if secrets.is_secret(value) and isinstance(value.get("data"), dict):
        # Use a placeholder that is valid base64, so that the request can be replayed to a hook that decodes
        # it.
        result["data"] = dict.fromkeys(value["data"], _HIDDEN_DATA)
    return result


def _as_claimed(snapshot: Snapshot) -> Snapshot:
    """The snapshot after the adoptions and releases that a sync makes before it calls the hook."""
    stored = {}
    for resource, rule, obj, ownership in snapshot.candidates:
        claim = claims.relink(snapshot.owner, resource, rule, obj, ownership)
        stored[obj.uid] = objects.parse(resource, jsontext.encode(claim.body))
    return snapshot.with_claimed(stored)


async def _customize(services: Services, snapshot: Snapshot, hook: Hook, controller: bytes) -> CustomizeReply:
    controller_type = snapshot.controller.type
    request = requests.customize_request(controller, snapshot.parent)
    async with AsyncExitStack() as stack:
        series = metrics.Series(controller_type.SPEC.RESOURCE.kind, controller_type.name)
        stack.callback(series.close)
        opener = HookOpener(
            controller_type.spec, services, series, Watches(services.cluster.informers, stack)
        )
        [client] = (await opener.open({"customize": hook})).values()
        with client.reserve() as reservation:
            try:
                body = await client.call(request, reservation, snapshot.parent.uid, "")
            except Error as error:
                redaction.learn_values(client.credentials.secrets)
                remedy = "it is called from here, so use --hook-base for an address that this machine reaches"
                raise InputError(f"{redaction.redact(str(error))}; {remedy}") from None
            [reply] = await decode(CustomizeReply, client, reservation, [body], TimeSlicer(services.clock))
            return reply
