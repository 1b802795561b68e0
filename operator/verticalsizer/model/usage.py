"""The usage samples that the planner is given. `prometheus/` reads them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.workload_kinds import Ref

# Shares of a container's CPU periods in which it was throttled.
NOTABLE_THROTTLING, SEVERE_THROTTLING = 0.05, 0.25


@dataclass(frozen=True, slots=True)
class Samples:
    """The usage of the busiest replica at each step, in cores or bytes. It is NaN where no replica ran."""

    end: int  # The time of the last value.
    step: int
    values: NDArray[np.float32]

    @property
    def times(self) -> NDArray[np.int64]:
        return self.end - self.step * np.arange(len(self.values) - 1, -1, -1, dtype=np.int64)

    def present(self, window: int | None = None) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return the times and values of the steps that have a sample, within the last `window` seconds."""
        values = self.values if window is None else self.values[window // -self.step :]
        positions = np.flatnonzero(~np.isnan(values))
        first_time = self.end - self.step * (len(values) - 1)
        return first_time + self.step * positions, values[positions].astype(np.float64)


@dataclass(frozen=True, slots=True)
class ContainerUsage:
    samples: Mapping[Resource, Samples]  # The CPU samples leave out the first minutes after each container start.
    throttled_share: float = 0.0  # Of recent CPU periods.
    live_memory: float = 0.0  # In bytes, including page cache.
    first_minutes: Mapping[int, float] = field(default_factory=dict)  # The CPU samples that were left out, by time.
    starts: Mapping[int, float] = field(default_factory=dict)  # The cores that recent starts used, by time.
    throttled_now: Mapping[str, float] = field(default_factory=dict)  # The latest throttled share, by pod.
    throttled_since: float = 0.0  # The start of the period that `throttled_now` covers.


@dataclass(frozen=True, slots=True)
class WorkloadUsage:
    containers: Mapping[str, ContainerUsage] = field(default_factory=dict)
    last_seen: Mapping[str, int] = field(default_factory=dict)  # The time of each present pod's last sample.
    ambiguous_with: Ref | None = None  # Another workload whose past pods had names of the same form.
    by_node: Mapping[str, Mapping[str, ContainerUsage]] = field(default_factory=dict)  # For a DaemonSet.
    loading: bool = False  # Its history has not been read yet.


class UsageQuery(NamedTuple):
    """The history that a reconcile needs."""

    lookbacks: Mapping[Ref, int]  # Seconds, by workload.
    every_sample: Collection[Ref]  # The workloads for which each hour's memory peak is not enough.
