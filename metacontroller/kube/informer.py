"""Keeps one store current: list, then watch, resume, and list again when the server has lost our place."""

import asyncio
import random
import time
from collections.abc import Collection

from metacontroller.kube import client
from metacontroller.kube.cache import Cache
from metacontroller.model import objects
from metacontroller.model.backoff import Backoff
from metacontroller.model.errors import ApiError, Error, Forbidden, NotReady, ResourceNotFound
from metacontroller.model.objects import CachedObject, Key
from metacontroller.runtime.logs import log

WATCH_SECONDS = (60, 100)
"""Idle kinds get no bookmarks, so only its end tells a quiet watch from a dead one."""
OVERDUE_SECONDS = 10
_RETRY = Backoff(0.05, 4)
_READ_SINGLY = 10


class Informer:
    def __init__(self, api: client.Client, cache: Cache, name: str = "") -> None:
        self.cache, self.name = cache, name
        self._api = api
        self._loading = set(cache.scopes)
        self._failures: dict[str, Error] = {}
        self._progress = asyncio.Event()
        self._doubts: dict[Key, object] = {}
        self._reading = asyncio.Lock()

    @property
    def loading(self) -> bool:
        return bool(self._loading)

    @property
    def failure(self) -> Error | None:
        """Why the store is not being kept current, if it is not."""
        return next(iter(self._failures.values()), None)

    @property
    def refusal(self) -> NotReady | None:
        """A failure that waiting will not mend: the resource or our right to it is gone."""
        return self.failure if isinstance(self.failure, NotReady) else None

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for scope in self.cache.scopes:
                tasks.create_task(self._follow(scope))

    async def loaded(self) -> None:
        """Wait for the first list, or raise why it failed: an empty store would look like missing objects."""
        while self._loading:
            if self.failure:
                raise self.failure.with_traceback(None)
            self._progress.clear()
            await self._progress.wait()

    def invalidate(self, key: Key) -> None:
        """The store may be wrong about this object, or with no name about any in the namespace."""
        self._doubts[key] = object()

    @property
    def has_invalid(self) -> bool:
        return bool(self._doubts)

    async def refresh(self) -> None:
        """Read every object that is in doubt."""
        async with self._reading:
            doubts = dict(self._doubts)
            await self._read(doubts)
            for key, token in doubts.items():
                # A doubt that was raised again during the read still stands.
                if self._doubts[key] is token:
                    del self._doubts[key]

    async def fetch_bodies(self, without_body: Collection[CachedObject]) -> None:
        """Fetch the bodies of these entries, which a subscriber must want by now."""
        async with self._reading:
            now = (self.cache.objects.get(obj.key) for obj in without_body)
            await self._read([obj.key for obj in now if obj and obj.body is None])

    async def _read(self, keys: Collection[Key]) -> None:
        cache = self.cache
        unseen = {key: cache.objects[key].uid for key in keys if key in cache.objects}
        if len(keys) > max(_READ_SINGLY, len(cache.objects) // 100):
            namespaces = {namespace for namespace, _ in keys}
            keys = [(scope, self.name) for scope in (namespaces if len(namespaces) == 1 else cache.scopes)]
        for namespace, name in keys:
            async for page in self._api.pages(cache.resource, namespace, **client.named(name)):
                for obj in page.objects:
                    unseen.pop(obj.key, None)
                    cache.written(obj)
        for key, uid in unseen.items():
            cache.deleted(key, uid)

    async def _follow(self, scope: str) -> None:
        version, failures = "", 0
        while True:
            began, verb, opened = time.monotonic(), "list", False
            try:
                version = version or await self._list(scope)
                verb = "watch"
                async with self._open(scope, version) as lines:
                    opened = True
                    self._report(scope, None)
                    async for line in lines:
                        version = self._take(scope, line)
            except ApiError as error:
                if error.code in (404, 410, 504):
                    version = ""
                if (verb, error.code) != ("watch", 410) or failures > 3:
                    self._report(scope, self._explained(error, verb, scope))
            except Error as error:
                # A watch that breaks after a good while is routine, and the next one tells if it is more.
                if not opened or time.monotonic() - began < 1:
                    self._report(scope, error)
            except Exception:
                log.exception("a watch crashed", resource=str(self.cache.resource))
                self._report(scope, Error(f"the watch of {self.cache.resource} crashed; see the log"))
                version = ""
            healthy = verb == "watch" and time.monotonic() - began > _RETRY.maximum
            failures = 1 if healthy else failures + 1
            await asyncio.sleep(_RETRY.delay(failures, random.random()))

    async def _list(self, scope: str) -> str:
        self.cache.begin_list(scope)
        async for page in self._api.pages(self.cache.resource, scope, **client.named(self.name)):
            self.cache.listed(scope, page.objects)
        self.cache.end_list(scope, page.version)
        return page.version

    def _open(self, scope: str, version: str) -> client.Lines:
        seconds = random.randint(*WATCH_SECONDS)
        query = {"resourceVersion": version, "timeoutSeconds": str(seconds), "allowWatchBookmarks": "true"}
        return self._api.watch(
            self.cache.resource, scope, query | client.named(self.name), seconds + OVERDUE_SECONDS
        )

    def _take(self, scope: str, line: bytes) -> str:
        event, body = objects.parse_event(line)
        if event == "ERROR":
            raise client.refusal(500, body)
        obj = objects.parse(self.cache.resource, body)
        self.cache.watched(scope, event, obj)
        return obj.version

    def _explained(self, error: ApiError, verb: str, scope: str) -> Error:
        what = f"{self.cache.resource} {self.name}".strip()
        if error.code == 403:
            where = f"in the namespace {scope}" if scope else "across the cluster"
            return Forbidden(
                f"metacontroller may not {verb} {what} {where}; grant it list and watch ({error})"
            )
        if error.code == 404:
            return ResourceNotFound(f"the cluster does not serve {what} in {self.cache.resource.api_version}")
        return error.during(f"{verb} {what}")

    def _report(self, scope: str, failure: Error | None) -> None:
        if failure is None:
            self._loading.discard(scope)
            if self._failures.pop(scope, None):
                log.info("watch recovered", resource=str(self.cache.resource))
        else:
            if scope not in self._failures and scope not in self._loading:
                log.warning("watch failed", resource=str(self.cache.resource), error=str(failure))
            self._failures[scope] = failure
        self._progress.set()
