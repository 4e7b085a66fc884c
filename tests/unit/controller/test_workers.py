"""Event handlers, the table of parents and workers together, on virtual time and with a scripted sync."""

import asyncio
from contextlib import asynccontextmanager, closing
from itertools import pairwise
from unittest.mock import Mock

import pytest

from metacontroller.controller.assignment import AllParents
from metacontroller.controller.handlers import EventHandlers
from metacontroller.controller.parents import Parents
from metacontroller.controller.workers import Workers
from metacontroller.model.backoff import Backoff
from metacontroller.model.errors import HookFailed, HookThrottled, Origin
from metacontroller.model.objects import CONFIG_MAPS
from metacontroller.plan.core.controller import ParentRef
from metacontroller.plan.core.outcome import Outcome
from metacontroller.plan.core.pending import NEXT_STEP, Pending, Trigger
from metacontroller.plan.core.plan import Plan
from metacontroller.plan.related import Query
from metacontroller.plan.requeue import Policy
from metacontroller.plan.unsaved import Unsaved
from metacontroller.runtime import metrics, pacing, tracing
from metacontroller.runtime.tasks import background
from metacontroller.sync.index import Dependencies
from tests.builders import OUTSIDE_FINALIZER, SITES, TERMINATING, cached_object
from tests.unit.plan.syncs import SHARED, child, controller
from tests.unit.virtual_time import on_virtual_time

WEB = ParentRef(SITES, ("shop", "web"))
SPEC = controller({CONFIG_MAPS: SHARED}, parent={"ignoreStatusChanges": True})


class Scene:
    """Stands in for the cluster and the hook. Each sync takes a second, and ends as `script` says."""

    label = "sites"

    def __init__(self, clock, script):
        self.clock = clock
        self.script = list(script)
        self.objects = {}
        self.syncs = []
        """When each sync began, the parent that it got, and its triggers."""
        self.parents = Parents(SPEC, clock, lambda ref, state: None)
        self.dependencies = Dependencies.empty({}.get)
        self.handlers = EventHandlers(SPEC, self.parents, self.dependencies, AllParents(None), clock)
        self.handlers.start()

    def store(self, name="web", meta=None, **fields):
        new = cached_object(SITES, name, {"generation": 1} | (meta or {}), **fields)
        old, self.objects[new.key] = self.objects.get(new.key), new
        self.handlers.parents(SITES).changed(old, new)
        return new

    def remove(self, name="web"):
        self.handlers.parents(SITES).changed(self.objects.pop(("shop", name)), None)

    def change_child(self, old, new, ignores_status=False):
        self.handlers.children(CONFIG_MAPS, ignores_status).changed(old, new)

    async def current_parent(self, ref):
        return self.objects.get(ref.key)

    async def sync(self, ref, parent, state, triggers):
        self.syncs.append((self.clock.now(), parent, triggers))
        await asyncio.sleep(1)
        ending = self.script.pop(0) if self.script else Outcome()
        if isinstance(ending, Exception):
            raise ending
        return ending

    def report(self, ref, state, outcome, seconds_ago):
        assert seconds_ago <= 1.001

    def triggers(self):
        return [triggers for _, _, triggers in self.syncs]


@asynccontextmanager
async def running(clock, *script, workers=2, assignment=None, pacer=None):
    scene = Scene(clock, script)
    with closing(metrics.Series("CompositeController", "sites")) as series:
        scene.pool = pool = Workers(
            parents=scene.parents,
            assignment=assignment or AllParents(None),
            syncer=scene,
            policy=Policy.of(SPEC.spec, Backoff(10, 300), None, 0),
            series=series,
            clock=clock,
            on_work=asyncio.Event(),
            pacer=pacer or pacing.Pacer(),
        )
        async with background() as tasks:
            tasks.start(pool.run(workers))
            yield scene


@on_virtual_time
async def test_changes_during_a_sync_bring_one_more_and_never_a_second_at_once(clock):
    async with running(clock) as scene:
        scene.store()
        await asyncio.sleep(0.5)
        scene.store(meta={"generation": 2})
        scene.change_child(None, child())
        await asyncio.sleep(100)
    assert [round(began) for began, _, _ in scene.syncs] == [0, 1]
    assert set(scene.triggers()[1]) == {Trigger.PARENT_CHANGED, Trigger.CHILD_CREATED}


