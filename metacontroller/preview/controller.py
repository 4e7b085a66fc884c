"""Previews the syncs of a whole controller against a live cluster, and writes nothing."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from metacontroller.controller.controller import ControllerMemory, RunningController, open_controller
from metacontroller.controller.replicas import approval_of
from metacontroller.controller.services import Services
from metacontroller.model.errors import ApiError, Error, InputError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import content_hash, format_key
from metacontroller.model.reports import Reason
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.controller_types import read_controller
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.plan import NOTHING_TO_DO, Plan
from metacontroller.plan.core.problems import Abort, Problem
from metacontroller.preview import proposed
from metacontroller.preview.stored import ControllerObject
from metacontroller.preview.sync import Previewer, describe
from metacontroller.preview.validation import Check, validating
from metacontroller.runtime import redaction
from metacontroller.sync.context import SyncContext

_CALL_ANYWAY = "pass --call-hooks to call them all the same"

Progress = Callable[[int, int], None]
"""Called with the numbers of parents that were found and finished since the previous call."""


class PreviewScope(NamedTuple):
    """Which parents to preview."""

    parent: str | None = None
    """Preview only the parent with this namespace/name."""
    from_file: Sequence[Object] = ()
    """Objects from the user's files. Those of a parent kind are previewed as if they were applied."""
    only_from_file: bool = False
    call_hooks: bool = False
    """Whether to call the hooks even if they may have side effects."""


async def preview_controller(
    services: Services, stored: ControllerObject, scope: PreviewScope, progress: Progress
) -> list[Object]:
    """What a sync would do for each parent in scope, as `plan -o json` prints it.

    A controller that cannot run gives one entry, without a parent.
    """
    try:
        controller_type = read_controller(stored.resource, stored.obj)
        if controller_type.spec.side_effects == "Some" and not scope.call_hooks:
            raise InputError(f"its hooks are not called, since it has sideEffects: Some; {_CALL_ANYWAY}")
        memory = ControllerMemory(stored.obj, services)
        async with open_controller(
            controller_type, stored.obj, services, memory, _save_nothing
        ) as controller:
            memory.start(controller, stored.obj)
            memory.guards.approve(approval_of(stored.obj))
            parents = _parents(controller, scope)
            workers = controller_type.spec.workers or services.defaults.workers or 1
            has_proposals = any(parents.values())
            async with validating(services, controller.context) if has_proposals else nullcontext() as check:
                previews = await _preview_all(
                    controller.context, parents, scope, check=check, workers=workers, progress=progress
                )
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
    context: SyncContext,
    parents: dict[ParentRef, Object | None],
    scope: PreviewScope,
    *,
    check: Check | None,
    workers: int,
    progress: Progress,
) -> dict[ParentRef, Object]:
    previews = {}
    pending = iter(parents.items())
    previewer = Previewer(context)

    async def work() -> None:
        for ref, body in pending:
            with redaction.Scope():
                previews[ref] = describe(
                    await (_from_file(previewer, ref, body, scope, check) if body else previewer.preview(ref))
                )
            progress(0, 1)

    progress(len(parents), 0)
    async with asyncio.TaskGroup() as tasks:
        for _ in range(workers):
            tasks.create_task(work())
    return previews


async def _from_file(
    previewer: Previewer, ref: ParentRef, body: Object, scope: PreviewScope, check: Check | None
) -> Outcome:
    context = previewer.context
    if not context.controller.watches(ref.resource, ref.namespace):
        return _not_selected("it is outside --watch-namespace, so it would not be synced")
    try:
        parent = await proposed.as_applied(context.cluster.api, ref.resource, body)
    except (ApiError, InputError) as error:
        return Outcome(abort=Abort.of(error))
    if not context.controller.manages(ref.resource, parent):
        return _not_selected("this controller would not select it")
    try:
        remarks = await check(ref, parent) if check else NOTHING_TO_DO
    except Error as error:
        return Outcome(abort=Abort.of(error))
    spec = context.controller.spec
    if spec.side_effects is None and spec.acts_outside and not scope.call_hooks:
        live = context.caches.parent(ref)
        is_new = live is None or live.body is None or content_hash(live) != content_hash(parent)
        if is_new and context.controller.selects(ref.resource, parent):
            message = (
                f"the hook is not called for {ref}, which the file adds or changes: the controller has a"
                " finalize hook, so its sync hook may create something that nothing would ever delete; set"
                f" spec.sideEffects to None or NoneOnDryRun if that is true, or {_CALL_ANYWAY}"
            )
            return Outcome(abort=Abort.of(InputError(message)))
    return (await previewer.preview(ref, parent)).adding(remarks)


def _not_selected(why: str) -> Outcome:
    return Outcome(Plan(problems=[Problem(Reason.NOT_SELECTED, why, failing=False)]))
