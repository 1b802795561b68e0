"""What `reconcile` needs from the outside world: a client for one namespace, a source of usage, and a clock."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple, Protocol

from verticalsizer.api.sizer import Sizer
from verticalsizer.api.status import SizerStatus
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.action import Evict, Resize
from verticalsizer.model.allocation import Surplus
from verticalsizer.model.timing import Timing
from verticalsizer.model.usage import UsageQuery, WorkloadUsage
from verticalsizer.model.workload import Workload
from verticalsizer.reasons import Cause

Clock = Callable[[], Timing]


class StatusWrite(Enum):
    DONE = auto()
    CONFLICT = auto()  # The sizer was edited or deleted after it had been read, or a newer plan is about to be made.
    FAILED = auto()


class ResizeResult(NamedTuple):
    resize: Resize
    failure: Cause | None = None
    was_sent: bool = True  # False if it has to wait for the rate limit.


class Client(Protocol):
    """Reads and writes one namespace."""

    def read_snapshot(self, sizers: Sequence[Sizer]) -> Snapshot:
        """Return the namespace without its nodes' loads."""

    def read_node_loads(self, snapshot: Snapshot, workloads: Sequence[Workload]) -> Snapshot:
        """Add the pending pods of other namespaces, and the load of each node that these workloads' plan needs."""

    def write_status(self, sizer: Sizer, status: SizerStatus) -> StatusWrite: ...

    def resize_ahead_of_status(self, rescues: Sequence[Resize]) -> Iterable[ResizeResult]:
        """Send these rescues if their sizers have not been edited. One that was not sent has no result."""

    def resize(self, resizes: Sequence[Resize], surplus: Surplus) -> Iterable[ResizeResult]:
        """Send these resizes. One that a change in the cluster has overtaken has no result, as a reconcile follows.

        Other namespaces need to know the `surplus`, since it gives way to their pods.
        """

    def check_disruption(self, action: Resize | Evict) -> Cause | None:
        """Return why the pod may not be disrupted now, such as its PodDisruptionBudget."""

    def disrupt(self, action: Resize | Evict) -> Iterable[ResizeResult]:
        """Evict the pod, or send the resize that restarts it."""


class UsageSource(Protocol):
    @property
    def failure(self) -> Cause | None:
        """Why usage cannot be read at present, if that is so."""

    def usage(self, snapshot: Snapshot, query: UsageQuery) -> Mapping[Ref, WorkloadUsage]:
        """Return the usage that is at hand. What has yet to be read is marked as loading."""
