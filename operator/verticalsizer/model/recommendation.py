"""What the recommend stage produces: a target size, and the range in which later stages may move it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import NamedTuple, Self

from verticalsizer.kube.pod import Pod, QosClass
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.resize_rules import check_sizes
from verticalsizer.kube.sizes import Side, Sizes, Slot, changed_values
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.constraint import Bound
from verticalsizer.reasons import CapReason, Cause


class Range(NamedTuple):
    """The values that one request or limit may take if quota or a node cannot give it its target."""

    low: int
    high: int | None
    unit: int
    safety_floor: int = 0  # No replica is lowered below this, even to make room for another pod.
    equalize_floor: int = 0  # No replica is lowered below this only to match the other replicas.
    rescue: int | None = None  # Set during a rescue of this resource: the part of this value that ends the outage.
    unpadded: int | None = None  # The measured usage. A higher priority class may take the padding above it.
    good_enough: tuple[int, int] | None = None  # Requests so close to Adaptive's choice that a resize would not pay.
    startup_boost: int = 0  # The CPU that the container used to start, if a resize can take that back afterwards.

    def allows(self, amount: int) -> bool:
        return self.low <= amount and (self.high is None or amount <= self.high)


@dataclass(frozen=True, slots=True)
class SizeBounds:
    """The sizes that a pod may be given."""

    pod: Pod
    qos: QosClass
    ranges: Mapping[Slot, Range]  # Only the values that we may change.
    need: Sizes  # What usage alone calls for. This is the uncapped target.
    fill_step_percent: int = 0  # Set if `fillNode` may raise the pod above its target now.

    def rejection(self, sizes: Sizes, snapshot: Snapshot) -> Cause | None:
        """Return why the API server would reject these sizes, however much headroom there is."""
        return check_sizes(self.pod, sizes, snapshot.limit_rules, snapshot.quotas)

    def allows(self, sizes: Sizes, snapshot: Snapshot) -> bool:
        """Whether these sizes are in the QoS class, and the API server would accept them."""
        return qos_class(self.pod, sizes) is self.qos and not self.rejection(sizes, snapshot)

    def starting_point(self, target: Sizes, present: Sizes) -> dict[Slot, int]:
        """Return a size to grow from towards the target, in the same QoS class.

        It has the present value where that is below the target, and the lowest allowed one where there is none.
        """
        sizes = dict(target)
        for slot, allowed in self.ranges.items():
            sizes[slot] = min(target[slot], present.get(slot) or allowed.low)
        for limit, allowed in self.ranges.items():
            if limit.side is Side.LIMIT:
                request = limit.request
                if self.qos is QosClass.GUARANTEED:
                    sizes[request] = sizes[limit] = max(sizes[request], min(sizes[limit], allowed.low))
                sizes[limit] = max(sizes[limit], sizes[request])
        return sizes

    def replica_sizes(self, pod: Pod, shared: Sizes, equalized: Collection[Slot] = ()) -> dict[Slot, int]:
        """Return the sizes of one replica when its set has the `shared` size.

        A larger replica keeps what it is not safe to take away. In the `equalized` values only safety protects it.
        """
        sizes = dict(pod.sizes)
        for slot, allowed in self.ranges.items():
            floor = allowed.safety_floor if slot in equalized else max(allowed.safety_floor, allowed.equalize_floor)
            sizes[slot] = max(shared[slot], min(pod.sizes.get(slot, 0), floor))
        return sizes

    def rescue_floor(self, slot: Slot, target: Sizes) -> int:
        """Return the part of a target value that ends an outage. The rest of it is ordinary growth."""
        return min(self.ranges[slot].rescue or 0, target[slot])

    def is_rescue_of(self, pod: Pod, target: Sizes) -> bool:
        return any(pod.sizes.get(slot, 0) < self.rescue_floor(slot, target) for slot in self.ranges)


Caps = tuple[tuple[Slot, Bound], ...]  # What moved each value, in order, with the amount that it left.


def caps_between(before: Sizes, after: Sizes, reason: CapReason, name: str = "") -> Caps:
    """Record that one reason has moved these values."""
    return tuple((slot, Bound(amount, reason, name)) for slot, amount in changed_values(before, after).items())


@dataclass(frozen=True, slots=True)
class Recommendation:
    """The size that a pod set should have, before quota and nodes are shared out."""

    bounds: SizeBounds
    target: Sizes  # Of the whole pod.
    exact_target: Sizes  # The target before the dead band was applied.
    capped_by: Caps = ()
    # The containers and resources that a guard has raised. They get a target in status even if they have no usage.
    raised_by_guards: frozenset[tuple[str, Resource]] = frozenset()

    def moved_to(self, sizes: Sizes, reason: CapReason, name: str = "") -> Self:
        return self.with_target(sizes, caps_between(self.target, sizes, reason, name))

    def with_target(self, sizes: Sizes, more_caps: Caps) -> Self:
        if sizes is self.target and not more_caps:
            return self
        return replace(self, target=sizes, capped_by=tuple(dict.fromkeys((*self.capped_by, *more_caps))))

    def caps_on(self, container: str, resource: Resource) -> list[tuple[CapReason, str]]:
        """Return what moved this request or limit: each reason once, with the name of the object behind it."""
        own = (cap for slot, cap in self.capped_by if slot.container == container and slot.resource is resource)
        return list(dict.fromkeys((cap.reason, cap.name) for cap in own))


# For pods that are held at their Guaranteed template: what naming a QoS class would save on each pod's requests.
Savings = Mapping[QosClass, Mapping[Resource, int]]


class RecommendationPair(NamedTuple):
    """The two recommendations for a pod set. They are the same object if a resize can reach the target."""

    new_pods: Recommendation
    running_pods: Recommendation | None  # What a resize can reach. None if the pods are not resized at all.
    resize_blocker: Cause | None = None  # Why the running pods cannot get the size of a new pod.
    qos_blocker: str | None = None  # Why even a new pod cannot be in the QoS class that the sizer names.
    savings: Savings = MappingProxyType({})
