"""A cohort's claim on quota: what it has, what it wants, and what any size between would cost."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from verticalsizer.model.constraints import Quota
from verticalsizer.model.pod import Pod
from verticalsizer.model.quantity import round_down
from verticalsizer.model.sizes import Sizes, Slot
from verticalsizer.sizing.goals.goal import Goal
from verticalsizer.sizing.rules.quota import Cost, charge, combined, cost


@dataclass(frozen=True, eq=False)
class Claim:
    goal: Goal
    wanted: Sizes  # the goal before the dead band
    quotas: Sequence[Quota]
    in_place: bool
    stuck: Collection[str] = ()  # uids of pods whose shrink may never arrive, so that it frees nothing

    @property
    def pods(self) -> Sequence[Pod]:
        return self.goal.cohort.pods or (self.goal.pod,)

    @cached_property
    def least(self) -> Sizes:
        """The smallest replica, where replicas that differ start their way to one size."""
        return self.goal.short_of({slot: min(amounts) for slot, amounts in self._amounts.items()})

    @cached_property
    def held(self) -> Sizes:
        """What the replicas have now, shared evenly, as far as they still want it."""
        means = {
            slot: max(min(amounts), round_down(sum(amounts) // len(amounts), self.goal.ranges[slot].unit))
            for slot, amounts in self._amounts.items()
        }
        return self.goal.short_of(means)

    @cached_property
    def most(self) -> Sizes:
        """The largest replica, as far as it is still wanted."""
        return self.goal.short_of({slot: max(amounts) for slot, amounts in self._amounts.items()})

    def sizes_of(self, pod: Pod, level: Sizes) -> dict[Slot, int]:
        """One replica at a shared level. It stays above that where lowering it is not safe."""
        if not self.in_place:
            return dict(level)
        sizes = dict(pod.sizes)
        for slot, allowed in self.goal.ranges.items():
            own = pod.sizes.get(slot, 0)
            is_spared = own > self.goal.sizes[slot] and level[slot] >= self.least[slot]
            sizes[slot] = max(level[slot], min(own, max(allowed.safe, allowed.spared if is_spared else 0)))
        return sizes

    def cost_at(self, level: Sizes) -> Cost:
        return combined(
            *(
                (count, (charge if stuck else cost)(self.quotas, pod, self.sizes_of(pod, level)))
                for pod, stuck, count in self._distinct_pods
            )
        )

    @cached_property
    def _amounts(self) -> dict[Slot, list[int]]:
        replicas = [self.goal.cohort.own_sizes(pod) for pod in self.pods]
        amounts = {slot: [sizes[slot] for sizes in replicas if slot in sizes] for slot in self.goal.ranges}
        return {slot: found for slot, found in amounts.items() if found}

    @cached_property
    def _distinct_pods(self) -> list[tuple[Pod, bool, int]]:
        alike: dict[object, list[Pod]] = {}
        for pod in self.pods:
            alike.setdefault(pod.uid if pod.uid in self.stuck else frozenset(pod.sizes.items()), []).append(pod)
        return [(pods[0], pods[0].uid in self.stuck, len(pods)) for pods in alike.values()]
