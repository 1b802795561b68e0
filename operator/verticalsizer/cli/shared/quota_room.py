"""Decides whether the workloads that a command does not show could take quota from those that it shows."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto

from verticalsizer.api.sizer import Sizer
from verticalsizer.kube.quantity import parse_quantity
from verticalsizer.kube.resource_quota import Quota, matching_quotas
from verticalsizer.kube.times import HOUR
from verticalsizer.model.allocation import QuotaUse
from verticalsizer.model.plan import Plan
from verticalsizer.model.workload import Workload
from verticalsizer.status.condition_types import RECOMMENDATION_AVAILABLE

ASSUMED_GROWTH = 4  # Where status does not say what the other workloads want, they get room to grow by this factor.
_DRIFT = 1.1  # What they want may have grown by this factor since status was written.
_MAX_STATUS_AGE = 2 * HOUR


class Room(Enum):
    ENOUGH = auto()  # No quota counts the workloads, or the operator has reported that every need fits.
    LIKELY = auto()  # Every need fits unless the others grow by more than `ASSUMED_GROWTH`.
    CONTESTED = auto()  # Only the others' history can tell.


def room_for(shown: Sequence[Workload], planned: Plan, sizers: Sequence[Sizer], now: float) -> Room:
    """`planned` was made without the others' history. It may lack their pods too, but `status.used` counts those."""
    lines = set(_lines_that_count(shown, planned))
    is_reported = all(_has_reported(sizer, now) for sizer in sizers)
    rooms = (_room(use, sizers if is_reported else ()) for use in planned.allocations.quotas if use.quota in lines)
    return max(rooms, key=lambda room: room.value, default=Room.ENOUGH)


def _lines_that_count(shown: Sequence[Workload], planned: Plan) -> Iterator[Quota]:
    lines = [use.quota for use in planned.allocations.quotas]
    for pod_set in (each for workload in shown for each in planned.pod_sets[workload.key]):
        for qos in (pod_set.qos, planned.recommendations[pod_set.key].new_pods.bounds.qos):
            yield from matching_quotas(lines, pod_set.pod, qos)


def _has_reported(sizer: Sizer, now: float) -> bool:
    """Whether the operator has lately worked out the need of each of the sizer's workloads, for its present spec."""
    status, available = sizer.status, sizer.status.condition(RECOMMENDATION_AVAILABLE.name)
    is_recent = now - (status.last_update_time or 0) < _MAX_STATUS_AGE
    return (
        is_recent and status.observed_generation == sizer.generation and bool(available and available.status == "True")
    )


def _room(use: QuotaUse, sizers: Sequence[Sizer]) -> Room:
    quota = use.quota
    if quota.used < use.used:  # Kubernetes has not counted the pods yet.
        return Room.CONTESTED
    left = quota.hard - max(use.wanted - use.used, 0)
    entries = (entry for sizer in sizers for entry in sizer.status.quotas)
    if wanted := [parse_quantity(e.wanted) for e in entries if (e.name, e.resource) == (quota.name, quota.key)]:
        return Room.ENOUGH if _DRIFT * max(*wanted, quota.used) <= left else Room.CONTESTED
    return Room.LIKELY if ASSUMED_GROWTH * quota.used <= left else Room.CONTESTED
