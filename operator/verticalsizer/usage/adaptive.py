"""`strategy: Adaptive`: chooses the window and padding that would have suited a container best in its recent history.

Each pair of a window and a padding is replayed over the history, and the pair with the lowest cost wins. The cost of an
hour is the logarithm of the request, plus a penalty for the share of the hour in which usage was above the request,
plus a penalty for how far the request moved. Only complete clock hours count, so the choice changes at most once an
hour, and no state has to be stored.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from verticalsizer.api.spec_cpu_memory import ResourcePolicy
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.times import HOUR
from verticalsizer.model.samples import Samples
from verticalsizer.model.usage_stats import AdaptiveChoice

Array = NDArray[np.float32]
_PADDINGS = np.array([*range(0, 30, 2), *range(30, 100, 5), *range(100, 200, 20), 200, 250, 300])  # In percent.
_FACTORS = (1 + _PADDINGS / 100).astype(np.float32)
_MIN_PADDING = 4  # The smallest padding that is ever chosen. A request with less may still be good enough to keep.
_HALF_LIFE = 96  # The weight of an hour halves for every this many hours of its age.
_MIN_HOURS = 12


class _CostModel(NamedTuple):
    """The parameters of the cost function for one resource."""

    windows: tuple[int, ...]  # The windows to try in addition to the policy's whole window, in hours.
    small: float  # Below this many cores or bytes, padding costs almost nothing.
    overrun: float  # The weight of the time in which usage is above the request.
    movement: float  # The weight of changes in the request.
    resize: float  # How much cost a resize must save to be worth making.


_COST_MODELS = {
    Resource.CPU: _CostModel((1, 3, 24), 0.2, 4.5, 0.33, 0.19),
    Resource.MEMORY: _CostModel((3, 24), 2.0**30, 10, 1.2, 0.18),
}


def choose_window_and_padding(samples: Samples, resource: Resource, policy: ResourcePolicy) -> AdaptiveChoice | None:
    """Return the window and padding with the lowest cost, or None if there are too few hours of history to judge."""
    model, (hours, hour_length) = _COST_MODELS[resource], _whole_hours(samples, policy.window)
    peaks = np.fmax.reduce(hours, axis=1)
    if np.count_nonzero(~np.isnan(peaks)) < _MIN_HOURS:
        return None

    # The CPU percentile is taken over all samples, and the memory percentile over each hour's peak.
    source = hours if resource is Resource.CPU else peaks[:, None]
    windows = [*(each for each in model.windows if each < len(hours)), len(hours)]
    bases = np.stack([_trailing_percentiles(source, window, policy.percentile) for window in windows])
    floor = max(policy.min_allowed, resource.unit) / 1000
    overruns, costs = _costs(hours, np.maximum(bases, np.float32(floor / _FACTORS[-1])), floor, model)
    window, padding = np.unravel_index(np.argmin(np.where(_PADDINGS < _MIN_PADDING, np.inf, costs)), costs.shape)

    # Find the range of requests that cost so little more than the best one that a resize would not pay.
    base = float(bases[window, -1])
    costs_now = np.log(np.maximum(base * _FACTORS, floor) + model.small) + model.overrun * overruns[window]
    good = _FACTORS[costs_now <= costs_now[padding] + model.resize]
    return AdaptiveChoice(
        windows[window] * hour_length,
        round(base * 1000),
        int(_PADDINGS[padding]),
        (round(base * float(good[0]) * 1000), round(base * float(good[-1]) * 1000)),
    )


def _whole_hours(samples: Samples, window: int) -> tuple[Array, int]:
    """Return the samples as one row for each complete hour, and the length of a row in seconds.

    If the step does not divide an hour, a row is as many whole steps as fit in an hour, and at least one.
    """
    per_hour = max(HOUR // samples.step, 1)
    hour_length = per_hour * samples.step
    values = samples.values[: len(samples.values) - samples.end % hour_length // samples.step]
    # The current, incomplete hour counts as one hour of the window.
    count = min(len(values) // per_hour, max(window // hour_length - 1, 0))
    return values[len(values) - count * per_hour :].reshape(count, per_hour), hour_length


def _trailing_percentiles(rows: Array, window: int, percentile: float) -> Array:
    """Return the percentile over the `window` hours before each hour, and finally before the coming hour.

    Where a window has no samples, the previous value is kept.
    """
    stride = max(window // 6, 1)  # A long window's percentile changes slowly, so it is computed less often.
    padded = np.concatenate([np.full((window, rows.shape[1]), np.nan, np.float32), rows])
    ends = np.arange(len(rows), -1, -stride)[::-1]
    ranked = np.sort(sliding_window_view(padded, window, axis=0)[ends].reshape(len(ends), -1))  # NaN sorts last.
    rank = np.maximum(np.count_nonzero(ranked == ranked, axis=1) - 1, 0) * percentile / 100
    low, high = (ranked[np.arange(len(ends)), index.astype(int)] for index in (np.floor(rank), np.ceil(rank)))
    result = np.full(len(rows) + 1, np.nan, np.float32)
    result[ends] = low + (high - low) * (rank % 1)
    return result[np.maximum.accumulate(np.where(np.isnan(result), 0, np.arange(len(result))))]


def _costs(
    hours: Array, bases: Array, floor: float, model: _CostModel
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the share of time above the request, and the total cost, each indexed by window and padding.

    `bases` holds the result of `_trailing_percentiles` for each window, which is the request before padding.
    """
    before, counts = bases[:, :-1], np.count_nonzero(hours == hours, axis=1)
    judged = (counts > 0) & ~np.isnan(before).any(axis=0)
    if not judged.any():
        return np.zeros((2, len(bases), len(_FACTORS)))  # type: ignore[return-value]

    weights = 0.5 ** (np.arange(len(hours))[::-1][judged] / _HALF_LIFE)
    weights /= weights.sum()
    moves = np.nan_to_num(np.minimum(np.abs(np.log(bases[:, 1:] / before))[:, judged] / 0.2, 1))
    before, hours = before[:, judged], hours[judged]

    # Find the smallest padding that covers each sample. A sample is above the request at every smaller padding.
    needed = np.searchsorted(_FACTORS, np.where(hours > floor, hours, 0) / before[:, :, None])
    sample_weights = np.repeat(weights / counts[judged], hours.shape[1])
    over = np.stack(
        [np.bincount(row.ravel(), sample_weights, len(_FACTORS) + 1)[:0:-1].cumsum()[::-1] for row in needed]
    )
    sizes = np.log(np.maximum(before[:, None, :] * _FACTORS[:, None], np.float32(floor)) + np.float32(model.small))
    return over, sizes @ weights + model.overrun * over + model.movement * (moves @ weights)[:, None]
