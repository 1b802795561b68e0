"""Keeps each workload's result from one reconcile to the next, so that a reconcile costs as much as has changed."""

from collections.abc import Iterable
from itertools import islice

from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.plan import Plan
from verticalsizer.model.timing import Timing
from verticalsizer.model.workload import WorkloadKey
from verticalsizer.model.workload_result import NOTHING_TO_REUSE, Reusable
from verticalsizer.planner.select import Selection
from verticalsizer.status.workload_reports import EntryCache


class PlanCache:
    """The results of one namespace. Use it only from the thread that reconciles.

    The planner notices a change in the cluster by itself. For new samples, a change in the nodes and the passing of
    time, the caller marks results as expired.
    """

    def __init__(self, min_workloads: int = 50, max_renewals: int = 150) -> None:
        """A namespace with fewer than `min_workloads` is quick to plan anew, so nothing is kept for it.

        A reconcile renews at most `max_renewals` expired results, so that a rescue does not wait long for its turn.
        That many are allowed for each thousand workloads, or the number of reconciles would grow with the namespace.
        """
        self._min_workloads, self.max_renewals = min_workloads, max_renewals
        self.selection: Selection | None = None
        self.status_entries = EntryCache()
        self._plan: Plan | None = None
        self._expired: dict[WorkloadKey, None] = {}  # Longest expired first.

    def expire(self, refs: Iterable[Ref]) -> None:
        """Expire the results that rest on the usage of these workloads, which includes those that borrow it."""
        changed, results = set(refs), self._last.results
        self._expire(key for key, each in results.items() if not changed.isdisjoint(each.proposal.loading))

    def expire_unsettled(self) -> None:
        """Expire the results that the passing of time alone may change, and those whose state was not stored."""
        if planned := self._plan:
            self._expire(
                key
                for key, each in self._last.results.items()
                if each.has_new_guard_state or not planned.is_workload_settled(each.workload, each.proposal.time)
            )

    def expire_all(self) -> None:
        self._expire(self._last.results)

    def reusable(self, timing: Timing) -> Reusable:
        """Return the results for the next plan, without the expired ones whose turn has come."""
        results = self._last.results
        allowed = self.max_renewals * max(len(results) // 1000, 1)
        renewed = set(islice(self._expired, allowed))
        if timing.is_new_interval:  # `fillNode` takes its step only in this reconcile, so it cannot wait for its turn.
            renewed.update(key for key in self._expired if results[key].workload.spec.fill_node)
        kept = {key: result for key, result in results.items() if key not in renewed} if renewed else results
        return Reusable(self._last.shared, kept, self._expired.keys() - renewed, max(allowed - len(renewed), 0))

    def keep_selection(self, selection: Selection) -> None:
        self.status_entries.keep_only({sizer.name for sizer in selection.sizers})
        self.selection = selection if len(selection.workloads) >= self._min_workloads else None

    def keep_plan(self, planned: Plan) -> None:
        self._plan = planned if self.selection else None
        still_expired = self._last.expired
        self._expired = {key: None for key in self._expired if key in still_expired}
        self._expire(sorted(still_expired))

    @property
    def _last(self) -> Reusable:
        return self._plan.reusable if self._plan else NOTHING_TO_REUSE

    def _expire(self, keys: Iterable[WorkloadKey]) -> None:
        """A result that has expired already keeps its place in the queue."""
        self._expired |= dict.fromkeys(keys)
