"""What `plan` shows, as plain data."""

from collections import Counter
from collections.abc import Iterator, Sequence

from verticalsizer.api.status_stored import StoredState
from verticalsizer.cli.shared.dry_run import DryRun
from verticalsizer.cli.shared.workload_summary import workload_summary
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.pod_totals import pod_total
from verticalsizer.kube.quantity import Resource, format_quantity
from verticalsizer.kube.resource_quota import cost
from verticalsizer.kube.sizes import Dimension, Json, Side, Sizes
from verticalsizer.status.quotas import NO_CLASS


def plan_summary(runs: Sequence[DryRun]) -> Json:
    pods = [pair for run in runs for workload in run.shown for pair in run.plan.pods_with_targets(workload)]
    totals = {}
    for resource in Resource:
        requests = Dimension(Side.REQUEST, resource)
        before = sum(pod_total(pod, pod.sizes, requests) for pod, _ in pods)
        after = sum(pod_total(pod, target.target, requests) for pod, target in pods)
        totals[resource.value] = _before_and_after(resource, before, after)
    return {
        "workloads": [workload_summary(run, workload) for run in runs for workload in run.shown],
        "quotas": [entry for run in runs for entry in _quotas(run)],
        "requests": totals,
    }


def _quotas(run: DryRun) -> Iterator[Json]:
    """Yield each quota line, with what each priority class uses of it now and would use at the targets."""
    planned = run.plan
    targets = {
        pod.name: each.target for workload in planned.workloads for pod, each in planned.pods_with_targets(workload)
    }
    # A workload whose history was not read goes to the target in its status, if it has one.
    stored = {pod.name: _at_stored_target(pod, workload.stored) for workload in run.unread for pod in workload.pods}
    for quota, _, _, wanted in planned.allocations.quotas:
        before: Counter[str] = Counter()
        after: Counter[str] = Counter()
        for pod in (pod for pod in run.snapshot.pods if pod.is_active):
            target = targets.get(pod.name, pod.sizes)
            for totals, sizes in ((before, pod.sizes), (after, stored.get(pod.name, target))):
                for amount in cost([quota], pod, sizes).values():
                    totals[pod.priority_class or NO_CLASS] += amount
            if pod.name in stored:
                wanted += cost([quota], pod, stored[pod.name]).get(quota, 0) - cost([quota], pod, target).get(quota, 0)
        resource = quota.dimension.resource
        yield {
            "namespace": run.snapshot.namespace,
            "name": quota.name,
            "resource": quota.key,
            "hard": format_quantity(resource, quota.hard),
            "wanted": format_quantity(resource, wanted),
            "priorityClasses": [
                {"name": name} | _before_and_after(resource, before[name], after[name])
                for name in sorted({*before, *after})
            ],
        }


def _at_stored_target(pod: Pod, stored: StoredState) -> Sizes:
    return {**{slot: n for slot, n in pod.sizes.items() if slot.container not in stored.containers}, **stored.target}


def _before_and_after(resource: Resource, before: int, after: int) -> dict[str, str]:
    return {"before": format_quantity(resource, before), "after": format_quantity(resource, after)}
