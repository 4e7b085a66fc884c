"""Previews the syncs of a whole controller against a live cluster, and writes nothing."""

import asyncio
from collections.abc import Callable

from metacontroller.controller.controller import Controller, open_controller
from metacontroller.controller.services import Services
from metacontroller.controller.status import restore_limiter
from metacontroller.controller.stored import ControllerObject
from metacontroller.model import names
from metacontroller.model.errors import Error
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import format_key
from metacontroller.plan.outcome import Outcome
from metacontroller.plan.problems import Abort
from metacontroller.plan.spec import ParentRef
from metacontroller.plan.types import read_controller
from metacontroller.sync.preview import describe, preview

Progress = Callable[[int, int], None]
"""Is told how many parents have been found, and how many done, since its last call."""


async def preview_controller(
    services: Services, stored: ControllerObject, parent: str | None, progress: Progress
) -> list[Object]:
    """What a sync would do for each parent, or for the named one, as `plan -o json` prints it.

    A controller that cannot run gives one entry, without a parent.
    """
    try:
        controller_type = read_controller(stored.resource, stored.obj)
        limiter = restore_limiter(stored.obj)
        async with open_controller(
            controller_type, stored.obj, services, limiter, _save_nothing
        ) as controller:
            limiter.approve(stored.obj.our_annotations.get(names.APPROVE_DELETIONS, ""))
            refs = [ref for ref in controller.handlers.memos if parent in (None, format_key(ref.key))]
            refs.sort(key=str)
            workers = controller_type.spec.workers or services.defaults.workers or 1
            previews = await _preview_all(controller, refs, workers, progress)
    except Error as error:
        return [{"controller": str(stored), "parent": None, **describe(Outcome(abort=Abort.of(error)))}]
    return [{"controller": str(stored), "parent": str(ref), **previews[ref]} for ref in refs]


async def _save_nothing() -> None:
    """A preview's deletions count for the length of the preview only."""


async def _preview_all(
    controller: Controller, refs: list[ParentRef], workers: int, progress: Progress
) -> dict[ParentRef, Object]:
    previews = {}
    pending = iter(refs)

    async def work() -> None:
        for ref in pending:
            previews[ref] = await preview(controller.env, ref)
            progress(0, 1)

    progress(len(refs), 0)
    async with asyncio.TaskGroup() as tasks:
        for _ in range(workers):
            tasks.create_task(work())
    return previews