@on_virtual_time
async def test_changes_of_status_alone_are_ignored_where_the_rules_say_so(clock):
    async with running(clock) as scene:
        scene.store()
        await asyncio.sleep(10)
        scene.store(status={"phase": "Ready"})
        scene.change_child(child(), child(status={"phase": "Ready"}), ignores_status=True)
        scene.change_child(None, cached_object(name="nobody's"))
        await asyncio.sleep(10)
        assert len(scene.syncs) == 1
        scene.change_child(child(), child(status={"phase": "Ready"}))
        await asyncio.sleep(10)
    assert scene.triggers()[1:] == [(Trigger.CHILD_CHANGED,)]


@pytest.mark.parametrize(("error", "origin"), [(HookFailed("down"), Origin.HOOK), (KeyError("a bug"), None)])
@on_virtual_time
async def test_a_failure_is_counted_and_retried_and_holds_up_no_other_parent(clock, error, origin):
    async with running(clock, error, workers=1) as scene:
        scene.store()
        scene.store("other")
        await asyncio.sleep(3)
        assert {ref: failure.origin for ref, failure in scene.parents.failing.items()} == {WEB: origin}
        await asyncio.sleep(100)
    assert [parent.name for _, parent, _ in scene.syncs] == ["web", "other", "web"]
    assert (scene.triggers()[2], dict(scene.parents.failing)) == ((Trigger.RETRY,), {})


@on_virtual_time
async def test_a_conflict_neither_fails_a_parent_nor_clears_its_failure(clock):
    conflict = Outcome(Plan(conflict="changed"))
    async with running(clock, HookFailed("down"), *[conflict] * 5) as scene:
        scene.store()
        await asyncio.sleep(2)
        scene.parents.wake_failing(Trigger.WATCH_RECOVERED)
        await asyncio.sleep(3)
        assert (scene.parents.failing[WEB].message, scene.parents.is_repeating()) == ("down", True)
        await asyncio.sleep(100)
    assert (len(scene.syncs), dict(scene.parents.failing)) == (7, {})


@on_virtual_time
async def test_a_namespace_with_many_slow_parents_delays_another_by_one_sync(clock):
    async with running(clock, *[HookFailed("timed out")] * 1000) as scene:
        for number in range(150):
            scene.store(f"p{number}", {"namespace": "noisy"})
        await asyncio.sleep(20.5)
        scene.store()
        await asyncio.sleep(1)
    assert "web" in [parent.name for _, parent, _ in scene.syncs]


@pytest.mark.parametrize(("retry_after", "quiet_until", "failing_by"), [(1, 22, 28), (3600, 60, 62)])
@on_virtual_time
async def test_a_hook_that_keeps_answering_429_is_failing_and_still_obeyed(
    clock, retry_after, quiet_until, failing_by
):
    async with running(clock, *[HookThrottled("429", retry_after)] * 15) as scene:
        scene.store()
        await asyncio.sleep(quiet_until)
        assert not scene.parents.failing
        await asyncio.sleep(failing_by - quiet_until)
        assert scene.parents.failing[WEB].origin is Origin.HOOK
        await asyncio.sleep(100_000)
    assert {round(later[0] - earlier[0]) for earlier, later in pairwise(scene.syncs)} == {retry_after + 1}
    assert not scene.parents.failing


@on_virtual_time
async def test_a_related_object_is_news_from_outside_unless_the_controller_writes_it(clock):
    async with running(clock) as scene:
        parent = scene.store()
        related = [(CONFIG_MAPS, cached_object(name="theirs")), (CONFIG_MAPS, child()), (SITES, parent)]
        scene.dependencies.related.replace(WEB, [Query(CONFIG_MAPS), Query(SITES)])
        for resource, obj in related:
            await asyncio.sleep(10)
            scene.handlers.related_objects(resource).changed(None, obj)
        await asyncio.sleep(10)
    assert scene.triggers()[1:] == [
        (Trigger.RELATED_CHANGED,),
        (Trigger.CHILD_CHANGED,),
        (Trigger.PARENT_CHANGED,),
    ]


@on_virtual_time
async def test_the_next_step_follows_at_once(clock):
    async with running(clock, Outcome(Plan(pending=NEXT_STEP))) as scene:
        scene.store()
        await asyncio.sleep(100)
    assert [(round(began), triggers) for began, _, triggers in scene.syncs[1:]] == [(1, (Trigger.NEXT_STEP,))]


@on_virtual_time
async def test_a_deleted_parent_leaves_the_table_with_its_failure(clock):
    async with running(clock, HookFailed("down")) as scene:
        scene.store()
        await asyncio.sleep(2)
        scene.remove()
        await asyncio.sleep(1000)
    assert (len(scene.syncs), list(scene.parents.refs), dict(scene.parents.failing)) == (1, [], {})


