"""Dry runs for a child that exists: is its replacement valid, and what would the server store?"""

import copy
import hashlib
import re
from typing import Any

from metacontroller.model.errors import ApiError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import with_metadata
from metacontroller.plan.core.questions import Answer, DryRun, NeedsServer
from metacontroller.plan.core.writes import Write

_SCRATCH_LENGTH = 6
_ALLOCATED = "already allocated"
_MAX_ALLOCATIONS = 16
_ONE_DEFAULT = "is already marked as default"
"""Admission says this of a second default PriorityClass, and only once the class has been found valid."""


def of(write: Write) -> DryRun:
    """The question of what the server would make of this write."""
    return DryRun(write.verb, write.resource, write.key, write.body)


def lacks_dry_run(error: ApiError) -> bool:
    """Whether an admission webhook refused the request only for being a dry run."""
    return error.code == 400 and "does not support dry run" in str(error)


def inconclusive(error: ApiError) -> bool:
    """Whether a refusal may well be due to the very child that is to be replaced."""
    return (
        error.code == 409
        or lacks_dry_run(error)
        or (error.code == 403 and "exceeded quota" in str(error))
        or (error.code == 403 and _ONE_DEFAULT in str(error))
        or _only_allocations(error)
    )


def shows_valid(refusal: ApiError, name: str, fresh: Answer) -> bool:
    """Whether a creation under the child's real name was refused only because the child still exists.

    `fresh` is the answer under a scratch name.
    """
    if refusal.code == 409:
        return True
    if refusal.code == 403:
        return f"PriorityClass {name} {_ONE_DEFAULT}" in str(refusal)
    return _only_allocations(refusal) and not isinstance(fresh, ApiError)


def under_scratch_name(creation: Write, seed: str) -> NeedsServer[Answer]:
    """What the server would store for a new object. A refusal is the one that the real name gets."""
    namespace, name = creation.key
    # No longer than the real name, which may be at its kind's limit.
    stem = name[: max(1, len(name) - _SCRATCH_LENGTH)].rstrip("-.")
    scratch = stem + hashlib.sha256(seed.encode()).hexdigest()[:_SCRATCH_LENGTH]
    body = with_metadata(creation.body, name=scratch)
    for _ in range(_MAX_ALLOCATIONS):
        answer = yield from DryRun(creation.verb, creation.resource, (namespace, scratch), body).ask()
        if not isinstance(answer, ApiError):
            return answer
        # Ports are allocated before anything is validated, so the child's own would hide every mistake.
        freed = _without_allocated(body, answer)
        if freed is None:
            break
        body = freed
    assert isinstance(answer, ApiError)
    real = yield from under_real_name(creation)
    hides_mistake = isinstance(real, ApiError) and real.code == 422 and inconclusive(real)
    return answer if inconclusive(answer) or hides_mistake else real


def under_real_name(creation: Write) -> NeedsServer[Answer]:
    """Whether a new object is valid, or its name taken. The server validates first, so 409 means both."""
    body = {**creation.body, "metadata": dict(creation.body["metadata"])}
    body["metadata"].pop("resourceVersion", None)
    answer = yield from DryRun("create", creation.resource, creation.key, body).ask()
    return answer


def _only_allocations(error: ApiError) -> bool:
    return bool(error.causes) and all(_ALLOCATED in cause for _, cause in error.causes)


def _without_allocated(body: Object, error: ApiError) -> Object | None:
    fields = [field for field, cause in error.causes if _ALLOCATED in cause]
    result = copy.deepcopy(body)
    for field in fields:
        *steps, last = (int(step) if step.isdigit() else step for step in re.findall(r"[^.\[\]]+", field))
        holder: Any = result
        try:
            for step in steps:
                holder = holder[step]
            del holder[last]
        except (LookupError, TypeError):
            return None
    return result if fields else None
