"""Reads the body of a reply, within the size limit and the memory that all replies share."""

import asyncio
import io
from collections.abc import Awaitable, Callable

from metacontroller.hooks.deadlines import Deadlines
from metacontroller.hooks.memory import Reservation
from metacontroller.protocol.limits import MIB, ReplyLimits

_PACE_SECONDS = 3
_PACE_BYTES = 3 * MIB
"""How much a reply must grow every `_PACE_SECONDS` if it holds a slot while other replies wait for one."""


class Abandoned(Exception):
    """Raised when we stop reading a reply. The message says what the hook did."""


def check_size(size: int, limits: ReplyLimits) -> None:
    """Raise Abandoned if a reply of `size` bytes exceeds the limit."""
    if size > limits.size:
        raise Abandoned(
            f"sent a reply of more than {limits.size / MIB:g} MiB; return less, or raise --max-reply-size"
        )


async def read_body(
    read: Callable[[], Awaitable[bytes]], reservation: Reservation, deadlines: Deadlines, limits: ReplyLimits
) -> bytes:
    """Call `read` until it returns no bytes, and return the whole body. Waits for memory when needed."""
    pace = _Pace(reservation)
    # An exception's traceback keeps this frame alive, and would keep the text with it. Closing the buffer
    # frees the text.
    with io.BytesIO() as body:
        while chunk := await (pace.read(read) if reservation.has_slot else read()):
            body.write(chunk)
            check_size(body.tell(), limits)
            had_slot = reservation.has_slot
            if not reservation.add_text(len(chunk)):
                with deadlines.stopped():
                    await reservation.wait_for_room()
            elif reservation.has_slot and not had_slot:
                deadlines.update()
            if reservation.received > limits.size_of_all_revisions:
                raise Abandoned(
                    f"sent more than {limits.size_of_all_revisions / MIB:g} MiB for the revisions of one"
                    " parent; return less, or raise --max-reply-size"
                )
        return body.getvalue()


class _Pace:
    """Abandons a reply that stalls or arrives too slowly, but only while other replies wait for a slot."""

    def __init__(self, reservation: Reservation) -> None:
        self._reservation = reservation
        self._goal = 0
        self._deadline = 0.0

    async def read(self, read: Callable[[], Awaitable[bytes]]) -> bytes:
        while True:
            if self._reservation.received >= self._goal:
                self._start_period()
            try:
                async with asyncio.timeout_at(self._deadline):
                    return await read()
            except TimeoutError:
                if self._reservation.received < self._goal and self._reservation.holds_up_others:
                    raise Abandoned(
                        f"stalled after {self._reservation.received / MIB:.0f} MiB of its reply,"
                        " while other large replies were waiting for memory"
                    ) from None
                self._start_period()

    def _start_period(self) -> None:
        self._goal = self._reservation.received + _PACE_BYTES
        self._deadline = asyncio.get_running_loop().time() + _PACE_SECONDS
