"""The replicas of a workload that can share one size. There are several only while a rollout changes their shape."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from verticalsizer.model.pod import Pod, QosClass
from verticalsizer.model.sizes import Side, Sizes, Slot, largest
from verticalsizer.model.spec import LimitPolicy
from verticalsizer.sizing.goals.estimate import Estimate
from verticalsizer.sizing.groups import Group
from verticalsizer.sizing.rules.qos import qos_class


@dataclass(frozen=True, slots=True, eq=False)
class Cohort:
    group: Group
    pods: tuple[Pod, ...]  # oldest first
    shape: Pod  # stands for them all
    estimates: Mapping[str, Estimate]  # of the managed containers

    @property
    def tier(self) -> QosClass:
        return qos_class(self.shape, self.shape.sizes)

    @property
    def target_tier(self) -> QosClass:
        return self.group.spec.qos_class or self.tier

    @property
    def current(self) -> Sizes:
        return largest(pod.sizes for pod in (self.shape, *self.pods))

    @property
    def sized_containers(self) -> list[str]:
        return [c.name for c in self.shape.long_running if c.name in self.estimates and self.estimates[c.name].figures]


def cohorts_of(group: Group, estimates: Mapping[str, Estimate]) -> list[Cohort]:
    """The one with the newest pod comes first."""
    alike: dict[Hashable, list[Pod]] = defaultdict(list)
    for pod in reversed(group.pods):
        alike[_likeness(group, pod)].append(pod)
    cohorts = [Cohort(group, tuple(reversed(pods)), pods[0], estimates) for pods in alike.values()]
    return cohorts or [Cohort(group, (), group.newest, estimates)]


def _likeness(group: Group, pod: Pod) -> Hashable:
    long_running = {container.name for container in pod.long_running}

    def is_given(slot: Slot) -> bool:
        policies = group.spec.policies_for(slot.container) if slot.container in long_running else None
        return not policies or (slot.side is Side.LIMIT and policies[slot.resource].limit_policy is LimitPolicy.KEEP)

    return (
        pod.containers,
        qos_class(pod, pod.sizes),
        (pod.priority_class, pod.has_deadline, pod.has_cross_namespace_affinity, pod.unresizable),
        frozenset(pod.overhead.items()),
        frozenset(item for item in pod.sizes.items() if is_given(item[0])),
        frozenset(slot for slot in pod.sizes if slot.side is Side.LIMIT),
    )
