"""What a legal API server may do to our client: go back in time, offer no watch, warn a lot, be old."""

import asyncio
import os
import shutil
import signal
import threading
from contextlib import asynccontextmanager

import pytest

from metacontroller.kube import client, discovery, informer, requests
from metacontroller.kube.cache import Subscriber
from metacontroller.kube.cluster import open_cluster
from metacontroller.kube.events import Recorder
from metacontroller.model.errors import ApiError, ResourceNotFound
from metacontroller.model.objects import CONFIG_MAPS, NAMESPACES, Resource
from metacontroller.model.rules import Rule
from metacontroller.plan.core.writes import Write
from tests.rig.api import crd, obj
from tests.rig.cluster import Cluster
from tests.rig.relay import Relay
from tests.rig.waiting import eventually

THINGS = Resource("lab.test/v1", "things", "Thing", True, True)
LATECOMERS = Resource("lab.test/v1", "latecomers", "Latecomer", True, True)


@asynccontextmanager
async def following(kubeconfig, resource, namespace):
    """A Cluster, and its loaded informer of one resource."""
    async with (
        client.connect(str(kubeconfig), None) as api,
        open_cluster(api, (namespace,), 30, "test") as cluster,
    ):
        with cluster.informers.subscribe(resource, Subscriber(lambda _: True, lambda *_: None)) as followed:
            await followed.loaded()
            yield cluster, followed


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


def names(followed):
    return {name for _, name in followed.cache.objects if name != "kube-root-ca.crt"}


def logged(relay):
    """The paths of the requests that pass from now on."""
    paths = []
    relay.refuse = lambda _, path: paths.append(path)
    return paths


def with_fields(*fields):
    """The CRD of Latecomers, from which the server prunes all else."""
    definition = crd("Latecomer")
    schema = {"type": "object", "properties": {field: {"type": "string"} for field in fields}}
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema
    return definition


@pytest.fixture
def latecomers(cluster, api):
    name = api.create(with_fields())["metadata"]["name"]
    cluster.wait_for_definitions()
    yield name
    api.delete("CustomResourceDefinition", name)
    eventually(lambda: not api.get("CustomResourceDefinition", name), "the CRD is gone")


async def test_a_restore_of_etcd_is_noticed_whether_or_not_the_outage_is(tmp_path):
    def restore():
        for name in ("kube-apiserver", "etcd"):
            plane.kill(name)
        for stale_socket in plane.folder.glob("localhost:*"):
            stale_socket.unlink()
        shutil.rmtree(plane.folder / "etcd")
        (tmp_path / "backup").rename(plane.folder / "etcd")
        plane.start_etcd()
        plane.start_apiserver()

    with Cluster(tmp_path / "cluster", crds=None, controllers=False) as plane, Relay(plane) as relay:
        plane.api.create(obj("ConfigMap", "before"))
        os.kill(plane.processes["etcd"].pid, signal.SIGSTOP)
        shutil.copytree(plane.folder / "etcd", tmp_path / "backup")
        os.kill(plane.processes["etcd"].pid, signal.SIGCONT)
        for number in range(100):
            plane.api.patch("ConfigMap", "before", data={"history": str(number)})
        plane.api.delete("ConfigMap", "before")
        plane.api.create(obj("ConfigMap", "lost"))

        async with (
            following(plane.kubeconfig(), CONFIG_MAPS, "default") as (_, direct),
            following(relay.kubeconfig, CONFIG_MAPS, "default") as (_, behind_a_patient_proxy),
        ):
            restored = threading.Event()
            relay.refuse = lambda *_: restored.wait(120) and None
            await asyncio.to_thread(restore)
            restored.set()
            plane.api.create(obj("ConfigMap", "after"))
            await until(lambda: names(direct) == names(behind_a_patient_proxy) == {"before", "after"})


async def test_a_resource_whose_watch_is_not_allowed_is_polled(api, relay, monkeypatch):
    monkeypatch.setattr(informer, "POLL_SECONDS", 0.1)
    relay.refuse = lambda _, path: 405 if "watch=" in path else None
    api.create(obj("ConfigMap", "a"))
    async with following(relay.kubeconfig, CONFIG_MAPS, api.namespace) as (_, followed):
        assert names(followed) == {"a"}
        api.create(obj("ConfigMap", "b"))
        api.delete("ConfigMap", "a")
        await until(lambda: names(followed) == {"b"})
        assert followed.failure is None


