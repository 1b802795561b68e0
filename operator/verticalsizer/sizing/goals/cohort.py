"""The replicas of a workload that can share one size. There are several during a rollout, or one for each node."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from verticalsizer.model.pod import Pod, QosClass
from verticalsizer.model.quantity import Resource
from verticalsizer.model.sizes import Side, Sizes, Slot, no_more_than, smallest
from verticalsizer.model.spec import LimitPolicy, Mode
from verticalsizer.sizing.goals.estimates import Estimates
from verticalsizer.sizing.goals.restraint import Restraint, Restraints
from verticalsizer.sizing.groups import Group
from verticalsizer.sizing.rules.qos import qos_class


@dataclass(frozen=True, slots=True, eq=False)
class Cohort:
    group: Group
    pods: tuple[Pod, ...]  # oldest first
    shape: Pod  # stands for them all
    estimates: Estimates  # of the managed containers
    node: str | None = None  # where it is one node's part of a DaemonSet
    restraints: Restraints = field(default_factory=dict)

    @property
    def template(self) -> Sizes:
        return self.shape.template

    @property
    def tier(self) -> QosClass:
        return qos_class(self.shape, self.shape.sizes)

    @property
    def target_tier(self) -> QosClass:
        return self.group.spec.qos_class or self.tier

    @property
    def current(self) -> Sizes:
        """The smallest replica, so that one large pod inflates no other."""
        return smallest(self.own_sizes(pod) for pod in (self.shape, *self.pods))

    def own_sizes(self, pod: Pod) -> Sizes:
        """Without what is only lent to it, to fill its node or to start."""
        published, fills = self.group.published, self.group.spec.fill_step_percent
        if not fills and not published.start_up:
            return pod.sizes

        def is_lent(slot: Slot) -> bool:
            return slot.resource is Resource.CPU and pod.sizes.get(slot.request) == published.start_up.get(
                slot.container
            )

        return no_more_than(pod.sizes, {slot: n for slot, n in published.target.items() if fills or is_lent(slot)})

    def restraint(self, container: str, resource: Resource) -> Restraint:
        return self.restraints.get((container, resource), Restraint())


def cohorts_of(group: Group, estimates: Mapping[str | None, Estimates], raised: Mapping[str, Sizes]) -> list[Cohort]:
    """The first is the one whose target is published: the newest pod's, or for a DaemonSet the busiest node's.

    A pod that someone has `raised` in place is sized apart, so that it inflates no other.
    """
    alike: dict[Hashable, list[Pod]] = defaultdict(list)
    newest_first = list(reversed(group.pods))
    for pod in sorted(newest_first, key=lambda pod: (pod.template != group.newest.template, pod.name in raised)):
        alike[_likeness(group, pod), frozenset(raised.get(pod.name, {}).items())].append(pod)

    def cohort(pods: list[Pod], shape: Pod, node: str | None) -> Cohort:
        known = estimates.get(node, estimates[None])
        return Cohort(group, tuple(reversed(pods)), shape, known, node)

    # A DaemonSet's next pod is created with the target, so that leaves out what was raised on one node.
    usual = next(iter(alike.values()))[0] if alike else group.newest
    whole = [cohort([], usual, None)] if group.is_per_node or not alike else []
    return whole + [cohort(pods, pods[0], pods[0].node if group.is_per_node else None) for pods in alike.values()]


def _likeness(group: Group, pod: Pod) -> Hashable:
    long_running = {container.name for container in pod.long_running}

    def is_given(slot: Slot) -> bool:
        policy = group.spec.managed(slot.container).get(slot.resource) if slot.container in long_running else None
        return not policy or (slot.side is Side.LIMIT and policy.limit_policy is LimitPolicy.KEEP)

    return (
        pod.containers,
        pod.annotations,
        frozenset(pod.template.items()),
        qos_class(pod, pod.sizes),
        (pod.priority_class, pod.has_deadline, pod.has_cross_namespace_affinity, pod.unresizable),
        pod.node if group.is_per_node else group.spec.mode is Mode.INITIAL and pod.node is None,
        frozenset(pod.overhead.items()),
        frozenset(item for item in pod.sizes.items() if is_given(item[0])),
        frozenset(slot for slot in pod.sizes if slot.side is Side.LIMIT),
    )
