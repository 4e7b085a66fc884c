"""One process at a time works, on a Lease in the form that client-go reads and writes."""

import threading
import time
from datetime import UTC, datetime

import pytest

from tests.rig.api import obj
from tests.rig.relay import Relay
from tests.rig.waiting import eventually, steadily


@pytest.fixture
def flags(scene):
    return "--leader-election", f"--leader-election-namespace={scene.name}"


def lease(api):
    return api.get("Lease", "metacontroller")["spec"]


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def test_anothers_lease_is_honoured_while_renewed_and_taken_once_expired(scene, api, flags):
    # The holder's clock is years behind, which must not make its Lease look expired.
    held = {"holderIdentity": "old-0_1", "leaseDurationSeconds": 3600, "leaseTransitions": 4}
    api.create(obj("Lease", "metacontroller", spec=held | {"renewTime": "2001-01-01T00:00:00.000000Z"}))
    hook = scene.hook(lambda _: {})
    scene.composite(hook)
    scene.thing()
    manager = scene.start(*flags)
    steadily(lambda: not hook.calls, "the standby waits", 2)
    assert 'leader_election_master_status{name="metacontroller"} 0' in manager.metrics()

    api.patch("Lease", "metacontroller", spec={"leaseDurationSeconds": 2, "renewTime": now()})
    eventually(scene.status, "it takes over")
    taken = lease(api)
    assert (taken["leaseDurationSeconds"], taken["leaseTransitions"]) == (15, 5)
    assert 'leader_election_master_status{name="metacontroller"} 1' in manager.metrics()
    eventually(lambda: lease(api)["renewTime"] > taken["renewTime"], "a renewal")
    assert lease(api)["acquireTime"] == taken["acquireTime"]

    api.patch("Lease", "metacontroller", spec=held)
    assert manager.process.wait(60) != 0
    assert lease(api)["holderIdentity"] == "old-0_1"


def test_after_sigterm_the_standby_need_not_wait_for_the_lease_to_expire(scene, api, flags):
    hook = scene.hook(lambda _: {})
    scene.composite(hook)
    scene.thing()
    leader = scene.start(*flags)
    eventually(scene.status, "the leader works")
    standby = scene.start(*flags)
    assert leader.terminate() == 0
    stopped = time.monotonic()
    eventually(lambda: "metacontroller_sync_requests_total{" in standby.metrics(), "the standby works")
    # It takes about a second. Expiry would take 13 at least.
    assert time.monotonic() - stopped < 12


def test_the_lease_is_released_although_a_late_renewal_gets_in_the_way(scene, api, flags):
    def renew_behind_its_back(method, path):
        if method == "PUT" and "/leases/" in path and '"controller stopped"' in leader.log.read_text():
            relay.refuse = lambda *_: None
            api.patch("Lease", "metacontroller", spec={"renewTime": now()})

    scene.composite(scene.hook(lambda _: {}))
    scene.thing()
    with Relay(scene.cluster) as relay:
        leader = scene.start(*flags, kubeconfig=relay.kubeconfig)
        eventually(scene.status, "the leader works")
        relay.refuse = renew_behind_its_back
        assert leader.terminate() == 0
    assert not lease(api).get("holderIdentity")


def test_a_leader_whose_connection_hangs_stops_before_the_standby_starts(scene, api, flags):
    hook, thaw = scene.hook(lambda _: {}), threading.Event()
    # The leader needs no API server for these syncs, so only losing the Lease can stop them.
    scene.composite(hook, resyncPeriodSeconds=1)
    scene.thing()
    with Relay(scene.cluster) as relay:
        leader = scene.start(*flags, kubeconfig=relay.kubeconfig)
        eventually(scene.status, "the leader works")
        holder = lease(api)["holderIdentity"]
        standby = scene.start(*flags)
        relay.refuse = lambda *_: thaw.wait() and 503
        try:
            eventually(lambda: lease(api)["holderIdentity"] != holder, "the standby takes the Lease", 90)
            assert leader.process.poll() not in (None, 0)
        finally:
            thaw.set()
    assert "could not renew" in leader.log.read_text()
    eventually(lambda: "metacontroller_sync_requests_total{" in standby.metrics(), "the standby works")
