"""Watches a working manager for what would get it restarted: a slow /healthz or a stale Lease."""

import threading
import time
from datetime import UTC, datetime

import requests

from tests.rig.api import Api
from tests.rig.manager import Manager

LEASE = "metacontroller"


class Vitals(threading.Thread):
    def __init__(self, manager: Manager, api: Api) -> None:
        super().__init__(daemon=True)
        self.manager, self.api = manager, api.within("default")
        self.slowest_health_ms = 0.0
        self.failed_health_checks = 0
        self.lease_ages: list[float] = []
        self._done = threading.Event()
        self.start()

    def run(self) -> None:
        listening = False
        while not self._done.wait(0.25):
            began = time.monotonic()
            try:
                healthy = self.manager.health("/healthz").ok
            except requests.RequestException:
                self.failed_health_checks += listening
            else:
                self.failed_health_checks += not healthy
                listening = True
            self.slowest_health_ms = max(self.slowest_health_ms, (time.monotonic() - began) * 1000)
            self._read_lease()

    def finish(self) -> None:
        """Stop watching, if that is still to do."""
        assert self._done.is_set() or self.is_alive(), "the vitals were not watched to the end"
        self._done.set()
        self.join()

    def _read_lease(self) -> None:
        asked = datetime.now(UTC)
        if lease := self.api.get("Lease", LEASE):
            age = asked - datetime.fromisoformat(lease["spec"]["renewTime"])
            self.lease_ages.append(age.total_seconds())
