"""Runs the planning functions that need information from the API server.

Such a function, called a decision, does no I/O itself. It is a generator that yields a question from
plan/core/questions.py, and is sent the answer or thrown the error. This module drives the generator, and
sync/reader.py finds the answers.

A decision may yield several others at once, as `Independent`. Their requests then run concurrently, so that
the dry runs for many children overlap.
"""

from collections.abc import Awaitable, Callable, Iterator
from typing import Any, Generic, TypeVar

from metacontroller.model.errors import Error
from metacontroller.plan.core.questions import REQUESTS, Checkpoint, Independent, NeedsServer, Question
from metacontroller.runtime.fan_out import FanOut
from metacontroller.runtime.tasks import TimeSlicer

T = TypeVar("T")
_MAX_PAUSED = 256
"""Limits memory, because each paused decision holds its decoded objects."""


class _Decision(Generic[T]):
    """A decision in progress: its generator, and the question at which it is paused, if any."""

    __slots__ = ("paused_at", "result", "steps")
    result: T
    """The generator's return value. It is unset until the generator has finished."""

    def __init__(self, steps: NeedsServer[T]) -> None:
        self.steps = steps
        self.paused_at: Question | None = None


class DecisionRunner:
    """Passes a decision's questions to `answer`, and lets other tasks run at its checkpoints."""

    def __init__(
        self, answer: Callable[[Question], Awaitable[Any]], slicer: TimeSlicer, fan_out: FanOut
    ) -> None:
        self._answer = answer
        self._slicer = slicer
        self._fan_out = fan_out

    async def run(self, steps: NeedsServer[T]) -> T:
        """Run a decision to its end, and return its result."""
        self._slicer.restart()
        decision = _Decision(steps)
        await self._advance(decision)
        return decision.result

    async def _run_all(self, independent: Iterator[NeedsServer[T]]) -> list[T]:
        """Run independent decisions, and return their results in order.

        Most decisions make no request, and a task for each would only cost time. Each therefore runs inline
        until its first request, and only those that get that far are finished concurrently.
        """
        decisions = []
        paused = []
        for steps in independent:
            await self._slicer.checkpoint()
            decision = _Decision(steps)
            decisions.append(decision)
            await self._advance(decision, pause_at=REQUESTS)
            if decision.paused_at:
                paused.append(decision)
            if len(paused) == _MAX_PAUSED:
                await self._finish_concurrently(paused)
                paused = []
        await self._finish_concurrently(paused)
        return [decision.result for decision in decisions]

    async def _finish_concurrently(self, paused: list[_Decision[T]]) -> None:
        async def finish(decision: _Decision[T]) -> bool:
            await self._advance(decision)
            return True

        if paused:
            await self._fan_out.each(paused, finish)

    async def _advance(self, decision: _Decision[T], pause_at: tuple[type, ...] = ()) -> None:
        steps = decision.steps
        try:
            question = decision.paused_at or next(steps)
            decision.paused_at = None
            while not isinstance(question, pause_at):
                try:
                    answer = await self._answer_any(question)
                except Error as error:
                    question = steps.throw(error)
                else:
                    question = steps.send(answer)
            decision.paused_at = question
        except StopIteration as done:
            decision.result = done.value

    async def _answer_any(self, question: Question) -> Any:
        if isinstance(question, Checkpoint):
            return await self._slicer.checkpoint()
        if isinstance(question, Independent):
            return await self._run_all(question.decisions)
        answer = await self._answer(question)
        if isinstance(question, REQUESTS):
            self._slicer.restart()
        return answer
