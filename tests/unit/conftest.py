"""The fixtures of the tests that need no server."""

import pytest

from tests.unit.virtual_time import ManualClock


@pytest.fixture
def clock():
    return ManualClock()
