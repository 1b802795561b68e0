"""What history knows of a workload."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from verticalsizer.model.clock import MINUTE
from verticalsizer.model.pod import Ref
from verticalsizer.model.quantity import Resource

NOTABLE_THROTTLING, SEVERE_THROTTLING = 0.05, 0.25  # of CPU periods


@dataclass(frozen=True, slots=True)
class Samples:
    """The busiest replica at each step, in cores or bytes, and NaN where none ran. The last value is at `end`."""

    end: int
    step: int
    values: NDArray[np.float32]

    @property
    def times(self) -> NDArray[np.int64]:
        return self.end - self.step * np.arange(len(self.values) - 1, -1, -1, dtype=np.int64)


@dataclass(frozen=True, slots=True)
class ContainerUsage:
    samples: Mapping[Resource, Samples]  # CPU without each container's first minutes
    throttled_share: float = 0.0  # of recent CPU periods
    live_memory: float = 0.0  # bytes, with page cache
    first_minutes: Mapping[int, float] = field(default_factory=dict)  # the CPU samples left out, by time
    starts: Mapping[int, float] = field(default_factory=dict)  # the cores that recent starts used, by time
    throttled_now: Mapping[str, float] = field(default_factory=dict)  # by pod
    throttled_since: float = 0.0  # the start of what that covers


@dataclass(frozen=True, slots=True)
class WorkloadUsage:
    containers: Mapping[str, ContainerUsage] = field(default_factory=dict)
    last_seen: Mapping[str, int] = field(default_factory=dict)  # by the name of a live pod
    confused_with: Ref | None = None  # a workload whose past pods have names of the same shape
    by_node: Mapping[str, Mapping[str, ContainerUsage]] = field(default_factory=dict)  # for a DaemonSet
    loading: bool = False


def stale_after(step: int) -> int:
    """The age at which a last sample no longer speaks for now."""
    return max(3 * step, 5 * MINUTE)
