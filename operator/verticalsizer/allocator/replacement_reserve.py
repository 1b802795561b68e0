"""Keeps enough quota free for one shrunk pod to be recreated at its template's size, as it is while we are down."""

from bisect import bisect_left, insort
from collections.abc import Hashable, Mapping
from itertools import zip_longest

from verticalsizer.allocator.demand import Demand
from verticalsizer.allocator.fair_share_algorithm import FairShare
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.resource_quota import Cost, Ledger, Quota, cost, weighted_sum
from verticalsizer.kube.sizes import Sizes
from verticalsizer.kube.snapshot import Snapshot


def replacement_cost(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> Cost:
    """Return how much more quota a replacement at the template's size would take than this pod at these sizes."""
    if not _is_replaced(pod):
        return {}
    return _excess(cost(snapshot.quotas, pod, pod.template), cost(snapshot.quotas, pod, sizes))


def _is_replaced(pod: Pod) -> bool:
    return pod.controller is not None and pod.controller.traits.replaces_pods


def _excess(amounts: Cost, over: Cost, times: int = 1) -> Cost:
    return {quota: more for quota, amount in amounts.items() if (more := amount - times * over.get(quota, 0)) > 0}


class FairShareWithReserve(FairShare):
    """A fair share that keeps the largest replacement cost free. The reserve falls as the shrunk pod grows again."""

    def __init__(self, ledger: Ledger, charged: Mapping[Demand, Cost], snapshot: Snapshot) -> None:
        super().__init__(ledger, charged, snapshot)
        self.reserve: Cost = {}
        self._minimum_reserve: Cost = {}
        self._replacements: dict[Demand, Cost] = {}
        self._amounts: dict[Quota, list[int]] = {}  # For each line, the replacements' amounts in ascending order.
        self._template_costs = {d: cost(snapshot.quotas, d.pod, d.pod.template) for d in charged}
        self._known: dict[Hashable, Cost] = {}  # The replacement cost of each demand at each size that was tried.

    def keep_reserve(self, minimum: Cost, reserved_already: Cost) -> list[Cost]:
        """From now on, keep `minimum` or the largest replacement cost free. Return the costs that cannot fit at all."""
        self._reserve(weighted_sum((-1, reserved_already)))
        replacements = {demand: self._replacement(demand, sizes) for demand, sizes in self.sizes.items()}
        # Another pod's growth may hold that quota for now. We still reserve it, which stops further growth, unless the
        # replacement would not fit even with all growth given back.
        growth = weighted_sum(*((-1, self._growth(demand, sizes)) for demand, sizes in self.sizes.items()))
        without_growth = self.ledger.minus(growth)
        self._replacements = {d: each for d, each in replacements.items() if not without_growth.exceeded_by(each)}
        self._minimum_reserve = dict.fromkeys(self.snapshot.quotas, 0) | dict(minimum)
        self._amounts = {
            quota: sorted(each[quota] for each in self._replacements.values() if quota in each)
            for quota in self._minimum_reserve
        }
        self.reserve = self._reserve_with({})
        self._reserve(self.reserve)
        return [each for demand, each in replacements.items() if demand not in self._replacements]

    def extra_cost(self, sizes: Mapping[Demand, Sizes]) -> Cost:
        if not (changed := self._changed_replacements(sizes)):
            return super().extra_cost(sizes)
        return weighted_sum((1, super().extra_cost(sizes)), (1, self._reserve_with(changed)), (-1, self.reserve))

    def _move_to(self, sizes: Mapping[Demand, Sizes]) -> None:
        changed = self._changed_replacements(sizes)
        super()._move_to(sizes)
        for demand, new in changed.items():
            for quota, amount in self._replacements[demand].items():
                del self._amounts[quota][bisect_left(self._amounts[quota], amount)]
            for quota, amount in new.items():
                insort(self._amounts[quota], amount)
        if changed:
            self._replacements |= changed
            self.reserve = self._reserve_with({})

    def _growth(self, demand: Demand, sizes: Sizes) -> Cost:
        return _excess(demand.cost_at(sizes), self._template_costs[demand], times=len(demand.pods))

    def _replacement(self, demand: Demand, sizes: Sizes) -> Cost:
        if (known := self._known.get(key := (demand, *sizes.items()))) is None:
            pod, known = demand.pod, {}
            if demand.pods and _is_replaced(pod):
                known = _excess(self._template_costs[demand], cost(demand.quotas, pod, demand.sizes_of(pod, sizes)))
            self._known[key] = known
        return known

    def _changed_replacements(self, sizes: Mapping[Demand, Sizes]) -> dict[Demand, Cost]:
        changed = {}
        for demand, each in sizes.items():
            is_moved = demand in self._replacements and each != self.sizes[demand]
            if is_moved and (new := self._replacement(demand, each)) != self._replacements[demand]:
                changed[demand] = new
        return changed

    def _reserve_with(self, changed: Mapping[Demand, Cost]) -> Cost:
        """Return the reserve if these replacement costs took the place of the present ones."""
        reserve = {}
        for quota, minimum in self._minimum_reserve.items():
            # The largest amount that stays is the first, from the top, that differs from those that go.
            going = sorted((self._replacements[demand].get(quota, 0) for demand in changed), reverse=True)
            pairs = zip_longest(reversed(self._amounts[quota]), going, fillvalue=0)
            staying = next((amount for amount, gone in pairs if amount != gone), 0)
            reserve[quota] = max(minimum, staying, *(each.get(quota, 0) for each in changed.values()))
        return reserve
