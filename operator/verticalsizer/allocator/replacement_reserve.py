"""Keeps enough quota free for one shrunk pod to be recreated at its template's size, as it is while we are down."""

from collections.abc import Mapping

from verticalsizer.allocator.demand import Demand
from verticalsizer.allocator.fair_share_algorithm import FairShare
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.resource_quota import Cost, Ledger, cost, max_cost, weighted_sum
from verticalsizer.kube.sizes import Sizes
from verticalsizer.kube.snapshot import Snapshot


def replacement_cost(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> Cost:
    """Return how much more quota a replacement at the template's size would take than this pod at these sizes."""
    if not pod.controller or not pod.controller.traits.replaces_pods:
        return {}
    return _excess(cost(snapshot.quotas, pod, pod.template), cost(snapshot.quotas, pod, sizes))


def _excess(amounts: Cost, over: Cost, times: int = 1) -> Cost:
    return {quota: amount for quota, amount in weighted_sum((1, amounts), (-times, over)).items() if amount > 0}


class FairShareWithReserve(FairShare):
    """A fair share that keeps the largest replacement cost free. The reserve falls as the shrunk pod grows again."""

    def __init__(self, ledger: Ledger, charged: Mapping[Demand, Cost], snapshot: Snapshot) -> None:
        super().__init__(ledger, charged, snapshot)
        self.reserve: Cost = {}
        self._minimum_reserve: Cost = {}
        self._replacements: dict[Demand, Cost] = {}

    def keep_reserve(self, minimum: Cost, reserved_already: Cost) -> list[Cost]:
        """From now on, keep `minimum` or the largest replacement cost free. Return the costs that cannot fit at all."""
        free = self.ledger.minus(weighted_sum((-1, reserved_already)))
        replacements = {demand: self._replacement(demand, sizes) for demand, sizes in self.sizes.items()}
        # Another pod's growth may hold that quota for now. We still reserve it, which stops further growth, unless the
        # replacement would not fit even with all growth given back.
        without_growth = free.minus(weighted_sum(*((-1, self._growth(d, sizes)) for d, sizes in self.sizes.items())))
        self._replacements = {d: each for d, each in replacements.items() if without_growth.pods_that_fit(each, 1)}
        self._minimum_reserve = dict.fromkeys(self.snapshot.quotas, 0) | dict(minimum)
        self.reserve = max_cost([self._minimum_reserve, *self._replacements.values()])
        self.ledger = free.minus(self.reserve)
        return [each for demand, each in replacements.items() if demand not in self._replacements]

    def extra_cost(self, sizes: Mapping[Demand, Sizes]) -> Cost:
        if not (changed := self._changed_replacements(sizes)):
            return super().extra_cost(sizes)
        return weighted_sum((1, super().extra_cost(sizes)), (1, self._reserve_with(changed)), (-1, self.reserve))

    def assign(self, sizes: Mapping[Demand, Sizes]) -> None:
        changed = self._changed_replacements(sizes)
        super().assign(sizes)
        if changed:
            self.reserve = self._reserve_with(changed)
            self._replacements |= changed

    def _growth(self, demand: Demand, sizes: Sizes) -> Cost:
        template_cost = cost(self.snapshot.quotas, demand.pod, demand.pod.template)
        return _excess(demand.cost_at(sizes), template_cost, times=len(demand.pods))

    def _replacement(self, demand: Demand, sizes: Sizes) -> Cost:
        return replacement_cost(demand.pod, demand.sizes_of(demand.pod, sizes), self.snapshot) if demand.pods else {}

    def _changed_replacements(self, sizes: Mapping[Demand, Sizes]) -> dict[Demand, Cost]:
        moved = (demand for demand in sizes if demand in self._replacements and sizes[demand] != self.sizes[demand])
        return {d: new for d in moved if (new := self._replacement(d, sizes[d])) != self._replacements[d]}

    def _reserve_with(self, changed: Mapping[Demand, Cost]) -> Cost:
        return max_cost([self._minimum_reserve, *{**self._replacements, **changed}.values()])
