"""Notices memory usage that fills whatever limit it gets, as page cache does, without ever being killed for it.

A limit above the peak would then rise without end. The growth cap stops that, and this guard names the cause.
"""

from collections.abc import Iterator

from verticalsizer.guards.growth_cap import growth_ceiling
from verticalsizer.guards.interface import Guard, GuardContext
from verticalsizer.guards.limit_raise_record import LimitRaise, LimitRaises, raises_for, unexpired_raise, with_raises
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Side, Slot
from verticalsizer.kube.times import DAY
from verticalsizer.model.constraint import Constraint
from verticalsizer.model.usage_stats import UsageStats
from verticalsizer.model.workload import PodSet, Workload
from verticalsizer.reasons import CapReason

_FULL = (0.95, 1.05)  # The peak as a share of the limit.


class PageCacheGuard(Guard):
    state = LimitRaises

    def observe(self, workload: Workload, context: GuardContext) -> Workload:
        records = [
            _after_filling(workload, name, stats, context.now)
            for name, stats in context.stats.containers.items()
            if Resource.MEMORY in workload.spec.managed(name)
        ]
        return with_raises(workload, CapReason.FOLLOWS_LIMIT, records)

    def constraints(self, workload: Workload, pod_set: PodSet, context: GuardContext) -> Iterator[Constraint]:
        for name in raises_for(workload, CapReason.FOLLOWS_LIMIT):
            limit = Slot(name, Side.LIMIT, Resource.MEMORY)
            yield from growth_ceiling(workload, pod_set, limit, CapReason.FOLLOWS_LIMIT)


def _after_filling(workload: Workload, container: str, stats: UsageStats, now: float) -> LimitRaise | None:
    """A record lasts a day. It is renewed at most twice a day, so that it causes few status writes."""
    last = unexpired_raise(workload, container, CapReason.FOLLOWS_LIMIT, now - DAY)
    slot = Slot(container, Side.LIMIT, Resource.MEMORY)
    limit = max((pod.running_at(slot) for pod in workload.pods), default=0)
    if not limit or not stats.resources or (last and now - last.time < DAY / 2):
        return last
    if _FULL[0] * limit <= stats.resources[Resource.MEMORY].peak <= _FULL[1] * limit:
        base = last.base if last else limit
        return LimitRaise(container=container, cause=CapReason.FOLLOWS_LIMIT, time=now, base=base, seen_at=limit)
    return last
