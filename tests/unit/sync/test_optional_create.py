"""An outside child may do without its orphan marker only if we cannot have one."""

from unittest.mock import AsyncMock, Mock

import pytest

from metacontroller.model.errors import ApiError
from metacontroller.plan.core.outcome import State
from metacontroller.plan.core.plan import OptionalCreate
from metacontroller.sync.execute import Executor
from tests.unit.refusals import DENIED, DOWN


async def create_marker(error):
    executor = Executor(Mock(), Mock(write=AsyncMock(side_effect=error)), Mock(), lambda: False)
    return await executor._create_if_allowed(OptionalCreate(Mock(), "there is no marker"))


@pytest.mark.parametrize("error", [DENIED, ApiError(404, "NotFound", ""), ApiError(409, "AlreadyExists", "")])
async def test_a_marker_that_is_denied_or_exists_already_is_no_failure(error):
    result = await create_marker(error)
    assert (result.state, result.write) == (State.DONE, None)


@pytest.mark.parametrize("error", [DOWN, ApiError(403, "Forbidden", "exceeded quota")])
async def test_any_other_refusal_of_the_marker_is_a_failure(error):
    with pytest.raises(ApiError):
        await create_marker(error)
