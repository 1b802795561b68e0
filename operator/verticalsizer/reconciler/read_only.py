"""A client and a usage source for a reconcile that changes nothing. The commands and the backtest use them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from verticalsizer.api.sizer import Sizer
from verticalsizer.api.status import SizerStatus
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.action import Evict, Resize
from verticalsizer.model.allocation import Surplus
from verticalsizer.model.usage import UsageQuery, WorkloadUsage
from verticalsizer.model.workload import Workload
from verticalsizer.reasons import Cause
from verticalsizer.reconciler.interfaces import ResizeResult, StatusWrite


class ReadOnlyClient:
    """Serves one snapshot, and keeps each status in memory as if it had been written."""

    def __init__(self, sizers: Iterable[Sizer], snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._sizers = {sizer.name: sizer for sizer in sizers}

    @property
    def sizers(self) -> list[Sizer]:
        """The sizers with their latest status."""
        return list(self._sizers.values())

    def read_snapshot(self, sizers: Sequence[Sizer]) -> Snapshot:
        return self.snapshot

    def read_node_loads(self, snapshot: Snapshot, workloads: Sequence[Workload]) -> Snapshot:
        return snapshot

    def write_status(self, sizer: Sizer, status: SizerStatus) -> StatusWrite:
        self._sizers[sizer.name] = sizer.with_status(status)
        return StatusWrite.DONE

    def resize_ahead_of_status(self, rescues: Sequence[Resize]) -> Iterable[ResizeResult]:
        return ()

    def resize(self, resizes: Sequence[Resize], surplus: Surplus) -> Iterable[ResizeResult]:
        return ()

    def check_disruption(self, action: Resize | Evict) -> Cause | None:
        return None

    def disrupt(self, action: Resize | Evict) -> Iterable[ResizeResult]:
        return ()


@dataclass(frozen=True, slots=True)
class FixedUsage:
    """Serves usage that has been read already."""

    by_workload: Mapping[Ref, WorkloadUsage]
    failure: Cause | None = None

    def usage(self, snapshot: Snapshot, query: UsageQuery) -> Mapping[Ref, WorkloadUsage]:
        return self.by_workload
