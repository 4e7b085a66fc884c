"""What a sync has to tell the parent's owner."""

from collections.abc import Sequence
from typing import NamedTuple

from metacontroller.model.errors import ApiError, Error, HookFailed, HookThrottled

_MOST_JOINED = 100


class Problem(NamedTuple):
    """Something that becomes a Warning Event on the parent. The rest of the sync goes on."""

    reason: str
    message: str
    failing: bool = True
    """Whether the sync has failed. Other problems are reported once."""
    denied: bool = False
    """Whether a right is missing."""

    @classmethod
    def of(cls, error: Error) -> "Problem":
        """The error as a SyncError."""
        return cls("SyncError", str(error), denied=error.denied)

    @classmethod
    def refusal(cls, step: str, error: ApiError) -> "Problem":
        """A SyncError that reads "cannot <step>: <the server's words>"."""
        return cls.of(error.during(step))


def joined(problems: Sequence[Problem]) -> str:
    """One message for many problems. It is cut short, since each of 50,000 children may have one."""
    messages = [each.message for each in problems[:_MOST_JOINED]]
    if len(problems) > _MOST_JOINED:
        messages.append(f"and {len(problems) - _MOST_JOINED:,} more")
    return "; ".join(messages)


class Abort(NamedTuple):
    """What ended a sync early. It is not the exception, whose traceback would keep the reply in memory."""

    problem: Problem
    by_hook: bool = False
    throttled: bool = False
    """The hook answered 429, which is worth no Event."""
    retry_after: float | None = None

    @classmethod
    def of(cls, error: Error) -> "Abort":
        """What needs to be known of an error."""
        problem = Problem.of(error)
        if isinstance(error, HookThrottled):
            return cls(problem, by_hook=True, throttled=True, retry_after=error.retry_after)
        return cls(problem, by_hook=isinstance(error, HookFailed))
