"""Keeps room in each quota for one shrunk pod to come back at its template's size, as it does while we are down."""

from collections.abc import Mapping

from verticalsizer.model.constraints import Quota
from verticalsizer.model.pod import Pod
from verticalsizer.model.sizes import Sizes
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.rules.quota import Cost, Ledger, combined, cost
from verticalsizer.sizing.sharing.claim import Claim
from verticalsizer.sizing.sharing.division import Division


def comeback_cost(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> Cost:
    """How much more than a pod of these sizes its replacement would take, at its template's size."""
    if not pod.controller or pod.controller.kind == "Job":
        return {}
    more = combined((1, cost(snapshot.quotas, pod, pod.template)), (-1, cost(snapshot.quotas, pod, sizes)))
    return {quota: amount for quota, amount in more.items() if amount > 0}


class QuotaDivision(Division):
    """A division that keeps the largest comeback free. That room follows the claims: it falls as a shrunk pod grows."""

    def __init__(self, ledger: Ledger, counted: Mapping[Claim, Cost], snapshot: Snapshot) -> None:
        super().__init__(ledger, counted, snapshot)
        self.kept: Cost = {}
        self._least: Cost = {}
        self._comebacks: dict[Claim, Cost] = {}

    def keep_room(self, least: Cost, kept_already: Cost) -> list[Cost]:
        """From now on, `least` or the largest comeback stays free. Returns the comebacks that do not fit anyway."""
        free = self.ledger.after(combined((-1, kept_already)))
        comebacks = {claim: self._comeback(claim, level) for claim, level in self.levels.items()}
        # Another pod may hold that room for now. It still stops growth, unless no lack of growth would make it fit.
        ungrown = free.after(combined(*((-1, self._growth(claim, level)) for claim, level in self.levels.items())))
        self._comebacks = {claim: each for claim, each in comebacks.items() if ungrown.how_many(each, 1)}
        self._least = least
        self.kept = {quota: self._largest(quota, {}) for quota in self.snapshot.quotas}
        self.ledger = free.after(self.kept)
        return [each for claim, each in comebacks.items() if claim not in self._comebacks]

    def extra(self, levels: Mapping[Claim, Sizes]) -> Cost:
        if not (moved := self._moved(levels)):
            return super().extra(levels)
        return combined((1, super().extra(levels)), (1, self._kept_with(moved)), (-1, self.kept))

    def move(self, levels: Mapping[Claim, Sizes]) -> None:
        moved = self._moved(levels)
        super().move(levels)
        self.kept = self._kept_with(moved)
        self._comebacks |= moved

    def _growth(self, claim: Claim, level: Sizes) -> Cost:
        pod = claim.goal.pod
        beyond = combined(
            (1, claim.cost_at(level)), (-len(claim.goal.cohort.pods), cost(self.snapshot.quotas, pod, pod.template))
        )
        return {quota: amount for quota, amount in beyond.items() if amount > 0}

    def _comeback(self, claim: Claim, level: Sizes) -> Cost:
        pod = claim.goal.pod
        return comeback_cost(pod, claim.sizes_of(pod, level), self.snapshot) if claim.goal.cohort.pods else {}

    def _moved(self, levels: Mapping[Claim, Sizes]) -> dict[Claim, Cost]:
        """The comebacks that these levels would change."""
        changed = (c for c, level in levels.items() if c in self._comebacks and level != self.levels[c])
        return {c: new for c in changed if (new := self._comeback(c, levels[c])) != self._comebacks[c]}

    def _kept_with(self, moved: Mapping[Claim, Cost]) -> Cost:
        return {quota: self._largest(quota, moved) for quota in self.kept} if moved else self.kept

    def _largest(self, quota: Quota, moved: Mapping[Claim, Cost]) -> int:
        costs = (moved.get(claim, each) for claim, each in self._comebacks.items())
        return max([self._least.get(quota, 0), *(each.get(quota, 0) for each in costs)])
