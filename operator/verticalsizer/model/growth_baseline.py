"""The size that a container's growth is measured from, where its template does not give one. Status stores it."""

from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Side, Sizes, Slot
from verticalsizer.model.workload import PodSet, Workload


def first_limits(workload: Workload, pod_set: PodSet, container: str) -> Sizes:
    """Return the limits that we first gave a container whose template has none."""
    found = {}
    for limit in (Slot(container, Side.LIMIT, resource) for resource in Resource):
        if not pod_set.template.get(limit):
            present = pod_set.current.get(limit, 0) if pod_set.pod.is_ours(limit) else 0
            if amount := workload.stored.first_limits.get(limit) or present:
                found[limit] = amount
    return found


def is_template_guessed(workload: Workload, pod_set: PodSet, slot: Slot) -> bool:
    """Whether a value that we set stands in for the template's, because no owner, annotation or status records that."""
    pod = pod_set.pod
    sources = (pod.original, workload.stored.template, workload.declared_containers)
    is_recorded = any(slot.container in source for source in sources)
    return not is_recorded and pod.is_ours(slot) and pod.template.get(slot) == pod.sizes.get(slot)


def is_template_lost(workload: Workload, pod_set: PodSet, container: str) -> bool:
    """Whether a limit that we must have raised stands in for the template's. Status must not store it as that."""
    spec = workload.spec
    return any(
        is_template_guessed(workload, pod_set, Slot(container, Side.LIMIT, resource))
        and not spec.lowers_limit(policy, pod_set.qos)
        for resource, policy in spec.managed(container).items()
    )
