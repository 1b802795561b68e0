"""Tells news from drift. Figures that drift cause a write only once an hour, unless something else causes one."""

import re
from collections.abc import Callable
from operator import attrgetter

from pydantic import BaseModel

from verticalsizer.api.sizer import Sizer
from verticalsizer.api.status import Condition, ContainerStatus, QuotaStatus, SizerStatus, WorkloadStatus
from verticalsizer.kube.quantity import parse_quantity
from verticalsizer.kube.times import HOUR
from verticalsizer.reasons import Reason
from verticalsizer.recommender.dead_band import is_within_dead_band

# In a sizer with more workloads than this, replicas come and go all the time, and each write is large.
LARGE_SIZER = 100

_FIGURE = r"(?<![\w-])\d[\w.]*"  # A number with its unit, but not a digit inside a name.
_WHICH_PODS = r", pod \S+( and \d+ more)?(?=:)|(?<=\d pod)s"  # As in "web, pod web-0 and 2 more:" and "3 pods".
_UNDER_WAY = (Reason.RESIZING, Reason.RATE_LIMITED)  # Which pods these name changes with every turn of the rate limit.


def _fields_except(model: type[BaseModel], *names: str) -> Callable[[BaseModel], object]:
    return attrgetter(*(name for name in model.model_fields if name not in names))


class Drift:
    """Which parts of a status drift. Usage always does, and with `with_replicas` so does what follows the replicas."""

    def __init__(self, *, with_replicas: bool) -> None:
        def replicas(*names: str) -> tuple[str, ...]:
            return names if with_replicas else ()

        self._workload = _fields_except(WorkloadStatus, "containers", *replicas("pods", "per_node"))
        self._container = _fields_except(ContainerStatus, "usage", "need", "capped_by", "peaks", *replicas("current"))
        self._quota = _fields_except(QuotaStatus, "wanted", "missing", *replicas("used"))
        self._condition = _fields_except(Condition, "message")
        self._under_way = replicas(*_UNDER_WAY)
        self._figures = re.compile("|".join((*replicas(_WHICH_PODS), _FIGURE)))

    def explains(self, before: SizerStatus, after: SizerStatus) -> bool:
        """Whether a reader would learn nothing new from the later status but slightly different figures."""
        return (
            self._essentials(before) == self._essentials(after)
            and all(
                is_within_dead_band(parse_quantity(old.wanted), parse_quantity(new.wanted))
                for old, new in zip(before.quotas, after.quotas, strict=True)
            )
            and all(map(self.explains_entry, before.workloads, after.workloads))
        )

    def explains_entry(self, before: WorkloadStatus, after: WorkloadStatus) -> bool:
        return before is after or (
            self._workload(before) == self._workload(after)
            and list(map(self._container, before.containers)) == list(map(self._container, after.containers))
        )

    def _essentials(self, status: SizerStatus) -> object:
        conditions = [
            None if each.reason in self._under_way else (self._condition(each), self._figures.sub("", each.message))
            for each in status.conditions
        ]
        quotas = [(self._quota(each), each.missing != "0") for each in status.quotas]
        return status.observed_generation, len(status.workloads), conditions, quotas


_USAGE, _USAGE_AND_REPLICAS = Drift(with_replicas=False), Drift(with_replicas=True)


def tolerated_drift(sizer: Sizer, now: float) -> Drift | None:
    """Return what may drift without a write, or None if the figures are due for their refresh."""
    written = sizer.status.last_update_time
    if written is None:
        return None
    # A write leaves most slices alone but moves `lastUpdateTime`. So slices are refreshed when a new hour has begun.
    is_recent = now // HOUR == written // HOUR if sizer.slices else abs(now - written) <= HOUR
    if not is_recent:
        return None
    return _USAGE_AND_REPLICAS if sizer.workload_count > LARGE_SIZER else _USAGE
