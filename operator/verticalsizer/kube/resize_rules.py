"""Predicts the API server's answer to a resize, so that we never send one that it would refuse."""

from collections.abc import Sequence

from verticalsizer.kube.limit_range import LimitRule, violations, with_defaults
from verticalsizer.kube.pod import Pod, Role
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.quantity import Resource, format_quantity, round_up
from verticalsizer.kube.resource_quota import Cost, Ledger, Quota, quotas_counting, resize_cost
from verticalsizer.kube.sizes import Side, Sizes, Slot, changed_values, of_container, slots_of
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.reasons import Cause, Reason

NO_LOWER_MEMORY_LIMIT = Cause(
    Reason.NEW_POD_REQUIRED, "Kubernetes 1.33 neither lowers nor adds a running pod's memory limit"
)


def check_resize(pod: Pod, asked: Sizes, snapshot: Snapshot, ledger: Ledger) -> Cause | None:
    """Return why the API server would refuse to resize the pod to these sizes, or None if it would accept."""
    sizes = with_defaults(pod, asked, rules := snapshot.limit_rules)
    if pod.unresizable:
        return Cause(Reason.RESIZE_UNSUPPORTED, pod.unresizable)
    if pod.sizes.keys() - sizes.keys():
        return Cause(Reason.NEW_POD_REQUIRED, "a request or limit cannot be removed from a running pod")
    if (after := qos_class(pod, sizes)) is not (before := qos_class(pod, pod.sizes)):
        return Cause(Reason.NEW_POD_REQUIRED, f"a running pod cannot change from {before} to {after}")
    changed = {slot.container for slot in changed_values(pod.sizes, sizes)}
    if frozen := next((c.name for c in pod.containers if c.role is Role.INIT and c.name in changed), None):
        return Cause(Reason.NEW_POD_REQUIRED, f"init container {frozen} would have to change, and cannot in place")
    if forbidden_limit_changes(pod, sizes, snapshot):
        return NO_LOWER_MEMORY_LIMIT
    return check_sizes(pod, sizes, rules, ledger.quotas) or check_headroom(
        resize_cost(ledger.quotas, pod, sizes), ledger
    )


def can_lower_in_place(pod: Pod, limit: Slot, snapshot: Snapshot) -> bool:
    """Whether a resize may lower or add this limit."""
    return snapshot.lowers_memory_limits or limit.resource is not Resource.MEMORY or pod.restarts_on(limit)


def forbidden_limit_changes(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> list[Slot]:
    """Return the limits that these sizes would lower or add, although a resize may not do so."""
    if snapshot.lowers_memory_limits:
        return []
    return [
        slot
        for slot, amount in sizes.items()
        if slot.side is Side.LIMIT and not can_lower_in_place(pod, slot, snapshot)
        if slot not in pod.sizes or amount < pod.sizes[slot]
    ]


def check_sizes(pod: Pod, sizes: Sizes, rules: Sequence[LimitRule], quotas: Sequence[Quota]) -> Cause | None:
    """Return why the API server would refuse these sizes however much quota is free, or None if they are valid."""
    for slot, limit in sizes.items():
        if sizes.get(slot.request, 0) > limit and slot.side is Side.LIMIT:
            return Cause(
                Reason.LIMIT_RANGE_CONFLICT,
                f"container {slot.container} would request more than its {slot.resource} limit of "
                f"{format_quantity(slot.resource, limit)}",
            )
    if rules and (violation := next(violations(pod, sizes, rules), None)):
        return Cause(Reason.LIMIT_RANGE_CONFLICT, str(violation))
    for container in pod.containers:
        if container.has_huge_pages and not of_container(container.name, sizes) and not pod.pod_level:
            return Cause(Reason.NEW_POD_REQUIRED, f"container {container.name} has huge pages, so it needs a size")
    for quota in () if pod.pod_level else quotas_counting(quotas, pod, sizes):
        for container in pod.containers:
            if slots_of(container.name)[quota.dimension] not in sizes:
                return Cause(
                    Reason.QUOTA_CONFLICT,
                    f"ResourceQuota {quota.name} requires {quota.dimension}, and container {container.name} has none",
                )
    return None


def check_headroom(extra: Cost, ledger: Ledger) -> Cause | None:
    """Return a cause if this extra cost does not fit in a quota's headroom."""
    for quota in ledger.exceeded_by(extra):
        resource = quota.dimension.resource
        missing = format_quantity(resource, round_up(extra[quota] - ledger.headroom[quota], resource.unit))
        return Cause(Reason.WAITING_FOR_QUOTA, f"ResourceQuota {quota.name} is short of {missing} in {quota.key}")
    return None


def check_restart(pod: Pod, before: Sizes, after: Sizes) -> Cause | None:
    """Return a cause if a container's `resizePolicy` would restart it for this change."""
    for slot in changed_values(before, after):
        if pod.restarts_on(slot):
            return Cause(
                Reason.RESTART_REQUIRED,
                f"the resizePolicy of container {slot.container} would restart it for a {slot.resource} change",
            )
    return None


def check_added_defaults(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> Cause | None:
    """Return a cause if the API server would add a LimitRange's default to this resize.

    It does so for a pod that is older than the LimitRange. The default limit takes no account of the container's usage,
    so it could kill the container.
    """
    for slot in changed_values(sizes, with_defaults(pod, sizes, snapshot.limit_rules)):
        name = next(rule.name for rule in snapshot.limit_rules if rule.resource is slot.resource and rule.defaults)
        return Cause(
            Reason.LIMIT_RANGE_CONFLICT,
            f"any resize would give container {slot.container} the default {slot.dimension} of LimitRange {name}, "
            "which is newer than the pod",
            "Restart the workload",
        )
    return None
