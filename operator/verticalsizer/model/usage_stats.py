"""What the observe stage makes of a workload's usage samples."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from verticalsizer.api.status_stored import Peak, Peaks
from verticalsizer.kube.quantity import Resource, percent_of, round_up
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.reasons import Cause


class AdaptiveChoice(NamedTuple):
    """What `strategy: Adaptive` chose for one resource of one container."""

    window: int
    percentile: int  # The percentile of usage over that window.
    padding_percent: int
    good_enough: tuple[int, int]  # Requests so close to the best one that a resize would not pay.


@dataclass(frozen=True, slots=True)
class ResourceStats:
    percentile: int  # Over the whole window.
    peak: int
    adaptive: AdaptiveChoice | None = None

    @property
    def unpadded_need(self) -> int:
        return self.adaptive.percentile if self.adaptive else self.percentile


@dataclass(frozen=True, slots=True)
class UsageStats:
    """The usage of one container.

    With no `resources`, only a guard changes its size. With `resources` and a `data_problem`, it may grow but not
    shrink.
    """

    resources: Mapping[Resource, ResourceStats] = field(default_factory=dict)
    data_problem: Cause | None = None
    is_throttled: bool = False
    live_memory: int = 0  # Its present usage, including page cache.
    startup_cpu: int = 0  # The most CPU that one of its recent starts used.
    borrowed_from: Ref | None = None  # The workload whose usage stands in for its own.
    peaks: Peaks = field(default_factory=Peaks)  # Of memory, as far back as status remembers them.
    long_history: frozenset[Resource] = frozenset()  # The resources that have enough history to lower a limit.


NO_USAGE = UsageStats()


class WorkloadStats(NamedTuple):
    containers: Mapping[str, UsageStats]  # For each managed container, over all replicas.
    by_node: Mapping[str, Mapping[str, UsageStats]]  # For a DaemonSet.

    def on(self, node: str | None) -> Mapping[str, UsageStats]:
        return self.by_node.get(node or "", self.containers)

    @property
    def lacks_history(self) -> bool:
        """Whether some container is not sized from its own usage."""
        return not all(each.resources and not each.borrowed_from for each in self.containers.values())


def padded(amount: int, resource: Resource, percent: int) -> int:
    """Add padding to an amount, and round it up to whole millicores or Mi."""
    return max(round_up(percent_of(amount, 100 + percent), resource.unit), resource.unit)


def highest_peak(peaks: Iterable[Peak] | None) -> int:
    return max((peak.memory for peak in peaks or ()), default=0)
