"""The CPU that a container used to start, which a 5-minute rate would spread thin."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from verticalsizer.prometheus.client import Series

_SHORTEST_SPAN = 30  # seconds
_PLAUSIBLE_HEAD = 20  # what it used before its first sample, over what it used before its second


class Start(NamedTuple):
    time: int  # of its first rate
    pod: str
    cores: float  # its highest rate in the first minutes

    def stands_out_from(self, usual: float) -> bool:
        return self.cores > 1.25 * usual + 0.01


def busiest_moment(counters: Iterable[Series], since: int) -> float:
    """In cores, from raw samples. A counter starts at zero, so the first sample of a new one counts too."""
    rates = [0.0]
    for _, times, used in counters:
        if len(times) < 2 or times[-1] == times[0]:
            continue
        gap = (times[-1] - times[0]) / (len(times) - 1)
        if times[0] > since + gap and used[0] <= _PLAUSIBLE_HEAD * (used[1] - used[0]):
            times, used = np.append(times[0] - round(gap), times), np.append(0, used)
        stride = min(int(np.ceil(_SHORTEST_SPAN / gap)), len(times) - 1)
        rates.append(float(np.max((used[stride:] - used[:-stride]) / np.maximum(times[stride:] - times[:-stride], 1))))
    return max(rates)