@pytest.mark.parametrize(("seconds", "cleanups"), [(0.1, 2), (3600, 0)])
@on_virtual_time
async def test_a_deletion_that_overtakes_our_finalizer_is_cleaned_up_before_a_namesake(
    clock, seconds, cleanups
):
    unfinished = Outcome(Plan(pending=frozenset({Pending.CONFLICT})))
    async with running(clock) as scene:
        scene.store()
        await asyncio.sleep(10)
        scene.store(meta={"finalizers": [OUTSIDE_FINALIZER]}, status={"ignored": True})
        await asyncio.sleep(seconds)
        await asyncio.sleep(1)
        scene.syncs.clear()
        scene.script = [unfinished][:cleanups]
        scene.remove()
        scene.store(meta={"uid": "namesake"})
        await asyncio.sleep(100)
    assert [parent.uid for _, parent, _ in scene.syncs] == ["uid-web"] * cleanups + ["namesake"]


@on_virtual_time
async def test_an_orphaning_deletion_is_remembered_after_its_finalizer_has_gone(clock):
    async with running(clock) as scene:
        scene.store(meta=TERMINATING | {"finalizers": ["orphan", OUTSIDE_FINALIZER]})
        scene.store(meta=TERMINATING | {"finalizers": [OUTSIDE_FINALIZER]})
        await asyncio.sleep(10)
        assert scene.parents.get(WEB).orphaning


@pytest.mark.parametrize("is_stored", [True, False])
@on_virtual_time
async def test_an_unsaved_reply_gets_one_last_try_before_its_parent_is_handed_over(clock, is_stored):
    assignment, tries = AllParents(None), []

    async def store_unsaved(ref, state):
        tries.append(ref)
        await asyncio.sleep(1)
        if is_stored:
            state.keep_unsaved(None)

    async with running(clock, HookFailed("down"), assignment=assignment) as scene:
        scene.store_unsaved = store_unsaved
        parent = scene.store()
        await asyncio.sleep(2)
        scene.parents.get(WEB).keep_unsaved(Unsaved([], parent))
        assert scene.pool.busy_parents() == {WEB}
        assignment.may_sync = lambda _: False
        for _ in range(2):
            assert scene.pool.busy_parents() == {WEB}
            await asyncio.sleep(0.6)
        assert scene.pool.busy_parents() == set()
    assert (tries, len(scene.syncs)) == ([WEB], 1)


@pytest.mark.parametrize(("seconds", "lines"), [(1.9, 0), (3, 1)])
@on_virtual_time
async def test_a_slow_sync_logs_one_line_that_says_where_the_time_went(clock, monkeypatch, seconds, lines):
    async def slow_hook(*_):
        with tracing.Request("POST", "http://hook/sync", hook="sync"):
            await asyncio.sleep(seconds)
        return Outcome()

    monkeypatch.setattr("metacontroller.controller.workers.log", log := Mock())
    async with running(clock) as scene:
        scene.sync, scene.report = slow_hook, Mock()
        scene.store()
        await asyncio.sleep(100)
    logged = [(call.args, call.kwargs["secondsInHooks"]) for call in log.info.call_args_list]
    assert logged == [(("slow sync",), 3)] * lines


@pytest.mark.parametrize(("begins_alone", "expected"), [(False, "111122223333"), (True, "123123123123")])
@on_virtual_time
async def test_many_syncs_advance_in_a_batch_unless_they_must_begin_alone(clock, begins_alone, expected):
    steps = []

    async def three_steps(*_):
        for step in "123":
            await pacing.next_step()
            steps.append(step)
        await asyncio.sleep(1)
        return Outcome()

    pacer = pacing.Pacer()
    if begins_alone:
        pacer.stagger_starts()
    async with running(clock, workers=4, pacer=pacer) as scene:
        scene.sync = three_steps
        for name in "abcd":
            scene.store(name)
        await asyncio.sleep(10)
    assert "".join(steps) == expected


@on_virtual_time
async def test_a_parent_that_is_taken_away_while_its_batch_gathers_is_not_synced(clock, monkeypatch):
    assignment = AllParents(None)

    async def hand_over():
        assignment.may_sync = lambda _: False

    monkeypatch.setattr(pacing, "next_step", hand_over)
    async with running(clock, assignment=assignment) as scene:
        scene.store()
        await asyncio.sleep(10)
    assert scene.syncs == []
