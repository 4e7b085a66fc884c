"""What the manager holds: nothing of unrelated Secrets, of finished syncs, or of earlier runs."""

import base64
import itertools
import os
import re

import pytest

from metacontroller.dev.ports import claim_port
from tests.rig.api import obj, rule
from tests.rig.hooks import Reply
from tests.rig.samples import config, from_spec
from tests.rig.waiting import eventually

# Gauges for the test to read. Bytes and strings are untracked, so they are found through their holders.
CENSUS = """
import os, prometheus_client
from metacontroller.model.objects import CachedObject

def reachable():
    gc.unfreeze()
    if gc.isenabled():
        gc.collect()
    found = {id(each): each for each in gc.get_objects()}
    waiting = list(found.values())
    while waiting:
        holder = waiting.pop()
        fields = CachedObject.__struct_fields__ if type(holder) is CachedObject else ()
        held = [getattr(holder, name) for name in fields]
        for each in held + gc.get_referents(holder):
            if id(each) not in found:
                found[id(each)] = each
                waiting.append(each)
    return found.values()

def holding(variable):
    text = os.environ[variable][::-1]
    return sum(
        each is not text and (text in each if type(each) is str else text.encode() in each)
        for each in reachable() if type(each) in (str, bytes)
    )

gauge = lambda name, read: prometheus_client.Gauge(f"census_{name}", "").set_function(read)
"""
COPIES = "gauge('copies', lambda: holding('MARK'))"


def census(manager):
    return {name: float(value) for name, value in re.findall(r"(?m)^census_(\w+) (.*)", manager.metrics())}


def test_the_values_of_unrelated_secrets_are_not_held(scene, api, patched):
    values = {name: base64.b64encode(os.urandom(30)).decode() for name in ("listed", "watched", "ours")}

    def secret(name):
        # kubectl apply repeats the values in an annotation.
        notes = {"kubectl.kubernetes.io/last-applied-configuration": values[name]}
        return obj("Secret", name, annotations=notes, data={"key": values[name]})

    api.create(secret("listed"))
    program = patched(CENSUS, *(f"gauge('{name}', lambda: holding('{name}'))" for name in values))
    manager = scene.start(program=program, env={name: value[::-1] for name, value in values.items()})
    hook = scene.hook(lambda _: {"children": [secret("ours")]})
    scene.composite(hook, rule("Secret"))
    scene.thing()
    first = eventually(lambda: api.uid("Secret", "ours"), "the child")
    api.create(secret("watched"))
    api.delete("Secret", "ours")
    eventually(lambda: api.uid("Secret", "ours") not in (None, first), "the watch is past the other Secret")
    held = census(manager)
    assert (held["listed"], held["watched"]) == (0, 0)
    assert held["ours"] > 0


@pytest.mark.parametrize("outcome", ["written", "refused", "malformed", "error", "unreachable"])
def test_a_finished_sync_is_freed_without_the_collector(scene, api, patched, outcome):
    """The collector counts objects, not bytes, so it may leave hundreds of large replies lying."""

    def sync(_):
        step = {f"step-{len(hook.calls)}": ""}
        child = config("Not Valid" if outcome == "refused" else "a", value=mark, **step)
        broken = {"malformed": {"children": [child, 1]}, "error": Reply(500, b"sorry")}
        return broken.get(outcome, {"children": [child]})

    def syncs():
        return sum(map(float, re.findall(r"work_duration_seconds_count\S+ (.*)", manager.metrics())))

    mark, hook = os.urandom(20).hex(), scene.hook(sync)
    program = patched(CENSUS, "gc.disable()", "gc.collect = lambda: 0", COPIES)
    manager = scene.start(program=program, env={"MARK": mark[::-1]})
    with claim_port() as closed:
        target = {"webhook": {"url": f"http://127.0.0.1:{closed}"}} if outcome == "unreachable" else hook
        scene.composite(target, rule("ConfigMap", "InPlace"), errorBackoff={"maxSeconds": 0.01})
        scene.thing(value=mark)
        eventually(lambda: syncs() >= 20, "many syncs", 90)
        api.delete("Thing", "one")
        eventually(lambda: census(manager)["copies"] <= 8, "no copy is left for each sync")


def test_what_a_stopped_controller_held_is_freed_though_the_heap_does_not_grow(scene, api, patched):
    mark = os.urandom(20).hex()
    manager = scene.start(program=patched(CENSUS, "gc.disable()", COPIES), env={"MARK": mark[::-1]})
    scene.composite(scene.hook(from_spec), rule("ConfigMap"))
    scene.thing(want=[config(name, value=mark) for name in "abc"])
    eventually(lambda: api.get("ConfigMap", "c"), "the children")
    assert census(manager)["copies"] > 0
    api.delete("CompositeController", scene.name)
    eventually(lambda: census(manager)["copies"] == 0, "no copy is left", 90)


def test_200_edits_of_a_controller_leak_nothing(scene, api, patched):
    def edit(times):
        for number in range(times):
            period = next(periods)
            kinds = [rule("ConfigMap"), rule(("Secret", "Service", "Widget")[number % 3])]
            spec = {"childResources": kinds, "resyncPeriodSeconds": period}
            api.patch("CompositeController", scene.name, spec=spec)
            eventually(
                lambda period=period: hook.last["controller"]["spec"]["resyncPeriodSeconds"] == period,
                "a sync under the new spec",
            )

    def sockets():
        return len(os.listdir(f"/proc/{manager.process.pid}/fd"))  # noqa: PTH208

    program = patched(
        CENSUS,
        "gauge('tasks', lambda: len(asyncio.all_tasks()))",
        "gauge('objects', lambda: len(reachable()))",
    )
    manager, hook = scene.start("--discovery-interval=1h", program=program), scene.hook(from_spec)
    scene.composite(hook, rule("ConfigMap"))
    scene.thing(want=[config("a")])
    periods = itertools.count(3600)
    edit(20)
    before, open_before = census(manager), sockets()
    edit(200)
    eventually(lambda: sockets() <= open_before + 5, "no watch or connection is left over")
    after = census(manager)
    print(before, after)
    assert after["tasks"] <= before["tasks"] + 5
    assert after["objects"] - before["objects"] < 200 * 10
