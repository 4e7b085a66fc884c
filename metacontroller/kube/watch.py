"""Keeps one store current: list, then watch, resume, and list again when the server has lost our place."""

import asyncio
import random
import time
from collections.abc import Collection

from metacontroller.kube import client
from metacontroller.kube.store import Store
from metacontroller.model import objects
from metacontroller.model.errors import ApiError, Error, Forbidden, NotReady, ResourceNotFound
from metacontroller.model.objects import Entry, Key
from metacontroller.runtime.backoff import Backoff
from metacontroller.runtime.logs import log

WATCH_SECONDS = (60, 100)
"""Idle kinds get no bookmarks, so only its end tells a quiet watch from a dead one."""
OVERDUE_SECONDS = 10
_RETRY = Backoff(0.05, 4)
_READ_SINGLY = 10


class Watch:
    def __init__(self, api: client.Client, store: Store, name: str = "") -> None:
        self.store, self.name = store, name
        self._api = api
        self._loading = set(store.scopes)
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
            for scope in self.store.scopes:
                tasks.create_task(self._follow(scope))

    async def loaded(self) -> None:
        """Wait for the first list, or raise why it failed: an empty store would look like missing objects."""
        while self._loading:
            if self.failure:
                raise self.failure.with_traceback(None)
            self._progress.clear()
            await self._progress.wait()

    def doubt(self, key: Key) -> None:
        """The store may be wrong about this object, or with no name about any in the namespace."""
        self._doubts[key] = object()

    @property
    def doubtful(self) -> bool:
        return bool(self._doubts)

    async def verify(self) -> None:
        """Read every object that is in doubt."""
        async with self._reading:
            doubts = dict(self._doubts)
            await self._read(doubts)
            for key, token in doubts.items():
                # A doubt that was raised again during the read still stands.
                if self._doubts[key] is token:
                    del self._doubts[key]

    async def fill(self, slim: Collection[Entry]) -> None:
        """Fetch the bodies of these entries, which a subscriber must want by now."""
        async with self._reading:
            now = (self.store.entries.get(entry.key) for entry in slim)
            await self._read([entry.key for entry in now if entry and entry.body is None])

    async def _read(self, keys: Collection[Key]) -> None:
        store = self.store
        unseen = {key: store.entries[key].uid for key in keys if key in store.entries}
        if len(keys) > max(_READ_SINGLY, len(store.entries) // 100):
            namespaces = {namespace for namespace, _ in keys}
            keys = [(scope, self.name) for scope in (namespaces if len(namespaces) == 1 else store.scopes)]
        for namespace, name in keys:
            async for page in self._api.pages(store.resource, namespace, **client.named(name)):
                for entry in page.entries:
                    unseen.pop(entry.key, None)
                    store.written(entry)
        for key, uid in unseen.items():
            store.deleted(key, uid)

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
                log.exception("a watch crashed", resource=str(self.store.resource))
                self._report(scope, Error(f"the watch of {self.store.resource} crashed; see the log"))
                version = ""
            healthy = verb == "watch" and time.monotonic() - began > _RETRY.maximum
            failures = 1 if healthy else failures + 1
            await asyncio.sleep(_RETRY.delay(failures))

    async def _list(self, scope: str) -> str:
        self.store.begin_list(scope)
        async for page in self._api.pages(self.store.resource, scope, **client.named(self.name)):
            self.store.listed(scope, page.entries)
        self.store.end_list(scope, page.version)
        return page.version

    def _open(self, scope: str, version: str) -> client.Lines:
        seconds = random.randint(*WATCH_SECONDS)
        query = {"resourceVersion": version, "timeoutSeconds": str(seconds), "allowWatchBookmarks": "true"}
        return self._api.watch(
            self.store.resource, scope, query | client.named(self.name), seconds + OVERDUE_SECONDS
        )

    def _take(self, scope: str, line: bytes) -> str:
        event, body = objects.parse_event(line)
        if event == "ERROR":
            raise client.refusal(500, body)
        entry = objects.parse(self.store.resource, body)
        self.store.watched(scope, event, entry)
        return entry.version

    def _explained(self, error: ApiError, verb: str, scope: str) -> Error:
        what = f"{self.store.resource} {self.name}".strip()
        if error.code == 403:
            where = f"in the namespace {scope}" if scope else "across the cluster"
            return Forbidden(
                f"metacontroller may not {verb} {what} {where}; grant it list and watch ({error})"
            )
        if error.code == 404:
            return ResourceNotFound(f"the cluster does not serve {what} in {self.store.resource.api_version}")
        return error.during(f"{verb} {what}")

    def _report(self, scope: str, failure: Error | None) -> None:
        if failure is None:
            self._loading.discard(scope)
            if self._failures.pop(scope, None):
                log.info("watch recovered", resource=str(self.store.resource))
        else:
            if scope not in self._failures and scope not in self._loading:
                log.warning("watch failed", resource=str(self.store.resource), error=str(failure))
            self._failures[scope] = failure
        self._progress.set()
