"""Tests the cluster-wide rate limit."""

import heapq
from collections import Counter

import pytest

from verticalsizer.controller.rate_limit import RateLimit


def grants(rate, wanted, asked_at=None):
    """Return (time, namespace) for every granted operation. Each namespace asks again when it is told to."""
    left, done = dict(wanted), []
    queue = sorted(((asked_at or {}).get(name, 0), name) for name in wanted)
    while queue:
        now, name = heapq.heappop(queue)
        granted, wait = rate.take(name, left[name], now)
        done += [(now, name)] * granted
        left[name] -= granted
        if left[name]:
            heapq.heappush(queue, (now + wait + 1e-6, name))
    return done


@pytest.mark.parametrize("per_minute", [1, 60, 600])
def test_no_minute_holds_more_than_the_rate_and_a_burst(per_minute):
    times = [
        time for time, _ in grants(RateLimit(per_minute), {f"team-{n}": 4 * per_minute // 3 + 1 for n in range(3)})
    ]
    burst = max(per_minute // 12, 1)
    assert all(times[index + per_minute + burst] - times[index] >= 59.9 for index in range(0, 2 * per_minute, 20))
    assert times[-1] <= 60 * len(times) / per_minute


def test_a_small_namespace_does_not_wait_for_a_huge_one():
    done = grants(RateLimit(600), {"huge": 5000, "small": 10}, {"small": 30})
    assert max(time for time, name in done if name == "small") < 35


def test_busy_namespaces_get_equal_shares():
    shares = Counter(name for time, name in grants(RateLimit(600), {"a": 5000, "b": 900, "c": 900}) if 10 < time <= 130)
    assert set(shares.values()) == {400}


def test_rescues_go_at_once_and_the_others_pay_for_them():
    rate = RateLimit(60)
    rate.charge(30, 0)
    assert rate.take("shop", 1, 0) == (0, 26)
    rate.charge(3000, 0)
    assert rate.take("other", 1, 0) == (0, 31)
