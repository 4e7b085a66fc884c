"""Durations are read as Go reads them."""

import pytest

from metacontroller.model import durations

VALID = {"0": 0, "10s": 10, "1h30m": 5400, "1.5m": 90, ".5s": 0.5, "+1s": 1, "-1m30s": -90}
SMALL = {"300ms": 0.3, "1m1ms": 60.001, "2us": 2e-6, "2µs": 2e-6, "500ns": 5e-7}


@pytest.mark.parametrize(("text", "seconds"), (VALID | SMALL).items())
def test_a_duration_is_the_sum_of_its_parts(text, seconds):
    assert durations.seconds(text) == pytest.approx(seconds)


@pytest.mark.parametrize("text", ["", "10", "s", "1d", "1 s", "1S", "1h-1m", ".s", "1e3s"])
def test_anything_else_is_refused_with_an_example(text):
    with pytest.raises(ValueError, match="write it like 300ms"):
        durations.seconds(text)
