"""The usage samples that the planner is given. `prometheus/` reads them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.workload_kinds import Ref

if TYPE_CHECKING:  # The webhook's process needs the guards, but no samples. NumPy would add a sixth to its memory.
    from verticalsizer.model.samples import Samples

# Shares of a container's CPU periods in which it was throttled.
NOTABLE_THROTTLING, SEVERE_THROTTLING = 0.05, 0.25


@dataclass(frozen=True, slots=True)
class ContainerUsage:
    samples: Mapping[Resource, "Samples"]  # The CPU samples leave out the first minutes after each start.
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
