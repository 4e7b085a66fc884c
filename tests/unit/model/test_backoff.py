"""How long failures make us wait."""

import pytest

from metacontroller.model.backoff import Backoff


@pytest.mark.parametrize(("failures", "full"), [(1, 0.005), (2, 0.01), (11, 5.12), (17, 300), (10**6, 300)])
def test_the_delay_doubles_to_the_maximum_with_at_most_a_tenth_of_jitter(failures, full):
    delays = [Backoff(0.005, 300).delay(failures, chance) for chance in (0, 0.5, 1)]
    assert delays == pytest.approx([full, 0.95 * full, 0.9 * full])
