"""Previews the syncs of a whole controller against a live cluster, and writes nothing."""

import asyncio
from collections.abc import Callable, Sequence
from typing import NamedTuple

from metacontroller.controller.controller import ControllerMemory, RunningController, open_controller
from metacontroller.controller.replicas import approval_of
from metacontroller.controller.services import Services
from metacontroller.model.errors import ApiError, Error, InputError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import format_key
from metacontroller.model.reports import Reason
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.controller_types import read_controller
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.plan import Plan
from metacontroller.plan.core.problems import Abort, Problem
from metacontroller.preview import proposed
from metacontroller.preview.stored import ControllerObject
from metacontroller.preview.sync import describe, preview
from metacontroller.runtime import redaction
from metacontroller.sync.context import SyncContext

Progress = Callable[[int, int], None]
"""Called with the numbers of parents that were found and finished since the previous call."""


class PreviewScope(NamedTuple):
    """Which parents to preview."""

    parent: str | None = None
    """Preview only the parent with this namespace/name."""
    from_file: Sequence[Object] = ()
    """Objects from the user's files. Those of a parent kind are previewed as if they were applied."""
    only_from_file: bool = False


async def preview_controller(
    services: Services, stored: ControllerObject, scope: PreviewScope, progress: Progress
) -> list[Object]:
    """What a sync would do for each parent in scope, as `plan -o json` prints it.

    A controller that cannot run gives one entry, without a parent.
    """
    try:
        controller_type = read_controller(stored.resource, stored.obj)
        memory = ControllerMemory(stored.obj, services)
        async with open_controller(
            controller_type, stored.obj, services, memory, _save_nothing
        ) as controller:
            memory.start(controller, stored.obj)
            memory.guards.approve(approval_of(stored.obj))
            parents = _parents(controller, scope)
            workers = controller_type.spec.workers or services.defaults.workers or 1
            previews = await _preview_all(controller.context, parents, workers, progress)
    except Error as error:
        return [{"controller": str(stored), "parent": None, **describe(Outcome(abort=Abort.of(error)))}]
    return [{"controller": str(stored), "parent": str(ref), **previews[ref]} for ref in parents]


async def _save_nothing() -> None:
    """Do not store the deletionLimit count, because a preview's deletions count only within the preview."""


def _parents(controller: RunningController, scope: PreviewScope) -> dict[ParentRef, Object | None]:
    """The parents to preview, in order, each with its body from a file if it has one."""
    context = controller.context
    bodies: dict[ParentRef, Object | None] = {}
    if not scope.only_from_file:
        bodies = dict.fromkeys(controller.parents.refs)
    for resource, body in proposed.of_kinds(scope.from_file, context.controller.resources.parents):
        bodies[ParentRef(resource, proposed.key_of(context.cluster.api, resource, body))] = body
    return {
        ref: bodies[ref] for ref in sorted(bodies, key=str) if scope.parent in (None, format_key(ref.key))
    }


async def _preview_all(
    context: SyncContext, parents: dict[ParentRef, Object | None], workers: int, progress: Progress
) -> dict[ParentRef, Object]:
    previews = {}
    pending = iter(parents.items())

    async def work() -> None:
        for ref, body in pending:
            with redaction.scope():
                previews[ref] = describe(
                    await (_from_file(context, ref, body) if body else preview(context, ref))
                )
            progress(0, 1)

    progress(len(parents), 0)
    async with asyncio.TaskGroup() as tasks:
        for _ in range(workers):
            tasks.create_task(work())
    return previews


async def _from_file(context: SyncContext, ref: ParentRef, body: Object) -> Outcome:
    if not context.controller.watches(ref.resource, ref.namespace):
        return _not_selected("it is outside --watch-namespace, so it would not be synced")
    try:
        parent = await proposed.as_applied(context.cluster.api, ref.resource, body)
    except (ApiError, InputError) as error:
        return Outcome(abort=Abort.of(error))
    if not context.controller.manages(ref.resource, parent):
        return _not_selected("this controller would not select it")
    return await preview(context, ref, parent)


def _not_selected(why: str) -> Outcome:
    return Outcome(Plan(problems=[Problem(Reason.NOT_SELECTED, why, failing=False)]))
