"""What the allocate stage produces: each pod set's share of quota, and the size that each pod is to go to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from types import MappingProxyType
from typing import NamedTuple

from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.resource_quota import Cost, Quota
from verticalsizer.kube.sizes import Side, Sizes
from verticalsizer.model.recommendation import Caps, Recommendation, RecommendationPair, SizeBounds
from verticalsizer.model.workload import PodSetKey, WorkloadKey
from verticalsizer.reasons import Cause

Surplus = Mapping[str, Mapping[Resource, int]]  # By node: the requests that `fillNode` has added there.
_RESCUE = attrgetter("rescue")


def has_rescue(bounds: SizeBounds) -> bool:
    """Whether any value is being raised to end an outage. That is rare, and this is the quick way to tell."""
    return any(map(_RESCUE, bounds.ranges.values()))


class Shortfall(NamedTuple):
    quota: Quota
    missing: int  # How much the quota would have to be raised by to meet every demand on it.


@dataclass(frozen=True, slots=True)
class Allocation:
    """How much of a recommendation fits in quota."""

    sizes: Sizes
    capped_by: Caps = ()
    shortfalls: tuple[Shortfall, ...] = ()
    unmet: Cost = field(default_factory=dict)  # The quota that the rest of the recommendation would take.
    fits: bool = True  # False if even its smallest size does not fit.


class PodAllocation(NamedTuple):
    """The size that one running pod is to be resized to."""

    workload: WorkloadKey
    pod: Pod
    bounds: SizeBounds
    set_sizes: Sizes  # What its pod set was allocated.
    sizes: Sizes
    cause: Cause | None = None  # Why `sizes` is not what its set was allocated.
    is_down: bool = False  # It is in an OOM loop that no resize has ended, so evicting it costs nothing.

    def held_at(self, sizes: Sizes, cause: Cause | None) -> "PodAllocation":
        return self._replace(sizes=sizes, cause=cause)


class Hold(NamedTuple):
    """A guard's request that one pod waits with a part of its resize."""

    cause: Cause
    # The pod is not shrunk below these values, unless a missing replica or a higher priority class needs the quota.
    floors: Sizes = MappingProxyType({})
    # The pod is not resized towards these values, unless that is a rescue.
    blocked: Sizes = MappingProxyType({})

    def without_blocked(self, allocation: PodAllocation) -> PodAllocation:
        """Keep each resource that would move towards a blocked value at the size that it runs at."""
        if not self.blocked:
            return allocation
        running, ranges = {**allocation.pod.sizes, **allocation.pod.reported}, allocation.bounds.ranges
        frozen = set()
        for slot, blocked in self.blocked.items():
            is_rescue = slot.side is Side.LIMIT and slot in ranges and ranges[slot].rescue is not None
            if slot in running and not is_rescue:
                is_same_direction = (blocked - running[slot]) * (allocation.sizes[slot] - running[slot]) > 0
                frozen |= {slot.request, slot.limit} if is_same_direction else set()
        if not frozen:
            return allocation
        sizes = {slot: running.get(slot, n) if slot in frozen else n for slot, n in allocation.sizes.items()}
        return allocation.held_at(sizes, self.cause)


class QuotaUse(NamedTuple):
    quota: Quota
    priority_classes: Sequence[str | None]  # The classes that it names or counts. None is for pods with no class.
    used: int
    wanted: int  # What would be used with every need met, and with room for missing replicas and one rollout.


@dataclass(frozen=True, slots=True)
class NamespaceAllocation:
    """The result of the allocate stage for a whole namespace."""

    new_pods: Mapping[PodSetKey, Allocation]
    running_pods: Mapping[PodSetKey, Allocation]  # Only for the pod sets that are resized.
    pods: Mapping[str, PodAllocation]  # By pod name.
    quotas: Sequence[QuotaUse]
    surplus: Surplus

    def new_pod_target(self, key: PodSetKey, recommendations: Mapping[PodSetKey, RecommendationPair]) -> Recommendation:
        """Return the size for a new pod of one set: its recommendation, as far as quota allows."""
        return recommendations[key].new_pods.with_target(self.new_pods[key].sizes, self.new_pods[key].capped_by)