async def test_the_routine_end_of_a_busy_watch_costs_no_list_and_repeats_no_change(scene, relay, monkeypatch):
    monkeypatch.setattr(informer, "WATCH_SECONDS", (1, 1))
    scene.thing()
    async with following(relay.kubeconfig, THINGS, scene.name) as (_, followed):
        paths, sent, heard = logged(relay), [], []
        followed.cache.subscribers.append(
            Subscriber(lambda _: True, lambda _, new: heard.append(new.version))
        )
        while len(paths) < 2:
            sent.append(scene.api.patch("Thing", "one", spec={"n": len(sent)})["metadata"]["resourceVersion"])
            await asyncio.sleep(0.1)
        await until(lambda: heard[-1:] == sent[-1:])
    assert heard == sent
    assert all("watch=true" in path for path in paths)


async def test_a_field_that_the_old_watch_strips_after_a_crd_change_arrives_after_all(
    cluster, api, latecomers
):
    api.create(obj("Latecomer", "a"))
    async with following(cluster.kubeconfig(), LATECOMERS, api.namespace) as (_, followed):
        api.patch("CustomResourceDefinition", latecomers, spec=with_fields("added")["spec"])
        await until(lambda: "added" in api.patch("Latecomer", "a", added="yes"))
        await until(lambda: "added" in followed.cache.objects[api.namespace, "a"].decode())


async def test_an_object_that_cannot_be_read_back_holds_up_only_its_writer_and_not_for_long(api, relay):
    key = (api.namespace, "a")
    async with following(relay.kubeconfig, CONFIG_MAPS, api.namespace) as (cluster, followed):
        relay.silent_before = float("inf")
        relay.refuse = lambda _, path: 431 if "fieldSelector" in path else None
        api.create(obj("ConfigMap", "a"))
        with pytest.raises(ApiError, match="already exists"):
            await cluster.client.write(
                Write.create(CONFIG_MAPS, key, obj("ConfigMap", "a"), reason="test"), writer="one"
            )

        await followed.refresh("another")
        for _ in range(2):
            with pytest.raises(ApiError, match="431"):
                await followed.refresh("one")
        assert not names(followed)
        await followed.refresh("one")
        assert (names(followed), followed.has_invalid) == ({"a"}, False)


async def test_a_write_with_a_warning_for_each_of_many_fields_is_a_success(cluster, api, latecomers):
    body = obj("Latecomer", "a", **{f"f{number}": 1 for number in range(150)})
    async with client.connect(str(cluster.kubeconfig()), None) as ours:
        response = await ours.send(requests.write("create", LATECOMERS, (api.namespace, "a"), body))
    assert len(response.warnings) > 128


async def test_an_events_count_goes_on_after_a_restart(cluster, api):
    counts = []
    async with client.connect(str(cluster.kubeconfig()), None) as ours:
        about = await ours.read(NAMESPACES, ("", api.namespace))
        for repeats in (5, 1, 2):
            recorder = Recorder(ours, 1, 25, ours.clock)
            for _ in range(repeats):
                recorder.record(NAMESPACES, about, "Failed", "again", warning=True)
            running = asyncio.create_task(recorder.run())
            await recorder.flush()
            running.cancel()
            found = api.within("default").list("Event", fieldSelector=f"involvedObject.uid={about.uid}")
            counts += [event["count"] for event in found]
    assert counts == [5, 6, 8]


@pytest.mark.parametrize(("typed", "meant"), [("deploymnets", "apps/v1"), ("configmap", "v1")])
async def test_the_nearest_resource_is_found_without_aggregated_discovery(cluster, monkeypatch, typed, meant):
    monkeypatch.setattr(discovery, "_ALL_GROUPS_FORMATS", [requests.JSON])
    async with client.connect(str(cluster.kubeconfig()), None) as ours:
        with pytest.raises(ResourceNotFound, match=f"did you mean .* with apiVersion: {meant}\\?"):
            await discovery.Discovery(ours, 30).require("rule", Rule(apiVersion="batch/v1", resource=typed))
