"""The replicas of a workload that can share one size. There are several only while a rollout changes their shape."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from verticalsizer.model.pod import Pod, QosClass
from verticalsizer.model.sizes import Side, Sizes, Slot, no_more_than, smallest
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.spec import LimitPolicy, Mode
from verticalsizer.sizing.goals.estimate import Estimate
from verticalsizer.sizing.groups import Group
from verticalsizer.sizing.rules.qos import qos_class
from verticalsizer.sizing.rules.template import as_created, original_sizes


@dataclass(frozen=True, slots=True, eq=False)
class Cohort:
    group: Group
    pods: tuple[Pod, ...]  # oldest first
    shape: Pod  # stands for them all
    estimates: Mapping[str, Estimate]  # of the managed containers
    template: Sizes

    @property
    def tier(self) -> QosClass:
        return qos_class(self.shape, self.shape.sizes)

    @property
    def target_tier(self) -> QosClass:
        return self.group.spec.qos_class or self.tier

    @property
    def current(self) -> Sizes:
        """The smallest replica, so that one large pod inflates no other. What `fillNode` added does not count."""
        sizes = smallest(pod.sizes for pod in (self.shape, *self.pods))
        return no_more_than(sizes, self.group.published.target) if self.group.spec.fill_step_percent else sizes

    @property
    def sized_containers(self) -> list[str]:
        return [c.name for c in self.shape.long_running if c.name in self.estimates and self.estimates[c.name].figures]


def cohorts_of(group: Group, estimates: Mapping[str, Estimate], snapshot: Snapshot) -> list[Cohort]:
    """The one with the newest pod comes first."""
    alike: dict[Hashable, list[Pod]] = defaultdict(list)
    for pod in reversed(group.pods):
        alike[_likeness(group, pod)].append(pod)
    cohorts = [
        Cohort(group, tuple(reversed(pods)), pods[0], estimates, _template(group, pods[0], snapshot))
        for pods in alike.values()
    ]
    return cohorts or [Cohort(group, (), group.newest, estimates, group.newest.sizes)]


def _template(group: Group, pod: Pod, snapshot: Snapshot) -> Sizes:
    owner = snapshot.owners.get(pod.controller) if pod.controller else None
    remembered = group.published.template
    return as_created(owner, pod, snapshot, remembered).sizes if owner else original_sizes(pod, remembered)


def _likeness(group: Group, pod: Pod) -> Hashable:
    long_running = {container.name for container in pod.long_running}

    def is_given(slot: Slot) -> bool:
        policies = group.spec.policies_for(slot.container) if slot.container in long_running else None
        return not policies or (slot.side is Side.LIMIT and policies[slot.resource].limit_policy is LimitPolicy.KEEP)

    return (
        pod.containers,
        qos_class(pod, pod.sizes),
        (pod.priority_class, pod.has_deadline, pod.has_cross_namespace_affinity, pod.unresizable),
        group.spec.mode is Mode.INITIAL and pod.node is None,
        frozenset(pod.overhead.items()),
        frozenset(item for item in pod.sizes.items() if is_given(item[0])),
        frozenset(slot for slot in pod.sizes if slot.side is Side.LIMIT),
    )
