"""What status says about quota: `status.quotas`, and the QuotaLimited condition."""

from collections.abc import Iterator, Sequence

from verticalsizer.api.status import QuotaStatus
from verticalsizer.kube.quantity import format_quantity, round_up
from verticalsizer.kube.resource_quota import Quota, matching_quotas
from verticalsizer.model.plan import Plan
from verticalsizer.model.workload import Workload
from verticalsizer.reasons import Cause, Reason

NO_CLASS = "(none)"  # Stands for pods with no priority class.


def quota_entries(workloads: Sequence[Workload], plan: Plan) -> list[QuotaStatus]:
    """Return an entry for each quota line that counts the pods of these workloads."""
    unmatched = [use.quota for use in plan.allocations.quotas]
    own: set[Quota] = set()
    for workload in workloads:
        if not unmatched:
            break
        bounds = plan.recommendations[plan.main_set(workload).key].new_pods.bounds
        if matched := matching_quotas(unmatched, bounds.pod, bounds.qos):
            own.update(matched)
            unmatched = [line for line in unmatched if line not in own]
    entries = []
    for quota, priority_classes, used, wanted in plan.allocations.quotas:
        if quota in own:
            resource = quota.dimension.resource
            entry = QuotaStatus(
                name=quota.name,
                resource=quota.key,
                priority_classes=[name or NO_CLASS for name in priority_classes],
                hard=format_quantity(resource, quota.hard),
                used=format_quantity(resource, used),
                wanted=format_quantity(resource, wanted),
                missing=format_quantity(resource, round_up(max(wanted - quota.hard, 0), resource.unit)),
            )
            entries.append(entry)
    return entries


def quota_shortfalls(workload: Workload, plan: Plan) -> Iterator[Cause]:
    """Yield a cause for each quota line that holds the target back. A DaemonSet shows the first node that is short."""
    pod_sets, allocations = plan.pod_sets[workload.key], plan.allocations.new_pods
    short = [each.key for each in pod_sets if allocations[each.key].shortfalls and (each.node or each is pod_sets[0])]
    if not short:
        return
    key = next((each for each in short if each != pod_sets[0].key), short[0])
    allocation, recommendation = allocations[key], plan.recommendations[key].new_pods
    for quota, missing in allocation.shortfalls:
        resource = quota.dimension.resource
        slots = [slot for slot in recommendation.bounds.ranges if slot.dimension == quota.dimension]
        gets, wants = (sum(sizes[slot] for slot in slots) for sizes in (allocation.sizes, recommendation.exact_target))
        yield Cause(
            Reason.QUOTA_EXHAUSTED,
            f"{workload.ref} gets {format_quantity(resource, gets)} of {format_quantity(resource, wants)} "
            f"{quota.dimension} per pod",
            f"Raise {quota.key} in ResourceQuota {quota.name} by {format_quantity(resource, missing)} to cover all it "
            "holds back.",
        )
