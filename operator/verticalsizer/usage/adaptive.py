"""`strategy: Adaptive`: the window and padding that would have cost this container least over its recent history.

An hour costs the logarithm of the request, plus a penalty for the share of it spent over the request, plus one for
having moved. Only whole hours of the clock count, so the choice changes once an hour and needs no memory.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from verticalsizer.api.resource_policy import ResourcePolicy
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.times import HOUR
from verticalsizer.model.usage import Samples
from verticalsizer.model.usage_stats import AdaptiveChoice

Array = NDArray[np.float32]
_PADDINGS = np.array([*range(0, 30, 2), *range(30, 100, 5), *range(100, 200, 20), 200, 250, 300])
_FACTORS = (1 + _PADDINGS / 100).astype(np.float32)
_LEAST_PADDING = 4  # that is chosen; less may still be good enough to leave
_HALF_LIFE = 96  # hours
_LEAST_HOURS = 12


class _Prices(NamedTuple):
    windows: tuple[int, ...]  # hours, beside the whole window
    small: float  # cores or bytes under which padding is nearly free
    overrun: float
    movement: float
    resize: float  # what a resize must save


_PRICES = {
    Resource.CPU: _Prices((1, 3, 24), 0.2, 4.5, 0.33, 0.19),
    Resource.MEMORY: _Prices((3, 24), 2.0**30, 10, 1.2, 0.18),
}


def choose_window_and_padding(samples: Samples, resource: Resource, policy: ResourcePolicy) -> AdaptiveChoice | None:
    """None with too few hours to judge by."""
    prices, (hours, length) = _PRICES[resource], _whole_hours(samples, policy.window)
    peaks = np.fmax.reduce(hours, axis=1)
    if np.count_nonzero(~np.isnan(peaks)) < _LEAST_HOURS:
        return None
    source = hours if resource is Resource.CPU else peaks[:, None]
    windows = [*(each for each in prices.windows if each < len(hours)), len(hours)]
    bases = np.stack([_trailing_percentiles(source, window, policy.percentile) for window in windows])
    floor = max(policy.min_allowed, resource.unit) / 1000
    overruns, costs = _costs(hours, np.maximum(bases, np.float32(floor / _FACTORS[-1])), floor, prices)
    window, padding = np.unravel_index(np.argmin(np.where(_PADDINGS < _LEAST_PADDING, np.inf, costs)), costs.shape)
    base = float(bases[window, -1])
    now = np.log(np.maximum(base * _FACTORS, floor) + prices.small) + prices.overrun * overruns[window]
    good = _FACTORS[now <= now[padding] + prices.resize]
    return AdaptiveChoice(
        windows[window] * length,
        round(base * 1000),
        int(_PADDINGS[padding]),
        (round(base * float(good[0]) * 1000), round(base * float(good[-1]) * 1000)),
    )


def _whole_hours(samples: Samples, window: int) -> tuple[Array, int]:
    """A row for each, and the length of one, which is the nearest that the step allows."""
    per_hour = max(HOUR // samples.step, 1)
    length = per_hour * samples.step
    values = samples.values[: len(samples.values) - samples.end % length // samples.step]
    count = min(len(values) // per_hour, max(window // length - 1, 0))  # the running hour is part of the window
    return values[len(values) - count * per_hour :].reshape(count, per_hour), length


def _trailing_percentiles(rows: Array, window: int, percentile: float) -> Array:
    """Before each hour, and last before the one to come. A gap keeps the value from before it."""
    stride = max(window // 6, 1)  # a long window moves slowly
    padded = np.concatenate([np.full((window, rows.shape[1]), np.nan, np.float32), rows])
    ends = np.arange(len(rows), -1, -stride)[::-1]
    ranked = np.sort(sliding_window_view(padded, window, axis=0)[ends].reshape(len(ends), -1))  # NaN sorts last
    rank = np.maximum(np.count_nonzero(ranked == ranked, axis=1) - 1, 0) * percentile / 100
    low, high = (ranked[np.arange(len(ends)), index.astype(int)] for index in (np.floor(rank), np.ceil(rank)))
    result = np.full(len(rows) + 1, np.nan, np.float32)
    result[ends] = low + (high - low) * (rank % 1)
    return result[np.maximum.accumulate(np.where(np.isnan(result), 0, np.arange(len(result))))]


def _costs(
    hours: Array, bases: Array, floor: float, prices: _Prices
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The share over the request, and the whole cost, for each window and padding."""
    before, counts = bases[:, :-1], np.count_nonzero(hours == hours, axis=1)
    judged = (counts > 0) & ~np.isnan(before).any(axis=0)
    if not judged.any():
        return np.zeros((2, len(bases), len(_FACTORS)))  # type: ignore[return-value]
    weights = 0.5 ** (np.arange(len(hours))[::-1][judged] / _HALF_LIFE)
    weights /= weights.sum()
    moves = np.nan_to_num(np.minimum(np.abs(np.log(bases[:, 1:] / before))[:, judged] / 0.2, 1))
    before, hours = before[:, judged], hours[judged]
    needed = np.searchsorted(_FACTORS, np.where(hours > floor, hours, 0) / before[:, :, None])
    each = np.repeat(weights / counts[judged], hours.shape[1])
    over = np.stack([np.bincount(row.ravel(), each, len(_FACTORS) + 1)[:0:-1].cumsum()[::-1] for row in needed])
    sizes = np.log(np.maximum(before[:, None, :] * _FACTORS[:, None], np.float32(floor)) + np.float32(prices.small))
    return over, sizes @ weights + prices.overrun * over + prices.movement * (moves @ weights)[:, None]
