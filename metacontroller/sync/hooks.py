"""Calls a parent's hooks, and decodes their replies."""

from collections.abc import Callable, Collection, Container, Sequence
from itertools import chain
from typing import NamedTuple

from metacontroller.hooks.client import HookClient
from metacontroller.hooks.memory import Reservation
from metacontroller.model import secrets
from metacontroller.model.errors import Conflict, HookFailed
from metacontroller.model.objects import SECRETS, CachedObject
from metacontroller.model.schema import M
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.snapshot import Snapshot
from metacontroller.protocol import limits
from metacontroller.protocol.decoding import decode_reply
from metacontroller.protocol.replies import Reply
from metacontroller.runtime import logs, redaction
from metacontroller.runtime.logs import log
from metacontroller.runtime.tasks import TimeSlicer, background
from metacontroller.sync import logged_bodies, observe
from metacontroller.sync.context import Environment
from metacontroller.sync.reader import Reader


class RawReplies(NamedTuple):
    """The hook's reply for each revision, the latest first, not yet decoded."""

    hook: HookClient
    reservation: Reservation
    bodies: Sequence[bytes]
    fingerprint: int
    """Of the replies and of every object in the request."""


async def call_hooks(
    env: Environment, ref: ParentRef, seen: Snapshot, reservation: Reservation, triggers: Sequence[str]
) -> RawReplies:
    """Call the sync or finalize hook for the parent as it is, and at once for each older revision."""
    assert seen.phase.hook
    hook = env.hooks[seen.phase.hook]
    redaction.learn_objects(SECRETS, seen.decisions.replaced_secrets)

    async def call_for(parent: CachedObject, revision: str = "") -> bytes:
        request = observe.hook_request(seen, hook.version, env.body, parent)
        return await call(env, ref, hook, reservation, request, parent.uid, revision)

    began = env.clock.now()
    if seen.history and seen.history.parents:
        async with background() as tasks:
            older = [tasks.start(call_for(parent, name)) for name, parent in seen.history.parents.items()]
            bodies = [await call_for(seen.parent)]
            bodies += [await task for task in older]
    else:
        bodies = [await call_for(seen.parent)]
    if logs.wants(logs.DIFFS):
        log.debug(
            "hook called",
            controller=env.spec.label,
            parent=str(ref),
            hook=hook.name,
            trigger=", ".join(triggers),
            seconds=round(env.clock.now() - began, 4),
        )
    return RawReplies(hook, reservation, bodies, _fingerprint(seen, bodies))


async def decode_replies(env: Environment, reader: Reader, seen: Snapshot, raw: RawReplies) -> list[Reply]:
    """The replies as values. Raises if one is malformed, or if the parent was deleted during the call."""
    known = seen.cache.children.by_digest
    in_use = [env.spec.type.WORDS.children] if any(seen.children.values()) else []
    if env.spec.type.patch_finalizer in seen.parent.finalizers:
        in_use.append("patches")
    replies = await decode(
        env.spec.type.REPLY,
        raw.hook,
        raw.reservation,
        raw.bodies,
        reader.slicer,
        warn=reader.warn_of_reply,
        known=known,
        in_use=in_use,
    )
    current = env.caches.parent(reader.ref)
    if current is None or current.uid != seen.parent.uid or current.terminating != seen.parent.terminating:
        raise Conflict(f"{reader.ref} was deleted during the sync")
    for body, reply in zip(raw.bodies, replies, strict=True):
        if secrets.may_be_in(body):
            redaction.learn_json([child.content for child in reply.desired])
            redaction.learn_json(reply.patches)
    return replies


async def call(
    env: Environment,
    ref: ParentRef,
    hook: HookClient,
    reservation: Reservation,
    request: bytes,
    uid: str,
    revision: str = "",
) -> bytes:
    """One call of any hook, about the parent with this UID."""
    # The request has the controller in it, so the hook may quote the URL of any of its hooks.
    redaction.learn_values(env.spec.type.spec.private_url_parts)
    try:
        reply = await hook.call(request, reservation, uid, revision)
    except HookFailed:
        redaction.learn_values(hook.credentials.secrets)
        raise
    if logs.wants(logs.BODIES):
        words = env.spec.type.WORDS
        shown = logged_bodies.shown(request, reply, words=words, field_manager=env.spec.field_manager)
        log.debug("hook bodies", controller=env.spec.label, parent=str(ref), hook=hook.name, **shown)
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
    """Any hook's replies as values, once there is memory for them. Raises HookFailed if one is unfit."""
    shapes = [await slicer.finish(limits.shape_of(body, hook.limits)) for body in bodies]
    limits.check_shapes(hook.name, shapes, hook.limits)
    await reservation.wait_to_decode(sum(map(limits.decoded_size, bodies, shapes)))
    replies = []
    for body, shape in zip(bodies, shapes, strict=True):
        steps = decode_reply(
            model,
            hook.name,
            body,
            shape,
            hook.limits,
            strict=hook.strict,
            warn=warn,
            known=known,
            in_use=in_use,
        )
        replies.append(await slicer.finish(steps))
    return replies


def _fingerprint(seen: Snapshot, bodies: Sequence[bytes]) -> int:
    objects = chain(*seen.children.values(), *seen.related.values(), (each.obj for each in seen.bystanders))
    history = seen.history.fingerprint if seen.history else None
    return hash((seen.parent.content_version, history, *(obj.content_version for obj in objects), *bodies))
