"""How long a rate limit makes us wait."""

from metacontroller.runtime.rate_limit import TokenBucket


def test_a_bucket_allows_its_burst_then_its_rate_and_saves_up_no_more(clock):
    bucket = TokenBucket(rate=2, burst=3, clock=clock)
    for _ in range(2):
        assert [bucket.reserve() for _ in range(5)] == [0, 0, 0, 0.5, 1]
        clock.seconds += 3600
