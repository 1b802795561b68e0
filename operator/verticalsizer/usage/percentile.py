"""The percentile and the peak of one resource over its window."""

import math

import numpy as np
from numpy.typing import NDArray

from verticalsizer.api.spec_cpu_memory import ResourcePolicy
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.times import DAY, HOUR
from verticalsizer.model.samples import Samples
from verticalsizer.model.usage_stats import ResourceStats
from verticalsizer.usage.adaptive import choose_window_and_padding


def resource_stats(samples: Samples, resource: Resource, policy: ResourcePolicy, *, is_adaptive: bool) -> ResourceStats:
    """CPU uses every rate. Memory uses each hour's peak, since one moment above the limit kills a container."""
    times, values = samples.present(policy.window)
    peak = float(values.max())
    if resource is Resource.MEMORY:
        values = _hourly_peaks(times, values, samples.end, policy.window)
    percentile = _percentile(values, policy.percentile)
    adaptive = choose_window_and_padding(samples, resource, policy) if is_adaptive else None
    # Round to the nearest millicore. Rounding up would let floating-point noise turn a flat 200m into 201m.
    return ResourceStats(round(percentile * 1000), round(peak * 1000), adaptive)


def _percentile(values: NDArray[np.float64], percent: float) -> float:
    """Interpolate between the two nearest ranks as `np.percentile` does, which takes five times as long."""
    ranked, rank = np.sort(values), (len(values) - 1) * (percent / 100)
    low, high, share = float(ranked[math.floor(rank)]), float(ranked[math.ceil(rank)]), rank % 1
    return low + (high - low) * share if share < 0.5 else high - (high - low) * (1 - share)


def _hourly_peaks(times: NDArray[np.int64], values: NDArray[np.float64], end: int, window: int) -> NDArray[np.float64]:
    """Return the highest sample of each hour of the clock.

    Hours that were counted back from now would group the samples differently at each step, and so move the size.
    """
    hours = (times - 1) // HOUR  # A sample covers the step before its time.
    starts_an_hour = np.concatenate(([True], hours[1:] != hours[:-1]))
    peaks = np.maximum.reduceat(values, np.flatnonzero(starts_an_hour))
    # The oldest hour leaves the window all at once, when a new hour begins.
    is_first_hour_partial = hours[0] * HOUR < end - window
    return peaks[1:] if is_first_hour_partial and window >= DAY and len(peaks) > 1 else peaks
