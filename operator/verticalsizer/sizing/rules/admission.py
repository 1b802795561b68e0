"""Predicts the API server's answer to a resize, so that we never send one that it would refuse."""

from collections.abc import Sequence

from verticalsizer.model.constraints import LimitRule, Quota
from verticalsizer.model.pod import Pod, Role
from verticalsizer.model.quantity import Resource, format_quantity, round_up
from verticalsizer.model.reasons import Cause, Reason
from verticalsizer.model.sizes import Side, Sizes, Slot, changes, of_container
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.rules.limit_range import violations, with_defaults
from verticalsizer.sizing.rules.qos import qos_class
from verticalsizer.sizing.rules.quota import Cost, Ledger, cost, increase

NO_TIGHTER_LIMIT = Cause(
    Reason.NEW_POD_REQUIRED, "Kubernetes 1.33 neither lowers nor adds a running pod's memory limit"
)


def refusal_of_resize(pod: Pod, asked: Sizes, snapshot: Snapshot, ledger: Ledger) -> Cause | None:
    sizes = with_defaults(pod, asked, rules := snapshot.limit_rules)
    if pod.unresizable:
        return Cause(Reason.RESIZE_UNSUPPORTED, pod.unresizable)
    if pod.sizes.keys() - sizes.keys():
        return Cause(Reason.NEW_POD_REQUIRED, "a request or limit cannot be removed from a running pod")
    if (after := qos_class(pod, sizes)) is not (before := qos_class(pod, pod.sizes)):
        return Cause(Reason.NEW_POD_REQUIRED, f"a running pod cannot change from {before} to {after}")
    changed = {slot.container for slot in changes(pod.sizes, sizes)}
    if frozen := next((c.name for c in pod.containers if c.role is Role.INIT and c.name in changed), None):
        return Cause(Reason.NEW_POD_REQUIRED, f"init container {frozen} would have to change, and cannot in place")
    if too_tight_limits(pod, sizes, snapshot):
        return NO_TIGHTER_LIMIT
    return refusal_of_shape(pod, sizes, rules, ledger.quotas) or refusal_of_cost(
        increase(ledger.quotas, pod, sizes), ledger
    )


def can_tighten(pod: Pod, limit: Slot, snapshot: Snapshot) -> bool:
    """Whether a resize may lower or add this limit."""
    return snapshot.lowers_memory_limits or limit.resource is not Resource.MEMORY or pod.restarts_on(limit)


def too_tight_limits(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> list[Slot]:
    return [
        slot
        for slot, amount in sizes.items()
        if slot.side is Side.LIMIT and not can_tighten(pod, slot, snapshot)
        if slot not in pod.sizes or amount < pod.sizes[slot]
    ]


def refusal_of_shape(pod: Pod, sizes: Sizes, rules: Sequence[LimitRule], quotas: Sequence[Quota]) -> Cause | None:
    """What is wrong with these sizes however much room there is."""
    for slot, limit in sizes.items():
        if slot.side is Side.LIMIT and sizes.get(slot.request, 0) > limit:
            return Cause(
                Reason.LIMIT_RANGE_CONFLICT,
                f"container {slot.container} would request more than its {slot.resource} limit of "
                f"{format_quantity(slot.resource, limit)}",
            )
    if violation := next(violations(pod, sizes, rules), None):
        return Cause(Reason.LIMIT_RANGE_CONFLICT, str(violation))
    for container in pod.containers:
        if container.has_huge_pages and not of_container(container.name, sizes) and not pod.pod_level:
            return Cause(Reason.NEW_POD_REQUIRED, f"container {container.name} has huge pages, so it needs a size")
    for quota in () if pod.pod_level else cost(quotas, pod, sizes):
        for container in pod.containers:
            if Slot(container.name, *quota.dimension) not in sizes:
                return Cause(
                    Reason.QUOTA_CONFLICT,
                    f"ResourceQuota {quota.name} requires {quota.dimension}, and container {container.name} has none",
                )
    return None


def refusal_of_cost(extra: Cost, ledger: Ledger) -> Cause | None:
    for quota in ledger.exceeded_by(extra):
        resource = quota.dimension.resource
        missing = format_quantity(resource, round_up(extra[quota] - ledger.room[quota], resource.unit))
        return Cause(Reason.WAITING_FOR_QUOTA, f"ResourceQuota {quota.name} is short of {missing} in {quota.key}")
    return None
