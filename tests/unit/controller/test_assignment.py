"""When a controller may sync the parents of a bucket that its replica takes or gives up."""

import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from metacontroller.controller.assignment import Buckets
from metacontroller.model.buckets import bucket_of
from metacontroller.sharding.replica import Replica
from metacontroller.sharding.share import Share
from tests.unit.refusals import DOWN
from tests.unit.virtual_time import on_virtual_time

WEB = ("shop", "web")
BUCKET = frozenset({bucket_of(WEB)})
LIST_SECONDS = 5


class Scene:
    """An assignment whose caches take a while to catch up."""

    def __init__(self, clock):
        self.clock = clock
        self.replica = Replica("a")
        self.share = Share(self.replica)
        self.syncing = set()
        self.informers = Mock()
        self.caches = SimpleNamespace(
            catch_up=lambda _: asyncio.sleep(LIST_SECONDS),
            parents={},
            watches=SimpleNamespace(shared=self.informers),
        )
        self.assignment = Buckets(self.share, self.caches)
        self._following = self.assignment.following(lambda: self.syncing, lambda: None)
        self._following.__enter__()
        self._loading = asyncio.create_task(self.assignment.keep_loading(lambda _: None))

    async def hold(self, buckets, seconds):
        self.replica.held = buckets
        self.share.catch_up(self.clock.now())
        await asyncio.sleep(seconds)


@on_virtual_time
async def test_syncs_begin_only_between_the_list_and_the_draining(clock):
    scene = Scene(clock)
    await scene.hold(BUCKET, LIST_SECONDS - 1)
    assert scene.assignment.holds(WEB) and not scene.assignment.may_sync(WEB)
    await asyncio.sleep(2)
    assert scene.assignment.may_sync(WEB)

    scene.syncing.update(BUCKET)
    scene.replica.leave(clock.now())
    assert scene.share.busy() == BUCKET
    assert (
        scene.assignment.holds(WEB)
        and not scene.assignment.may_sync(WEB)
        and scene.assignment.has_loaded(WEB)
    )
    await scene.hold(frozenset(), 0)
    assert not scene.assignment.holds(WEB) and not scene.assignment.has_loaded(WEB)
    scene.informers.drop_unwanted_bodies_soon.assert_called_once()


@on_virtual_time
async def test_a_bucket_that_was_away_during_the_list_needs_another(clock):
    scene = Scene(clock)
    await scene.hold(BUCKET, 1)
    await scene.hold(frozenset(), 1)
    await scene.hold(BUCKET, LIST_SECONDS)
    assert not scene.assignment.may_sync(WEB)
    await asyncio.sleep(LIST_SECONDS)
    assert scene.assignment.may_sync(WEB)


@pytest.mark.parametrize(("delay", "most_batches"), [(1, 17), (20, 5), (1800, 5)])
def test_the_resyncs_of_one_second_come_in_a_few_batches_and_hardly_later(delay, most_batches):
    moments = [1000 + number / 250 for number in range(250)]
    delays = [Buckets(None, None).resync_delay(delay, now) for now in moments]
    assert all(delay <= each <= delay + min(delay / 16, 0.25) for each in delays)
    assert len({round(now + each, 6) for now, each in zip(moments, delays, strict=True)}) <= most_batches


def test_a_resync_that_is_due_at_once_is_not_delayed():
    assert Buckets(None, None).resync_delay(0, 1000.1) == 0


@on_virtual_time
async def test_a_bucket_whose_list_fails_is_synced_only_after_a_later_list(clock):
    scene = Scene(clock)
    scene.caches.catch_up = AsyncMock(side_effect=DOWN)
    await scene.hold(BUCKET, 60)
    assert not scene.assignment.may_sync(WEB)
    scene.caches.catch_up = AsyncMock()
    await asyncio.sleep(60)
    assert scene.assignment.may_sync(WEB)
