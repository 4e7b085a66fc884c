"""Calls a parent's hooks, and decodes their replies."""

from collections.abc import Callable, Collection, Container, Sequence
from contextlib import suppress
from itertools import chain

import msgspec

from metacontroller.hooks.client import HookClient
from metacontroller.hooks.memory import Reservation
from metacontroller.model import secrets
from metacontroller.model.errors import Error, HookFailed
from metacontroller.model.objects import SECRETS, CachedObject
from metacontroller.model.schema import M
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.snapshot import Snapshot
from metacontroller.protocol import limits
from metacontroller.protocol.decoding import decode_reply
from metacontroller.protocol.replies import Reply
from metacontroller.runtime import logs, pacing, redaction
from metacontroller.runtime.logs import log
from metacontroller.runtime.tasks import TimeSlicer, background
from metacontroller.sync import logged_bodies, observe
from metacontroller.sync.context import SyncContext
from metacontroller.sync.reader import Reader

_PARENT_FIELDS = ("status", "annotations", "labels")
_MAX_STORABLE_BYTES = 3 * 2**20
"""The API server's limit on the body of a request."""


class RawReplies(msgspec.Struct, frozen=True):
    """The hook's reply for each revision, the latest first, not yet decoded."""

    hook: HookClient
    reservation: Reservation
    bodies: Sequence[bytes]
    fingerprint: int
    """A hash of the replies, and of every object in the request except the parent."""
    failure: Error | None = None
    """Why the call for some revision failed. `bodies` then has only the replies that did arrive."""


async def call_hooks(
    context: SyncContext,
    ref: ParentRef,
    snapshot: Snapshot,
    reservation: Reservation,
    triggers: Sequence[str],
) -> RawReplies:
    """Call the sync or finalize hook for the current parent, and concurrently for each older revision.

    Raises if no reply arrives. A call that fails does not cancel the others, since each may create something.
    """
    assert snapshot.phase.hook
    hook = context.hooks[snapshot.phase.hook]
    if snapshot.decisions.replaced_secrets:
        redaction.learn_objects(SECRETS, snapshot.decisions.replaced_secrets)

    async def call_for(parent: CachedObject, revision: str = "") -> bytes:
        request = observe.hook_request(snapshot, hook.version, context.body, parent)
        return await call(context, ref, hook, reservation, request=request, uid=parent.uid, revision=revision)

    failures: dict[str, Error] = {}

    async def try_for(parent: CachedObject, revision: str) -> bytes | None:
        try:
            return await call_for(parent, revision)
        except Error as error:
            failures[revision] = error
            return None

    began = context.clock.now()
    failure = None
    if snapshot.history and snapshot.history.parents:
        parents = {"": snapshot.parent, **snapshot.history.parents}
        async with background() as tasks:
            calls = [tasks.start(try_for(parent, name)) for name, parent in parents.items()]
            bodies = [body for task in calls if (body := await task) is not None]
        failure = next((failures[name] for name in parents if name in failures), None)
        if failure and not bodies:
            raise failure
    else:
        bodies = [await call_for(snapshot.parent)]
    if logs.wants(logs.DIFFS):
        log.debug(
            "hook called",
            controller=context.controller.label,
            parent=str(ref),
            hook=hook.name,
            trigger=", ".join(triggers),
            seconds=round(context.clock.now() - began, 4),
        )
    return RawReplies(hook, reservation, bodies, _fingerprint(snapshot, bodies), failure)


async def decode_replies(
    context: SyncContext, reader: Reader, snapshot: Snapshot, raw: RawReplies
) -> list[Reply]:
    """Decode the replies. Raises HookFailed if one is malformed or missing."""
    if raw.failure:
        raise raw.failure
    known = snapshot.cache.children.by_digest
    in_use = [context.controller.type.WORDS.children] if any(snapshot.children.values()) else []
    if context.controller.type.patch_finalizer in snapshot.parent.finalizers:
        in_use.append("patches")
    replies = await decode(
        context.controller.type.REPLY,
        raw.hook,
        raw.reservation,
        raw.bodies,
        reader.slicer,
        warn=reader.warn_of_reply,
        known=known,
        in_use=in_use,
    )
    for body, reply in zip(raw.bodies, replies, strict=True):
        if secrets.may_be_in(body):
            redaction.learn_json([child.content for child in reply.desired])
            redaction.learn_json(reply.patches)
    return replies


