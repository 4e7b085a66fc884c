"""Keeps one cache current, by listing a resource and then watching it.

Each scope of the cache has its own loop. The loop lists the objects, watches from the list's resourceVersion,
and resumes from the last event whenever the watch ends (see kube/position.py). Failures are retried with
backoff. A resource that cannot be watched is polled instead.

The loop lists again whenever resuming could miss changes. The usual cause is an expired resourceVersion. The
harder one is etcd being restored from a backup: versions then go backwards, and the server accepts a watch
from a version that it has not reached but sends nothing. So after a watch ends early we first check that the
server is not behind us, and after the server was unreachable we always list again.

A stale cache can cause wrong writes, so the informer gives its callers these ways to wait for a fresh one:

- `loaded` waits for the first list, because an empty cache looks as if every child were missing.
- `catch_up` waits for a list that began after a given moment, such as when this replica took over parents
  that another replica had been writing.
- `was_current_since` reports whether there has been a gap, a period in which the watch is known to have been
  failing or missing events.
- `invalidate` and `refresh` let a writer read an object again when the outcome of its write is unknown.
  kube/cache.py explains how all other writes are read back.
"""

import asyncio
import math
import random
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from metacontroller.kube import client, requests
from metacontroller.kube.cache import Cache, is_older
from metacontroller.kube.invalidations import WriterId
from metacontroller.kube.position import Position
from metacontroller.kube.reads import Reader
from metacontroller.model import lists, objects
from metacontroller.model.backoff import Backoff
from metacontroller.model.errors import ApiError, Error, Forbidden, InternalError, NotReady, ResourceNotFound
from metacontroller.model.objects import CachedObject, Key
from metacontroller.runtime.logs import log
from metacontroller.runtime.tasks import unless, wait

WATCH_SECONDS = (60, 100)
"""The range from which each watch's timeout is chosen.

An idle resource gets no bookmarks, so a quiet watch looks like a dead connection until it ends on time.
"""
OVERDUE_SECONDS = 10
"""How long after its timeout we wait for the server to end a watch, before we treat it as dead."""
POLL_SECONDS = 10
"""How often a resource without a watch is listed."""
_RETRY = Backoff(0.05, 4)
_QUIET_RELISTS = 3
"""How many failures in a row may precede an expired watch before the expiry is reported as a failure."""


@dataclass
class _Attempt:
    """The progress of one attempt to list and watch a scope."""

    scope: str
    position: Position
    began: float
    earlier_failures: int
    verb: Literal["list", "watch"] = "list"
    watching: bool = False


