"""Load and faults together: the daemon keeps its Lease, spares the server, and shares its workers."""

import threading
import time

import pytest

from tests.rig.api import obj, rule
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually, steadily


def creates_config_map(method, path):
    return method == "POST" and "/configmaps" in path


@pytest.mark.parametrize("flag", ["--leader-election", "--sharding"])
def test_the_lease_is_kept_behind_a_proxy_with_few_seats_and_slow_admission(scene, api, relay, flag):
    def through_a_seat(method, path):
        with seats:
            time.sleep(0.5 * creates_config_map(method, path))

    seats = threading.Semaphore(2)
    scene.composite(scene.hook(from_spec), rule("ConfigMap"), workers=60)
    for parent in range(60):
        scene.thing(f"p{parent}", want=[config(f"p{parent}-{number}") for number in range(4)])
    relay.refuse = through_a_seat
    manager = scene.start(flag, f"--leader-election-namespace={scene.name}", kubeconfig=relay.kubeconfig)
    eventually(
        lambda: len(api.names("ConfigMap")) > 60 or manager.process.poll(), "longer than a Lease lasts", 90
    )
    assert manager.process.poll() is None


@pytest.mark.parametrize("fault", ["throttled", "slow"])
def test_a_wide_parent_gives_way_to_another_and_is_finished_later(scene, api, relay, fault):
    def refuse(method, path):
        if creates_config_map(method, path):
            began.set()
            with one_at_a_time:
                time.sleep(0.5 * (fault == "slow"))
            return 429 if fault == "throttled" else None
        return None

    began, one_at_a_time = threading.Event(), threading.Lock()
    scene.composite(scene.hook(from_spec), rule("ConfigMap"), rule("Secret"), workers=1)
    relay.refuse = refuse
    scene.start(kubeconfig=relay.kubeconfig)
    scene.thing("wide", want=[config(f"c{number}") for number in range(150)])
    assert began.wait(30)
    scene.thing("narrow", want=[obj("Secret", "s")])
    eventually(lambda: api.get("Secret", "s"), "the other parent gets its turn")
    assert len(api.names("ConfigMap")) < 150
    relay.refuse = lambda method, path: None
    eventually(lambda: len(api.names("ConfigMap")) == 150, "the wide parent is finished")


def test_a_plan_ends_when_its_parent_is_deleted(scene, api, relay):
    def delete_the_parent_at_the_third(method, path):
        if creates_config_map(method, path):
            creates.append(path)
            if len(creates) == 3:
                api.delete("Thing", "one")
            time.sleep(0.3)

    creates = []
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("ConfigMap"), rule("Secret"), workers=1)
    relay.refuse = delete_the_parent_at_the_third
    scene.start(kubeconfig=relay.kubeconfig)
    scene.thing(want=[config(f"c{number}") for number in range(200)])
    eventually(lambda: len(creates) >= 3, "the parent is deleted")
    scene.thing("next", want=[obj("Secret", "s")])
    eventually(lambda: api.get("Secret", "s"), "the worker is free")
    assert len(creates) < 100


def test_a_child_that_is_always_throttled_starves_no_other(scene, api, relay):
    scene.composite(scene.hook(from_spec), rule("ConfigMap", "InPlace"))
    scene.start(kubeconfig=relay.kubeconfig)
    scene.thing(want=[config(name, v="1") for name in "abc"])
    eventually(lambda: len(api.names("ConfigMap")) == 3, "the children")
    relay.refuse = lambda method, path: 429 if method == "PUT" and "/configmaps/a" in path else None
    scene.want(*(config(name, v="2") for name in "abc"))
    eventually(lambda: [each["data"]["v"] for each in api.list("ConfigMap")] == ["1", "2", "2"], "the others")


def test_a_deletion_that_has_had_to_wait_is_checked_again(scene, api, relay):
    def throttle_and_revert(method, path):
        if method == "DELETE" and not deletions:
            deletions.append(path)
            scene.want(config("a"))
            return 429
        return None

    deletions = []
    hook = scene.hook(from_spec)
    scene.composite(hook, rule("ConfigMap"))
    scene.start(kubeconfig=relay.kubeconfig)
    scene.thing(want=[config("a")])
    uid = eventually(lambda: api.uid("ConfigMap", "a"), "the child")
    relay.refuse = throttle_and_revert
    scene.want()
    eventually(lambda: deletions and hook.last["parent"]["metadata"]["generation"] == 3, "the next sync")
    assert api.uid("ConfigMap", "a") == uid


def test_a_refusal_in_other_words_does_not_defeat_the_backoff(scene):
    hook = scene.hook(from_spec)
    parent = rule("Thing", syncedCondition=True, readyCondition=True)
    scene.composite(hook, rule("ConfigMap"), parent=parent, errorBackoff={"initialSeconds": 600})
    scene.start()
    # The server names invalid keys in a random order.
    scene.thing(want=[config("a", **{f"no key {number}": "" for number in range(60)})])
    eventually(lambda: scene.status().get("conditions"), "the child is refused")
    # The hook's own status brings one more sync.
    steadily(lambda: len(hook.calls) <= 2, "there is no retry before it is due")


def test_one_approval_covers_every_step_of_an_ordered_deletion(scene, api):
    children = [config(f"c{number}") for number in range(4)]
    for number, child in enumerate(children[1:]):
        child["metadata"]["annotations"] = {"metacontroller.k8s.io/depends-on": f"ConfigMap/c{number}"}
    limit = {"count": 1, "windowSeconds": 600}
    controller = scene.composite(scene.hook(from_spec), rule("ConfigMap"), deletionLimit=limit)
    scene.start()
    scene.thing(want=children)
    eventually(lambda: len(api.names("ConfigMap")) == 4, "the children")
    scene.want()
    eventually(lambda: "/c0" in scene.condition(controller, "DeletionsHeld")["message"], "all are held")
    approval = {"annotations": {"metacontroller.k8s.io/approve-deletions": "1"}}
    api.patch("CompositeController", scene.name, metadata=approval)
    eventually(lambda: not api.names("ConfigMap"), "all that was shown as held is deleted")


def test_a_list_of_large_objects_comes_whole_in_smaller_pages(scene, api, relay):
    lists = []
    for number in range(20):
        api.create(config(f"bystander-{number}", blob="x" * 900_000))
    scene.composite(scene.hook(from_spec), rule("ConfigMap"))
    parent = scene.thing(want=[config("bystander-9")])
    relay.refuse = lambda method, path: (
        lists.append(path) if "/configmaps?" in path and "limit" in path else None
    )
    scene.start(f"--watch-namespace={scene.name}", kubeconfig=relay.kubeconfig)
    eventually(lambda: api.events(parent, "ChildConflict"), "the last object of the list is known")
    assert len(lists) >= 3
    api.http.delete(api.url("ConfigMap"), timeout=60)
