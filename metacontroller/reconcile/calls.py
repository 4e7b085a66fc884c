"""One call of a hook within a sync, and what the log says of it."""

from contextlib import suppress

import msgspec

from metacontroller.hooks.client import HookClient
from metacontroller.model import jsontext, secrets
from metacontroller.model.errors import HookFailed
from metacontroller.model.schema import M
from metacontroller.plan.writes import Problem
from metacontroller.protocol.decoding import decode_reply
from metacontroller.reconcile.turn import Turn
from metacontroller.runtime import logs
from metacontroller.runtime.logs import log


async def call(turn: Turn, hook: HookClient, request: bytes, revision: str = "") -> bytes:
    turn.binding.cluster.fence()
    try:
        reply = await hook.call(request, turn.state.uid, revision)
    except HookFailed:
        turn.report.guard_values(values=hook.credentials.secrets)
        raise
    if logs.wants(logs.BODIES):
        shown = {"reply": _shown(turn, reply), "request": _shown(turn, request)}
        log.debug("hook bodies", controller=turn.binding.label, parent=str(turn.ref), hook=hook.name, **shown)
    return reply


def decode(turn: Turn, model: type[M], hook: HookClient, body: bytes) -> M:
    def warn(message: str) -> None:
        turn.report.problems.append(Problem("ReplyWarning", message, failing=False))

    return decode_reply(model, hook.name, body, strict=hook.strict, warn=warn)


def _shown(turn: Turn, body: bytes) -> str:
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        value = jsontext.decode(body)
        turn.report.guard_values(value)
        return turn.report.scrub(jsontext.encode(secrets.masked(value)).decode())
    return f"({len(body)} bytes that cannot be shown as JSON)"
