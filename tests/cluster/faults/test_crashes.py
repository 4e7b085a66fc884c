"""A manager that is killed at any write leaves nothing duplicated, lost or needlessly deleted."""

import random
import threading
import uuid

from tests.rig.api import obj, rule
from tests.rig.samples import config
from tests.rig.waiting import eventually

PARENTS = [f"p{number}" for number in range(6)]
ROUNDS = 5


def sync(request):
    name, turn = request["parent"]["metadata"]["name"], request["parent"]["spec"]["turn"]
    keys = list(request["children"]["Secret.v1"]) or [f"{name}-{uuid.uuid4().hex}"]
    configs = [config(f"{name}-kept", turn=str(turn)), config(f"{name}-{turn}")]
    return {"children": [*configs, *(obj("Secret", key) for key in keys)], "status": {"turn": turn}}


def test_kill_9_during_churn(scene, api, relay):
    def kill_at_a_write(method, path):
        nonlocal writes_left
        if method == "GET" or f"/namespaces/{scene.name}/" not in path or "/events" in path:
            return False
        with counting:
            writes_left -= 1
            if writes_left == 0:
                scene.managers[-1].process.kill()
            return writes_left == 0

    def done(name):
        return scene.status(name)["turn"] == ROUNDS

    chance, counting, writes_left = random.Random(4), threading.Lock(), 0
    mark, relay.lose_reply = scene.cluster.audit_mark(), kill_at_a_write
    for name in PARENTS:
        scene.thing(name, turn=0)
    scene.composite(scene.hook(sync), rule("ConfigMap", "InPlace"), rule("Secret"), suspend=True)
    for turn in range(1, ROUNDS + 1):
        manager = scene.start(kubeconfig=relay.kubeconfig)
        with counting:
            writes_left = chance.randint(1, 2 * len(PARENTS))
        api.patch("CompositeController", scene.name, spec={"suspend": False})
        for name in PARENTS:
            api.patch("Thing", name, spec={"turn": turn})
        eventually(lambda manager=manager: manager.process.poll() is not None, "the kill")
    scene.start()
    wanted = {f"{name}-{end}" for name in PARENTS for end in ("kept", ROUNDS)}
    eventually(lambda: all(map(done, PARENTS)) and api.names("ConfigMap") == wanted, "convergence")
    assert sorted(name.partition("-")[0] for name in api.names("Secret")) == PARENTS
    assert all(api.get("ConfigMap", f"{name}-kept")["data"] == {"turn": str(ROUNDS)} for name in PARENTS)
    deleted = {
        each["name"]
        for each in scene.writes_since(mark)
        if (each["verb"], each.get("namespace")) == ("delete", scene.name)
    }
    assert deleted <= {f"{name}-{turn}" for name in PARENTS for turn in range(ROUNDS)}
