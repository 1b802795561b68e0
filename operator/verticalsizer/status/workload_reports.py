"""All that status says about one workload, and a cache of it for the workloads whose plan has not changed."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from verticalsizer.api.status import WorkloadStatus
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.plan import Plan
from verticalsizer.model.workload import Workload
from verticalsizer.status.conditions import WorkloadCauses, workload_causes
from verticalsizer.status.workloads import workload_entry

_MIN_CACHED_WORKLOADS = 50  # A smaller sizer is rendered quickly, and a cluster may have thousands of them.


class WorkloadReport(NamedTuple):
    entry: WorkloadStatus
    causes: WorkloadCauses
    inputs: tuple[object, ...]  # All that it was made from.


class EntryCache:
    """The last reports of the large sizers in one namespace. It never changes a result."""

    def __init__(self) -> None:
        self._by_sizer: dict[str, Mapping[Ref, WorkloadReport]] = {}

    def reports(self, sizer: str) -> Mapping[Ref, WorkloadReport]:
        return self._by_sizer.get(sizer, {})

    def store(self, sizer: str, reports: Mapping[Ref, WorkloadReport]) -> None:
        if len(reports) >= _MIN_CACHED_WORKLOADS:
            self._by_sizer[sizer] = reports
        else:
            self._by_sizer.pop(sizer, None)

    def keep_only(self, sizers: Collection[str]) -> None:
        """Forget the sizers that have been deleted."""
        self._by_sizer = {name: reports for name, reports in self._by_sizer.items() if name in sizers}


def workload_reports(
    workloads: Sequence[Workload],
    plan: Plan,
    stored: Mapping[Ref, WorkloadStatus],
    cached: Mapping[Ref, WorkloadReport],
    *,
    has_webhook: bool,
    new_pods_since: float | None,
) -> dict[Ref, WorkloadReport]:
    """`stored` has the entries that are in status now. With `new_pods_since`, later pods may still be starting."""
    reports = {}
    for workload in workloads:
        ref = workload.ref
        earlier, report = stored.get(ref), cached.get(ref)
        new_pods = () if new_pods_since is None else [pod.name for pod in workload.pods if pod.created > new_pods_since]
        # Tuples compare their items by identity first, so this is quick for what the planner has reused.
        inputs = (_part_of_plan(workload, plan), earlier, has_webhook, new_pods)
        if not report or report.inputs != inputs:
            entry = workload_entry(workload, plan, earlier)
            causes = workload_causes(workload, plan, has_webhook=has_webhook, new_pods=frozenset(new_pods))
            report = WorkloadReport(earlier if earlier and earlier == entry else entry, causes, inputs)
        reports[ref] = report
    return reports


def _part_of_plan(workload: Workload, plan: Plan) -> list[object]:
    """Return everything in the plan that `workload_entry` and `workload_causes` read."""
    key = workload.key
    pod_sets = plan.pod_sets[key]
    part = [workload, pod_sets, plan.stats[key], plan.advice_only[key], plan.findings[key], plan.updates[key]]
    for pod_set in pod_sets:
        allocation = plan.allocations.new_pods[pod_set.key]
        part += (plan.recommendations[pod_set.key], allocation.sizes, allocation.capped_by)
    return [*part, plan.qos_blocker(workload)]
