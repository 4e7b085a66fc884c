"""Independent decisions ask the server at once, and give their results in order. A request takes a second."""

import asyncio
import math

import pytest

from metacontroller.model.errors import SyncError
from metacontroller.model.objects import CONFIG_MAPS
from metacontroller.plan.core.questions import Independent, ReadObject
from metacontroller.runtime.fan_out import FanOut
from metacontroller.runtime.tasks import TimeSlicer
from metacontroller.sync.decisions import DecisionRunner
from tests.unit.virtual_time import on_virtual_time


async def run_all(clock, decisions):
    async def answer(question):
        await asyncio.sleep(1)
        if question.key[0] == "broken":
            raise SyncError(question.key[1])
        return question.key[1]

    def together():
        return (yield Independent(iter(decisions)))

    return await DecisionRunner(answer, TimeSlicer(clock), FanOut(lambda: math.inf)).run(together())


def asking(name, times, namespace="shop"):
    answers = []
    for _ in range(times):
        answers.append((yield ReadObject(CONFIG_MAPS, (namespace, name))))
    return answers


@on_virtual_time
async def test_results_are_in_order_however_many_requests_each_needs(clock):
    results = await run_all(clock, [asking(number, number % 3) for number in range(600)])
    assert results == [[number] * (number % 3) for number in range(600)]
    assert clock.now() < 60, "one by one they take 600 seconds"


@on_virtual_time
async def test_an_error_that_a_decision_does_not_handle_ends_them_all(clock):
    decisions = [asking(str(number), 1, "broken" if number > 4 else "shop") for number in range(20)]
    with pytest.raises(SyncError, match=r"^5$"):
        await run_all(clock, decisions)


@on_virtual_time
async def test_other_tasks_run_between_long_decisions_after_one_has_asked(clock):
    def computing():
        clock.seconds += 0.01
        yield from ()

    async def note_pauses():
        while True:
            began = clock.now()
            await asyncio.sleep(0.0001)
            pauses.append(clock.now() - began)

    pauses = []
    noting = asyncio.create_task(note_pauses())
    await run_all(clock, [asking("a", 1), *(computing() for _ in range(100))])
    noting.cancel()
    assert 0.01 <= max(pauses) < 0.02
