"""Remembering what was made of a returned child changes no plan, and saves decoding it."""

import random

import pytest

from metacontroller.model import jsontext, names
from metacontroller.model.objects import CONFIG_MAPS
from metacontroller.plan.children.planner import ChildPlanner
from metacontroller.plan.children.returned import read_returned
from metacontroller.plan.core.child_cache import InSync
from metacontroller.plan.sync import plan_sync
from metacontroller.protocol.replies import CompositeReply, ReturnedChild
from tests.builders import PREFIX, TERMINATING, body
from tests.unit.plan.syncs import ECHO, answered, child, config, controller, created, snapshot, steps

SPEC = controller({CONFIG_MAPS: {"updateStrategy": {"method": "InPlace"}}})
ANNOTATIONS = [
    {},
    {PREFIX + "depends-on": "ConfigMap/a"},
    {PREFIX + "ready": "false"},
    {PREFIX + "Ready": "x"},
]


def as_text(*bodies):
    texts = map(jsontext.encode, bodies)
    return CompositeReply(children=[ReturnedChild(hash(text), text) for text in texts])


def plan(seen, reply, earlier=None):
    if earlier:
        seen = seen._replace(cache=earlier.cache, decisions=earlier.decisions)
    return answered(plan_sync(seen, [reply]), ECHO)


def test_only_the_child_that_changed_is_decoded():
    bodies = [config(name, v="1") for name in "abc"]
    seen = snapshot(SPEC, *created(SPEC, *bodies))
    reply = as_text(*bodies[:2], config("c", v="2"))
    assert steps(plan(seen, reply, plan(seen, as_text(*bodies)))) == ["update c"]
    assert [type(each.content) for each in reply.desired] == [bytes, bytes, dict]


@pytest.mark.parametrize("seed", range(20))
def test_a_plan_is_the_same_with_and_without_the_memory(seed):
    def any_child(name):
        annotations = chance.choice(ANNOTATIONS) if name != "a" else {}
        return body(name=name, meta={"annotations": annotations}, data={"v": chance.choice("12")})

    def shown(planned):
        bodies = [getattr(step, "body", None) for step in planned.steps]
        return steps(planned), bodies, planned.problems, planned.pending, planned.waits

    chance = random.Random(seed)
    live = created(SPEC, *(config(name, v="1") for name in "abc"))
    earlier = None
    for _ in range(10):
        # A child's depends-on means nothing while its parent has the same.
        seen = snapshot(SPEC, *live, meta={"annotations": chance.choice(ANNOTATIONS[:2])})
        bodies = [any_child(name) for name in "abcd"]
        earlier = plan(seen, as_text(*bodies), earlier)
        assert shown(earlier) == shown(plan(seen, as_text(*bodies)))


@pytest.mark.parametrize(
    "meta",
    [
        {},
        TERMINATING,
        *({"annotations": {name: "x"}} for name in vars(names).values() if str(name).startswith(PREFIX)),
    ],
)
def test_a_child_that_is_recalled_as_in_sync_is_planned_as_it_would_be_otherwise(meta):
    live = child("a", meta=meta)
    seen = snapshot(SPEC)._replace(children={CONFIG_MAPS: [live]})
    [desired] = answered(read_returned(seen, as_text(config("a")).desired)).named.values()
    planner = ChildPlanner(seen, {live.uid: InSync(live.version, desired.digest, 0)})
    assert answered(planner.plan_all([desired])) == [answered(planner.plan(desired))]
