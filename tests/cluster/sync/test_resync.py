"""Syncs that no change to a parent or child caused."""

from itertools import pairwise

from tests.rig.api import rule
from tests.rig.samples import config
from tests.rig.waiting import eventually


def test_resync_period_and_resync_after(scene):
    scene.start()
    periodic, once = scene.hook(lambda _: {}), scene.hook(lambda _: {"resyncAfterSeconds": 0.5})
    scene.decorator(periodic, resyncPeriodSeconds=1)
    scene.decorator(once, name=f"{scene.name}-after")
    scene.thing()
    eventually(lambda: len(periodic.calls) >= 5 and len(once.calls) >= 8, "repeated calls")
    for calls, period in ((periodic.calls[:], 1), (once.calls[:], 0.5)):
        assert len(calls) <= (calls[-1].at - calls[0].at) / period + 4


def test_each_resync_after_brings_one_sync_and_none_early(scene):
    scene.start()
    hook = scene.hook(lambda _: {"resyncAfterSeconds": 0.02})
    scene.decorator(hook)
    scene.thing()
    eventually(lambda: len(hook.calls) >= 100, "repeated calls")
    assert min(later.at - earlier.at for earlier, later in pairwise(hook.calls[:100])) >= 0.02


def test_resync_on_demand(scene, api):
    scene.start()
    hook = scene.hook(lambda _: {})
    scene.composite(hook, rule("ConfigMap"))
    scene.thing()
    scene.settle(hook)
    hook.answer = lambda _: {"children": [config("from-new-code")]}
    api.patch(
        "CompositeController",
        scene.name,
        metadata={"annotations": {"metacontroller.k8s.io/resync-at": "now"}},
    )
    eventually(lambda: api.get("ConfigMap", "from-new-code"), "every parent is synced")
