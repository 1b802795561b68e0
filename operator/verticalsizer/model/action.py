"""What the act stage produces: for each pod that is not at its target, a resize, an eviction, or a reason to wait."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from verticalsizer.api.status_stored import DisruptionRecord
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.sizes import Sizes
from verticalsizer.model.workload import WorkloadKey
from verticalsizer.reasons import Cause, Reason


@dataclass(frozen=True, slots=True)
class Wait:
    workload: WorkloadKey
    pod: Pod
    cause: Cause  # What status says about the pod, as in the other actions.
    restart_with: Sizes | None = None  # Set if a resize would reach the target, but would restart a container.


@dataclass(frozen=True, slots=True)
class Resize:
    workload: WorkloadKey
    pod: Pod
    cause: Cause
    sizes: Sizes
    is_rescue: bool = False
    restarts_container: bool = False


@dataclass(frozen=True, slots=True)
class Evict:
    workload: WorkloadKey
    pod: Pod
    cause: Cause
    trigger: Cause  # Why no resize reaches the target.


PodAction = Wait | Resize | Evict


@dataclass(frozen=True, slots=True)
class Update:
    """The actions for one workload. At most one of them is a disruption: an eviction, or a resize that restarts."""

    actions: Mapping[str, PodAction] = field(default_factory=dict)  # By pod name.
    disruption: Resize | Evict | None = None
    disruption_cause: Cause | None = None  # Where the pods that need a disruption stand.
    last_recreation: DisruptionRecord | None = None
    next_recreation: DisruptionRecord | None = None  # What status stores if the disruption goes ahead.

    @property
    def recreation(self) -> DisruptionRecord | None:
        return self.next_recreation if self.disruption else self.last_recreation

    def waiting_for(self, causes: Mapping[str, Cause]) -> Self:
        """Return the update with these pods waiting instead, as when the API server has refused their resize."""
        waits = {
            name: Wait(each.workload, each.pod, causes[name]) for name, each in self.actions.items() if name in causes
        }
        return replace(self, actions={**self.actions, **waits}) if waits else self

    def without_disruption(self, cause: Cause | None = None) -> Self:
        """Return the update with its disruption called off. If that is for a `cause`, the pods now wait for it."""
        if not self.disruption:
            return self
        causes = {
            name: cause or action.cause
            for name, action in self.actions.items()
            if action.cause.reason is Reason.RECREATING
        }
        return replace(self.waiting_for(causes), disruption=None, disruption_cause=cause or self.disruption_cause)
