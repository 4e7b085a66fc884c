"""Leader election on a Lease, in the form that client-go uses, so that v4 and we exclude each other."""

import asyncio
import math
import socket
import uuid
from contextlib import suppress

from metacontroller.kube import client
from metacontroller.model import jsontext
from metacontroller.model.errors import ApiError, Error
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import LEASES, Key
from metacontroller.runtime import metrics
from metacontroller.runtime.clock import Clock
from metacontroller.runtime.logs import log

LEASE_SECONDS = 15
RENEW_DEADLINE = 10
_RENEW_EVERY = 2
_ASK_EVERY = 1
_REQUEST_SECONDS = 3


class Deposed(Error):
    pass


class Leadership:
    def __init__(self, api: client.Client, key: Key, clock: Clock) -> None:
        self._clock = clock
        self.failure: Error | None = None
        """Why the Lease cannot be read or written, if it cannot."""
        self._api, self._key = api, key
        self._identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        self._seen: tuple[Object | None, float] = None, 0.0
        self._good_until = -math.inf
        self._leading = metrics.LEADING.labels(key[1])

    def fence(self) -> None:
        """Checked before each hook call and write, since a paused process wakes with work already queued."""
        if self._clock.now() > self._good_until:
            cause = self.failure or "the API server did not answer in time"
            raise Deposed(f"could not renew {LEASES.describe(self._key)}, so this process stops: {cause}")

    async def acquire(self) -> None:
        log.info("waiting for the Lease", lease=LEASES.describe(self._key), identity=self._identity)
        while not await self._try():
            await asyncio.sleep(_ASK_EVERY)
        self._leading.set(1)
        log.info("leading")

    async def keep(self) -> None:
        """Never returns. Raises Deposed well before anyone else may take the Lease."""
        pause = _RENEW_EVERY
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._good_until - self._clock.now()):
                    await asyncio.sleep(pause)
                    held = await self._try()
                    pause = _RENEW_EVERY if held else _ASK_EVERY
                    if not held and not self.failure:
                        self._good_until = -math.inf
                        self.failure = Error("another process holds it")
            self.fence()

    async def release(self) -> None:
        if self._clock.now() < self._good_until:
            self._good_until = -math.inf
            self._leading.set(0)
            with suppress(Error):
                try:
                    await self._vacate()
                except ApiError:
                    # A renewal that was cancelled on its way may have landed between our read and write.
                    await self._vacate()

    async def _vacate(self) -> None:
        lease = await self._request("GET")
        if lease["spec"].get("holderIdentity") == self._identity:
            lease["spec"] |= {"holderIdentity": "", "leaseDurationSeconds": 1}
            await self._request("PUT", lease)

    async def _try(self) -> bool:
        began = self._clock.now()
        try:
            held = await self._take()
        except Error as error:
            if str(error) != str(self.failure) and not (isinstance(error, ApiError) and error.code == 409):
                log.error("cannot use the Lease", lease=LEASES.describe(self._key), error=str(error))
            self.failure = error
            return False
        self.failure = None
        if held:
            self._good_until = began + RENEW_DEADLINE
        return held

    async def _take(self) -> bool:
        now = self._clock.timestamp("microseconds")
        ours = {"holderIdentity": self._identity, "leaseDurationSeconds": LEASE_SECONDS, "renewTime": now}
        try:
            lease = await self._request("GET")
        except ApiError as error:
            if error.code != 404:
                raise
            spec: Object = ours | {"acquireTime": now, "leaseTransitions": 0}
            await self._request("POST", {"metadata": {"name": self._key[1]}, "spec": spec})
            return True
        spec = lease.get("spec") or {}
        if spec != self._seen[0]:
            self._seen = spec, self._clock.now()
        if spec.get("holderIdentity") != self._identity:
            # Expiry is by our own clock, from when we saw the last renewal, since clocks differ.
            if spec.get("holderIdentity") and self._clock.now() < self._seen[1] + spec.get(
                "leaseDurationSeconds", 0
            ):
                return False
            ours |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", 0) + 1}
        await self._request("PUT", lease | {"spec": spec | ours})
        return True

    async def _request(self, method: str, body: Object | None = None) -> Object:
        path = client.path(LEASES, self._key[0], "" if method == "POST" else self._key[1])
        response = await self._api.request(method, path, body, deadline=_REQUEST_SECONDS, limited=False)
        lease: Object = jsontext.decode(response.body)
        return lease
