"""Unused memory is released often by a busy process, and seldom but surely by an idle one."""

import asyncio
import gc

import pytest

from metacontroller.runtime.memory import keep_releasing
from tests.unit.virtual_time import on_virtual_time


@pytest.mark.parametrize(
    ("load", "cost", "expected"),
    [
        pytest.param(1, 0.01, list(range(10, 700, 10)), id="busy"),
        pytest.param(1, 1, [10, 210, 410, 610], id="busy with a large heap"),
        pytest.param(0, 0.01, [10, 310, 610], id="idle"),
    ],
)
@on_virtual_time
async def test_the_pace_follows_the_work(clock, monkeypatch, load, cost, expected):
    releases = []
    monkeypatch.setattr(gc, "collect", lambda: releases.append(round(clock.now())))
    monkeypatch.setattr(clock, "cpu_time", lambda: clock.now() * load + len(releases) * cost)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(keep_releasing(clock), 695)
    assert releases == expected
