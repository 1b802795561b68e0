"""What the select stage produces: workloads, and the sets of their pods that can share one size."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from operator import is_
from typing import NamedTuple, Self, TypeVar, cast

from verticalsizer.api.spec import SizerSpec
from verticalsizer.api.status_stored import GuardState, StoredState
from verticalsizer.kube.pod import Pod, QosClass
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Side, Sizes, Slot, capped_at
from verticalsizer.kube.workload_kinds import Ref

State = TypeVar("State", bound=GuardState)


class WorkloadKey(NamedTuple):
    sizer: str
    ref: Ref


class PodSetKey(NamedTuple):
    workload: WorkloadKey
    number: int  # Set 0 is the one whose target goes into status.


@dataclass(frozen=True, slots=True)
class Workload:
    """The pods of one Deployment, StatefulSet or other owner that belong to one sizer."""

    key: WorkloadKey
    spec: SizerSpec
    pods: tuple[Pod, ...]  # The active pods, oldest first.
    newest: Pod  # The newest pod. While the workload has none, it is the pod that its template would create.
    stored: StoredState = field(default_factory=StoredState)  # It has its `need` only at admission.
    guard_states: Mapping[type[GuardState], GuardState] = field(default_factory=dict)
    finished: tuple[Pod, ...] = ()  # The pods that have succeeded or failed.
    declared_containers: Collection[str] = ()  # The containers in the owner's template, if we can read that.

    @property
    def ref(self) -> Ref:
        return self.key.ref

    @property
    def is_batch(self) -> bool:
        """Whether its pods run to completion. That includes the Jobs of a custom resource."""
        return self.ref.traits.is_batch or (self.newest.controller or self.ref).traits.is_batch

    @property
    def is_per_node(self) -> bool:
        return self.ref.traits.is_per_node

    @property
    def managed_containers(self) -> list[str]:
        names = {container.name: None for pod in (self.newest, *self.pods) for container in pod.long_running}
        return [name for name in names if self.spec.policies_for(name)]

    def pods_running_since(self, time: float) -> list[Pod]:
        return [pod for pod in self.pods if pod.phase == "Running" and pod.created <= time]

    def state(self, kind: type[State]) -> State:
        """Return what a guard has recorded about this workload, which may be nothing."""
        return cast(State, self.guard_states.get(kind) or _empty(kind))

    def with_state(self, state: GuardState) -> Self:
        if state == self.state(type(state)):
            return self
        return replace(self, guard_states={**self.guard_states, type(state): state})

    def with_pods(self, change: Callable[[Pod], Pod]) -> Self:
        """Apply a change to each of its pods, active or finished."""
        pods, finished = tuple(map(change, self.pods)), tuple(map(change, self.finished))
        if all(map(is_, (*pods, *finished), (*self.pods, *self.finished))):
            return self
        return replace(self, pods=pods, finished=finished, newest=pods[-1] if pods else self.newest)

    def base_sizes(self, pod: Pod) -> Sizes:
        """Return a pod's sizes without what it has only for now: its start-up CPU boost, and what `fillNode` added."""
        stored = self.stored
        if self.spec.fill_node:
            return capped_at(pod.sizes, stored.target)
        boosted = [
            n for n, cpu in stored.startup_cpu.items() if pod.sizes.get(Slot(n, Side.REQUEST, Resource.CPU)) == cpu
        ]
        if not boosted:
            return pod.sizes
        usual = {s: n for s, n in stored.target.items() if s.container in boosted and s.resource is Resource.CPU}
        return capped_at(pod.sizes, usual)


@cache
def _empty(kind: type[GuardState]) -> GuardState:
    return kind()


@dataclass(frozen=True, slots=True)
class PodSet:
    """Replicas that can share one size. A workload has several during a rollout, and a DaemonSet has one per node."""

    key: PodSetKey
    pods: tuple[Pod, ...]  # Oldest first. It is empty for a set that only stands for the workload's next pod.
    pod: Pod  # The pod that represents the set.
    qos: QosClass  # The class that its pods are in now.
    current: Sizes  # The smallest value among the replicas, so that one large pod does not inflate the others.
    node: str | None = None  # Set only in a DaemonSet.

    @property
    def template(self) -> Sizes:
        return self.pod.template