async def decode_parent_fields(context: SyncContext, reader: Reader, raw: RawReplies) -> Reply | None:
    """Decode only what the newest readable reply says of the parent itself, whatever else is wrong."""
    model = context.controller.type.REPLY
    wanted = [key for key in _PARENT_FIELDS if key in model.model_fields]
    for body in raw.bodies:
        with suppress(ValueError, msgspec.DecodeError, RecursionError, HookFailed):
            fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
            part = msgspec.json.encode({key: fields[key] for key in wanted if key in fields})
            if len(part) > _MAX_STORABLE_BYTES:
                continue
            shape = await reader.slicer.finish(limits.shape_of(part, raw.hook.limits))
            limits.check_shapes(raw.hook.name, [shape], raw.hook.limits)
            steps = decode_reply(
                model, raw.hook.name, part, shape, raw.hook.limits, strict=False, warn=lambda _: None
            )
            return await reader.slicer.finish(steps)
    return None


async def call(
    context: SyncContext,
    ref: ParentRef,
    hook: HookClient,
    reservation: Reservation,
    request: bytes,
    uid: str,
    revision: str = "",
) -> bytes:
    """Call any hook once for the parent with this UID, and return the body of the reply."""
    # The request includes the controller, so the hook's response may quote the URL of any of its hooks.
    # Register the private parts of those URLs for redaction.
    redaction.learn_values(context.controller.spec.private_url_parts)
    await pacing.next_step()
    try:
        reply = await hook.call(request, reservation, uid, revision)
    except HookFailed:
        redaction.learn_values(hook.credentials.secrets)
        raise
    if logs.wants(logs.BODIES):
        words = context.controller.type.WORDS
        shown = logged_bodies.shown(
            request, reply, words=words, field_manager=context.controller.field_manager
        )
        log.debug(
            "hook bodies", controller=context.controller.label, parent=str(ref), hook=hook.name, **shown
        )
    return reply


async def decode(
    model: type[M],
    hook: HookClient,
    reservation: Reservation,
    bodies: Sequence[bytes],
    slicer: TimeSlicer,
    *,
    warn: Callable[[str], None] = lambda _: None,
    known: Container[int] = (),
    in_use: Collection[str] = (),
) -> list[M]:
    """Decode any hook's replies, once there is memory for them. Raises HookFailed if one is invalid."""
    shapes = [await slicer.finish(limits.shape_of(body, hook.limits)) for body in bodies]
    limits.check_shapes(hook.name, shapes, hook.limits)
    await reservation.wait_to_decode(sum(map(limits.decoded_size, bodies, shapes)))
    replies = []
    # A key that makes a reply malformed is not ignored, so the warnings are passed on only if none is.
    warnings: list[str] = []
    for body, shape in zip(bodies, shapes, strict=True):
        steps = decode_reply(
            model,
            hook.name,
            body,
            shape,
            hook.limits,
            strict=hook.strict,
            warn=warnings.append,
            known=known,
            in_use=in_use,
        )
        replies.append(await slicer.finish(steps))
    for warning in warnings:
        warn(warning)
    return replies


def _fingerprint(snapshot: Snapshot, bodies: Sequence[bytes]) -> int:
    objects = chain(
        *snapshot.children.values(),
        *snapshot.related.values(),
        (bystander.obj for bystander in snapshot.bystanders),
    )
    history = snapshot.history.fingerprint if snapshot.history else None
    return hash((history, *(obj.content_version for obj in objects), *bodies))
