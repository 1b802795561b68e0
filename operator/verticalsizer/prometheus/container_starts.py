"""Measures the CPU that a container uses while it starts. A 5-minute rate would average that burst away."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from verticalsizer.prometheus.client import Series

_MIN_RATE_SPAN = 30  # Rates are measured over at least this many seconds, if the samples span that long.
# A new counter is taken to have just started from zero only if its first sample is at most this many times the increase
# from its first sample to its second.
_MAX_FIRST_SAMPLE_RATIO = 20


class Start(NamedTuple):
    """One start of a container, as it shows in the CPU rates."""

    time: int  # The time of its first rate.
    pod: str
    cores: float  # Its highest rate in the first minutes.

    def stands_out_from(self, usual: float) -> bool:
        """Whether this start used clearly more CPU than the container's usual number of cores."""
        return self.cores > 1.25 * usual + 0.01


def peak_cpu_rate(counters: Iterable[Series], since: int) -> float:
    """Return the highest CPU rate in these raw counter samples, in cores.

    A counter starts at zero. So if one first appears after `since`, the CPU time in its first sample counts too.
    """
    rates = [0.0]
    for _, times, used in counters:
        if len(times) < 2 or times[-1] == times[0]:
            continue
        scrape_interval = (times[-1] - times[0]) / (len(times) - 1)
        if times[0] > since + scrape_interval and used[0] <= _MAX_FIRST_SAMPLE_RATIO * (used[1] - used[0]):
            times, used = np.append(times[0] - round(scrape_interval), times), np.append(0, used)
        stride = min(int(np.ceil(_MIN_RATE_SPAN / scrape_interval)), len(times) - 1)
        rates.append(float(np.max((used[stride:] - used[:-stride]) / np.maximum(times[stride:] - times[:-stride], 1))))
    return max(rates)
