"""Records Events in the background, so that no sync waits for one or fails over one."""

import asyncio
import hashlib
import itertools
import random
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from metacontroller.kube import client
from metacontroller.model import names
from metacontroller.model.backoff import Backoff
from metacontroller.model.errors import ApiError, Error
from metacontroller.model.objects import EVENTS, CachedObject, Key, Resource
from metacontroller.runtime import logs
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.rate_limit import TokenBucket
from metacontroller.runtime.redaction import redact

LONGEST_MESSAGE = 1024
_MOST_WAITING = 10_000
_MOST_VITAL = 5 * _MOST_WAITING
_MOST_REMEMBERED = 4096
_REPEAT_SECONDS = 5
_RETRY = Backoff(0.25, 8)
_TRIES = 8


class _Event(NamedTuple):
    resource: Resource
    key: Key
    uid: str
    warning: bool
    reason: str
    message: str


@dataclass(slots=True)
class _Tally:
    count: int = 0
    queued_at: float | None = None
    stored: bool = False


class Recorder:
    def __init__(self, api: client.Client, rate: float, burst: int, clock: Clock) -> None:
        self._clock = clock
        self._api, self._rate, self._burst = api, rate, burst
        self._waiting: asyncio.PriorityQueue[tuple[bool, int, _Event, _Tally]] = asyncio.PriorityQueue()
        self._numbers = itertools.count()
        self._tallies: OrderedDict[_Event, _Tally] = OrderedDict()
        self._budgets: OrderedDict[str, TokenBucket] = OrderedDict()

    def record(
        self, resource: Resource, about: CachedObject, reason: str, message: str, *, warning: bool
    ) -> bool:
        """Queue an Event, within its object's rate limit. True if it is recorded, now or before."""
        event = _Event(resource, about.key, about.uid, warning, redact(reason), publishable(message))
        return self._queue(event, vital=False)

    def record_writes(
        self, resource: Resource, about: CachedObject, reason: str, targets: Sequence[str], why: str
    ) -> None:
        """Queue Events that name every one of `targets`. They go first, and no rate limit drops them."""
        why = redact(why)
        for batch in _batches(targets, LONGEST_MESSAGE - len(why) - 20):
            message = _shortened(f"{reason} {batch}: {why}")
            self._queue(_Event(resource, about.key, about.uid, False, reason, message), vital=True)

    def _queue(self, event: _Event, vital: bool) -> bool:
        tally = self._tallies.setdefault(event, _Tally())
        tally.count += 1
        room = self._waiting.qsize() < (_MOST_VITAL if vital else _MOST_WAITING)
        if room and (vital or self._affordable(event, tally)):
            tally.queued_at = self._clock.now()
            self._waiting.put_nowait((not vital, next(self._numbers), event, tally))
        self._forget()
        return tally.queued_at is not None

    async def run(self) -> None:
        while True:
            _, _, event, tally = await self._waiting.get()
            for failures in range(1, _TRIES):
                try:
                    await self._store(event, tally)
                    break
                except Error as error:
                    if isinstance(error, ApiError) and error.code < 500 and error.code != 429:
                        if error.denied:
                            logs.once(
                                "may not record Events; grant create and patch on events", error=str(error)
                            )
                        break
                    await asyncio.sleep(_RETRY.delay(failures, random.random()))
            self._waiting.task_done()

    async def flush(self) -> None:
        await self._waiting.join()

    def _forget(self) -> None:
        if len(self._tallies) > _MOST_REMEMBERED:
            self._tallies.popitem(last=False)
        if len(self._budgets) > _MOST_REMEMBERED:
            uid, budget = self._budgets.popitem(last=False)
            # To forget a budget is to refill it, and with very many failing parents none would ever run out.
            if budget.tokens() < self._burst:
                self._budgets[uid] = budget

    def _affordable(self, event: _Event, tally: _Tally) -> bool:
        budget = self._budgets.setdefault(event.uid, TokenBucket(self._rate, self._burst, self._clock))
        if tally.queued_at is None:
            affordable = budget.tokens() >= 1
        else:
            # Repeats leave half of the budget for news.
            rested = self._clock.now() - tally.queued_at > _REPEAT_SECONDS
            affordable = rested and budget.tokens() >= max(1, self._burst / 2)
        if affordable:
            budget.reserve()
        return affordable

    async def _store(self, event: _Event, tally: _Tally) -> None:
        namespace, now = event.key[0] or "default", self._clock.timestamp()
        # The same Event has the same name in every run, so a restart adds no copies.
        suffix = hashlib.sha256(repr(event[2:]).encode()).hexdigest()[:16]
        name = f"{event.key[1][:230]}.{suffix}"
        update = {"count": tally.count, "lastTimestamp": now}
        about = {"apiVersion": event.resource.api_version, "kind": event.resource.kind, "uid": event.uid}
        body = update | {
            "metadata": {"name": name},
            "involvedObject": about | {"namespace": event.key[0], "name": event.key[1]},
            "type": "Warning" if event.warning else "Normal",
            "reason": event.reason,
            "message": event.message,
            "firstTimestamp": now,
            "source": {"component": names.COMPONENT},
            "reportingComponent": names.COMPONENT,
        }
        for stored in (tally.stored, not tally.stored):
            try:
                if stored:
                    where = client.path(EVENTS, namespace, name)
                    await self._api.request("PATCH", where, update, content_type=client.MERGE_PATCH)
                else:
                    await self._api.request("POST", client.path(EVENTS, namespace), body)
            except ApiError as error:
                # It has expired, or an earlier run made it.
                if error.code not in (404, 409):
                    raise
            else:
                tally.stored = True
                return


def publishable(message: str) -> str:
    """A message fit for an Event or a status: without Secret values, and short enough."""
    return _shortened(redact(message))


def _batches(targets: Sequence[str], room: int) -> Iterator[str]:
    batch = targets[0]
    for target in targets[1:]:
        if len(batch) + len(target) + 2 > room:
            yield batch
            batch = target
        else:
            batch += f", {target}"
    yield batch


def _shortened(message: str) -> str:
    """The middle goes, since a message ends with its remedy."""
    if len(message) <= LONGEST_MESSAGE:
        return message
    return f"{message[: LONGEST_MESSAGE - 305]} ... {message[-300:]}"