class Informer:
    """Fills a cache from the API server and keeps it current. `name` limits it to objects of that name."""

    def __init__(self, api: client.Client, cache: Cache, name: str = "") -> None:
        self.cache = cache
        self.name = name
        self._api = api
        self._clock = api.clock
        self._reader = Reader(api, cache, name)
        self._polls = not cache.resource.watchable
        self._loading = set(cache.scopes)
        self._failures: dict[str, Error] = {}
        self._progress = asyncio.Event()
        self._listed_at = dict.fromkeys(cache.scopes, -math.inf)
        """When each scope's last complete list was requested."""
        self._list_wanted = {scope: asyncio.Event() for scope in cache.scopes}
        self._list_wanted_after = -math.inf
        self._gap_at = -math.inf
        """The last time at which the watch was known to be missing events."""
        self._gap_closed_at = -math.inf
        """When the last gap was closed by listing every scope again. Infinite while the gap is open."""

    @property
    def loading(self) -> bool:
        """Whether the cache has yet to be filled for the first time."""
        return bool(self._loading)

    @property
    def failure(self) -> Error | None:
        """The error that keeps the cache from staying current, if there is one."""
        return next(iter(self._failures.values()), None)

    @property
    def refusal(self) -> NotReady | None:
        """The current failure, if retrying will not fix it: the resource or our permission is missing."""
        return self.failure if isinstance(self.failure, NotReady) else None

    @property
    def has_invalid(self) -> bool:
        """Whether `refresh` has anything to do for any writer."""
        return bool(self._reader.invalidations)

    async def run(self) -> None:
        """Keep the cache current until cancelled. Every failure is retried."""
        async with asyncio.TaskGroup() as tasks:
            for scope in self.cache.scopes:
                tasks.create_task(self._follow(scope))

    async def loaded(self) -> None:
        """Wait for the first list, or raise the error that made it fail.

        Callers must not use the cache before then, because an empty cache looks as if the objects were
        missing.
        """
        while self._loading:
            if self.failure:
                raise self.failure.with_traceback(None)
            self._progress.clear()
            await self._progress.wait()

    async def catch_up(self, moment: float) -> None:
        """Wait until the cache shows every write made before `moment`, and has the bodies wanted since then.

        This causes a new list, unless one has been requested since `moment`. Raises `failure` if there is
        one.
        """
        self._list_wanted_after = max(self._list_wanted_after, moment)
        while behind := [scope for scope, listed_at in self._listed_at.items() if listed_at < moment]:
            for scope in behind:
                self._list_wanted[scope].set()
            if self.failure:
                raise self.failure.with_traceback(None)
            self._progress.clear()
            await self._progress.wait()

    async def was_current_since(self, moment: float) -> bool:
        """Return whether the cache has had no known gap since `moment`.

        If there was a gap, this waits for it to close before returning False. Closing a gap takes a list,
        because a watch that has resumed may still be delivering the events that it missed.
        """
        if self._gap_closed_at < moment:
            return True
        await self.catch_up(self._gap_at)
        return False

    def invalidate(self, key: Key, writer: WriterId) -> None:
        """Make this writer's next `refresh` read an object. A key with no name means its whole namespace."""
        self._reader.invalidations.add(writer, key)

    async def refresh(self, writer: WriterId) -> None:
        """Read the objects that this writer has invalidated.

        Other writers' invalidations are not read, so they can neither delay this call nor make it fail.
        """
        await self._reader.refresh(writer)

    async def fetch_bodies(self, objects: Collection[CachedObject]) -> None:
        """Fetch the bodies of these cached objects.

        A subscriber must already want them, or they are dropped.
        """
        await self._reader.fetch_bodies(objects)

    async def _follow(self, scope: str) -> None:
        position = Position(replays=not self.cache.resource.built_in)
        failures = 0
        while True:
            attempt = _Attempt(scope, position, self._clock.now(), failures)
            try:
                await (self._poll(attempt) if self._polls else self._list_and_watch(attempt))
            except ApiError as error:
                self._on_refusal(attempt, error)
            except Error as error:
                self._on_disconnection(attempt, error)
            except Exception:
                log.exception("a watch crashed", resource=str(self.cache.resource))
                self._report(scope, InternalError(f"the watch of {self.cache.resource} crashed; see the log"))
                position.reset()
            now = self._clock.now()
            position.end_watch(now)
            was_healthy = attempt.verb == "watch" and now - attempt.began > _RETRY.maximum
            failures = 1 if was_healthy else failures + 1
            await asyncio.sleep(_RETRY.delay(failures, random.random()))

    async def _poll(self, attempt: _Attempt) -> None:
        while True:
            await self._list(attempt.scope)
            self._report(attempt.scope, None)
            await wait(self._list_wanted[attempt.scope], POLL_SECONDS)

    async def _list_and_watch(self, attempt: _Attempt) -> None:
        position = attempt.position
        if position.unverified and await self._server_went_back(attempt):
            log.warning("resource versions went back; listing again", resource=str(self.cache.resource))
            self._start_over(attempt)
        position.unverified = False
        list_wanted = self._list_wanted[attempt.scope]
        while True:
            if not position.version or list_wanted.is_set():
                attempt.verb = "list"
                attempt.watching = False
                position.reset(await self._list(attempt.scope))
            attempt.verb = "watch"
            await unless(list_wanted, self._watch(attempt))
            if not list_wanted.is_set():
                return

    async def _server_went_back(self, attempt: _Attempt) -> bool:
        """Whether the server's resourceVersion is behind ours, as after a restore of etcd.

        A watch would not reveal this. The server accepts a version that it has not reached, and sends
        nothing.
        """
        query = {**requests.named(self.name), "limit": "1"}
        page = await self._api.page(self.cache.resource, attempt.scope, query)
        return is_older(page.version, than=attempt.position.version)

    async def _list(self, scope: str) -> str:
        began = self._clock.now()
        last_invalidation = self._reader.invalidations.latest
        self.cache.begin_list(scope)
        async for page in self._api.pages(self.cache.resource, scope, **requests.named(self.name)):
            self.cache.listed(scope, page.objects)
        self.cache.end_list(scope, page.version)
        self._settle(scope, last_invalidation)
        self._listed_at[scope] = began
        if self._gap_closed_at == math.inf and min(self._listed_at.values()) >= self._gap_at:
            self._gap_closed_at = self._clock.now()
        if began >= self._list_wanted_after:
            self._list_wanted[scope].clear()
        self._progress.set()
        return page.version

    async def _watch(self, attempt: _Attempt) -> None:
        scope = attempt.scope
        seconds = random.randint(*WATCH_SECONDS)
        query = {
            "resourceVersion": attempt.position.version,
            "timeoutSeconds": str(seconds),
            "allowWatchBookmarks": "true",
            **requests.named(self.name),
        }
        last_invalidation = self._reader.invalidations.latest
        began = self._clock.now()
        async with self._api.watch(self.cache.resource, scope, query, seconds + OVERDUE_SECONDS) as lines:
            attempt.watching = True
            self._report(scope, None)
            async for line in lines:
                self._handle_event(attempt, line)
        lasted = self._clock.now() - began
        if lasted < seconds - 1:
            # The watch ended cleanly but early, which is what a server does when it shuts down. The next
            # server may have a restored etcd.
            attempt.position.unverified = True
        elif lasted > client.DEADLINE:
            # The watch outlasted the deadline of any write sent before it began, so it has delivered the
            # outcome of all of them. Clear their invalidations, including those of writers that will never
            # call `refresh` again.
            self._settle(scope, last_invalidation)

    def _settle(self, scope: str, up_to: int) -> None:
        self._reader.invalidations.settle_all(up_to, covered=lambda key: self.cache.scope_of(key[0]) == scope)

    def _handle_event(self, attempt: _Attempt, line: bytes) -> None:
        event, body = lists.parse_event(line)
        if event == "ERROR":
            raise client.refusal(500, body)
        obj = objects.parse(self.cache.resource, body)
        if event == "BOOKMARK":
            attempt.position.bookmark(obj.version)
        elif not attempt.position.advance(obj.version, self._clock.now()):
            self.cache.replayed(obj)
            return
        self.cache.watched(attempt.scope, event, obj)

    def _on_refusal(self, attempt: _Attempt, error: ApiError) -> None:
        if attempt.verb == "watch" and error.code == 405:
            self._polls = True
            return
        if error.code in (404, 410):
            attempt.position.reset()
            self._note_gap()
        elif error.code == 504 or (error.code >= 500 and not attempt.watching):
            self._start_over(attempt)
        expired = attempt.verb == "watch" and error.code == 410
        if not expired or attempt.earlier_failures > _QUIET_RELISTS:
            self._report(attempt.scope, self._explain_refusal(attempt, error))

    def _on_disconnection(self, attempt: _Attempt, error: Error) -> None:
        if attempt.watching:
            attempt.position.unverified = True
        else:
            self._start_over(attempt)
        # A watch that breaks after running for a while is routine, so do not report it. If the problem
        # persists, the next attempt fails too and reports it.
        if not attempt.watching or self._clock.now() - attempt.began < 1:
            self._report(attempt.scope, error)

    def _start_over(self, attempt: _Attempt) -> None:
        """Discard the watch position and the cache's version history, so that the next attempt lists again.

        A server that was down may come back with a restored etcd. Its versions would soon pass ours, and then
        comparing versions could no longer detect the restore.
        """
        attempt.position.reset()
        self.cache.forget_history(attempt.scope)
        self._note_gap()

    def _note_gap(self) -> None:
        if not self._loading:
            self._gap_at = self._clock.now()
            self._gap_closed_at = math.inf

    def _explain_refusal(self, attempt: _Attempt, error: ApiError) -> Error:
        subject = f"{self.cache.resource} {self.name}".strip()
        if error.code == 403:
            where = f"in the namespace {attempt.scope}" if attempt.scope else "across the cluster"
            return Forbidden(
                f"metacontroller may not {attempt.verb} {subject} {where}; grant it list and watch ({error})"
            )
        if error.code == 404:
            return ResourceNotFound(
                f"the cluster does not serve {subject} in {self.cache.resource.api_version}"
            )
        return error.during(f"{attempt.verb} {subject}")

    def _report(self, scope: str, failure: Error | None) -> None:
        was_failing = bool(self._failures)
        if failure is None:
            self._loading.discard(scope)
            if self._failures.pop(scope, None):
                log.info("watch recovered", resource=str(self.cache.resource))
        else:
            if scope not in self._failures and scope not in self._loading:
                log.warning("watch failed", resource=str(self.cache.resource), error=str(failure))
            self._failures[scope] = failure
            self._note_gap()
        self._progress.set()
        if was_failing != bool(self._failures):
            for subscriber in self.cache.subscribers:
                if subscriber.watch_changed:
                    subscriber.watch_changed()
