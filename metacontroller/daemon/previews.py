"""Previews the syncs of whole controllers against a live cluster, and writes nothing."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from metacontroller.daemon.status import restore_limiter
from metacontroller.kube.client import Client
from metacontroller.model import jsontext, names, objects
from metacontroller.model.errors import ApiError, Error, InputError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CachedObject, Resource, dig, format_key
from metacontroller.model.schema import nearest
from metacontroller.plan.types import CONTROLLER_RESOURCES, read_controller
from metacontroller.reconcile.binding import Binding, bind
from metacontroller.reconcile.contract import ParentRef, Services
from metacontroller.reconcile.preview import preview
from metacontroller.reconcile.report import Report


class Controller(NamedTuple):
    resource: Resource
    obj: CachedObject

    def __str__(self) -> str:
        return f"{self.resource.kind}/{self.obj.name}"


class Previewed(NamedTuple):
    controller: Controller
    parent: ParentRef | None
    """None if the controller cannot run."""
    report: Report


async def stored_controllers(api: Client) -> list[Controller]:
    try:
        return [
            Controller(resource, obj) for resource in CONTROLLER_RESOURCES for obj in await api.list(resource)
        ]
    except ApiError as error:
        if error.code == 404:
            raise InputError("the cluster lacks our CRDs; run: metacontroller install --crds-only") from None
        raise


def named(controllers: list[Controller], name: str | None) -> list[Controller]:
    found = [each for each in controllers if name in (None, each.obj.name)]
    if name and not found:
        meant = nearest(name, [each.obj.name for each in controllers])
        raise InputError(f"there is no controller {name}" + (f"; did you mean {meant}?" if meant else ""))
    return found


def proposed(bodies: Sequence[Object], stored: Sequence[Controller]) -> list[Controller]:
    """The controllers among these objects, each with the status that its stored namesake has."""
    found = []
    for resource in CONTROLLER_RESOURCES:
        for body in bodies:
            if (body.get("apiVersion"), body.get("kind")) == (resource.api_version, resource.kind):
                name = body["metadata"]["name"]
                known = [
                    each.obj.decode() for each in stored if (each.resource, each.obj.name) == (resource, name)
                ]
                meta = {**(known[0]["metadata"] if known else {}), **body["metadata"]}
                whole = {**(known[0] if known else {}), **body, "metadata": meta}
                found.append(Controller(resource, objects.parse(resource, jsontext.encode(whole))))
    return found


def with_sync_hook(controller: Controller, url: str) -> Controller:
    """The controller with another sync hook, which is sent none of the old one's credentials."""
    body = controller.obj.decode()
    sync = body["spec"].setdefault("hooks", {}).setdefault("sync", {})
    kept = {
        field: value
        for field in ("timeout", "responseUnMarshallMode")
        if (value := dig(sync, "webhook", field))
    }
    sync["webhook"] = {**kept, "url": url}
    return controller._replace(obj=objects.parse(controller.resource, jsontext.encode(body)))


async def preview_controller(
    services: Services, controller: Controller, parent: str | None, progress: Callable[[int, int], None]
) -> list[Previewed]:
    """`progress` is told how many parents have been found, and how many done, since its last call."""
    resource, obj = controller
    try:
        kind, limiter = read_controller(resource, obj), restore_limiter(obj)
        async with bind(kind, obj, services, limiter) as binding:
            limiter.approve(obj.our_annotations.get(names.APPROVE_DELETIONS, ""))
            refs = sorted(
                (ref for ref in binding.triggers.states if parent in (None, format_key(ref.key))), key=str
            )
            progress(len(refs), 0)
            reports: dict[ParentRef, Report] = {}
            pending = iter(refs)
            async with asyncio.TaskGroup() as tasks:
                for _ in range(kind.spec.workers or services.defaults.workers):
                    tasks.create_task(_work(binding, pending, reports, progress))
            return [Previewed(controller, ref, reports[ref]) for ref in refs]
    except Error as error:
        return [Previewed(controller, None, Report(error=error))]


async def _work(
    binding: Binding,
    pending: Iterator[ParentRef],
    reports: dict[ParentRef, Report],
    progress: Callable[[int, int], None],
) -> None:
    for ref in pending:
        reports[ref] = await preview(binding, ref)
        progress(0, 1)
