"""How long failures and rate limits make us wait."""

from types import SimpleNamespace

import pytest

from metacontroller.runtime import backoff


@pytest.mark.parametrize(("failures", "full"), [(1, 0.005), (2, 0.01), (11, 5.12), (17, 300), (10**6, 300)])
def test_the_delay_doubles_to_the_maximum_with_at_most_a_tenth_of_jitter(failures, full):
    delays = {backoff.Backoff(0.005, 300).delay(failures) for _ in range(200)}
    assert 0.9 * full <= min(delays) < max(delays) <= min(1.1 * full, 300)


def test_a_bucket_allows_its_burst_then_its_rate_and_saves_up_no_more(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(backoff, "time", clock)
    bucket = backoff.TokenBucket(rate=2, burst=3)
    for now in (0, 3600):
        clock.now = now
        assert [bucket.reserve() for _ in range(5)] == [0, 0, 0, 0.5, 1]
