"""Which of one parent's requests overlap, when each takes a while."""

import asyncio
import threading
import time
from collections import Counter

from metacontroller.kube.client import connect
from metacontroller.model.objects import NAMESPACES
from metacontroller.runtime.fan_out import MAX_FOR_A_CALLER
from tests.rig.api import obj, rule
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually
from tests.unit.virtual_time import ManualClock


class Overlaps:
    """Holds each request about a child for a moment, and notes what is under way meanwhile."""

    def __init__(self):
        self.peaks = Counter()
        self.together = set()
        self._running = Counter()
        self._lock = threading.Lock()

    def __call__(self, method, path):
        plural = next((each for each in ("configmaps", "serviceaccounts") if f"/{each}" in path), None)
        if method == "GET" or plural is None:
            return
        request = "dry run" if "dryRun" in path else f"{method} {plural}"
        with self._lock:
            self._running[request] += 1
            self.peaks |= self._running
            self.together.add(frozenset(+self._running))
        time.sleep(0.1)
        with self._lock:
            self._running[request] -= 1


def test_requests_for_one_kind_overlap_and_those_for_different_kinds_do_not(scene, api, relay):
    relay.refuse = overlaps = Overlaps()
    scene.start(kubeconfig=relay.kubeconfig)
    scene.composite(scene.hook(from_spec), rule("ConfigMap", "Recreate"), rule("ServiceAccount"))
    accounts = [obj("ServiceAccount", f"a{number}") for number in range(8)]
    scene.thing(want=[*(config(f"c{number}", v="1") for number in range(40)), *accounts])
    eventually(lambda: len(api.names("ConfigMap")) == 40, "the children")
    scene.want(*(config(f"c{number}", v="2") for number in range(10)), *accounts)
    eventually(lambda: [each["data"]["v"] for each in api.list("ConfigMap")] == ["2"] * 10, "their change")

    assert overlaps.peaks.keys() == {
        "POST serviceaccounts",
        "POST configmaps",
        "dry run",
        "DELETE configmaps",
    }
    assert all(1 < peak <= MAX_FOR_A_CALLER for peak in overlaps.peaks.values()), overlaps.peaks
    assert {len(each) for each in overlaps.together} == {1}


def test_a_parent_writes_one_at_a_time_while_the_rate_limit_has_nothing_to_spare(scene, api, relay):
    relay.refuse = overlaps = Overlaps()
    scene.start("--client-go-qps=50", "--client-go-burst=1", kubeconfig=relay.kubeconfig)
    scene.composite(scene.hook(from_spec), rule("ConfigMap"))
    scene.thing(want=[config(f"c{number}") for number in range(5)])
    eventually(lambda: len(api.names("ConfigMap")) == 5, "the children")
    assert overlaps.peaks == {"POST configmaps": 1}


def test_after_a_429_no_request_is_spare_for_twice_its_retry_after(relay):
    async def spare_after(*pauses):
        async with connect(str(relay.kubeconfig), None, clock=clock) as client:
            await client.read(NAMESPACES, ("", "default"))
            found = []
            for seconds in pauses:
                clock.seconds += seconds
                found.append(client.spare_requests())
            return found

    clock, refusals = ManualClock(), [429]
    relay.refuse = lambda *_: refusals.pop() if refusals else None
    assert asyncio.run(spare_after(0, 1.9, 0.2)) == [0, 0, 16]
