"""A pod's total for one request or limit, added up as Kubernetes does."""

from verticalsizer.kube.pod import Pod, Role
from verticalsizer.kube.sizes import Dimension, Side, Sizes, Slot


def container_total(pod: Pod, sizes: Sizes, dimension: Dimension) -> int | None:
    """The most that is in use at once: an init container runs beside the sidecars before it. None if nobody sets it."""
    if dimension in pod.pod_level:
        return pod.pod_level[dimension]
    running, busiest_init, anyone = 0, 0, False
    for container in pod.containers:
        amount = sizes.get(Slot(container.name, *dimension))
        anyone |= amount is not None
        if container.role is Role.INIT:
            busiest_init = max(busiest_init, running + (amount or 0))
        else:
            running += amount or 0
    return max(running, busiest_init) if anyone else None


def pod_total(pod: Pod, sizes: Sizes, dimension: Dimension) -> int:
    """With the runtime's overhead, which quotas and nodes count and LimitRanges do not."""
    total = container_total(pod, sizes, dimension) or 0
    unlimited = dimension.side is Side.LIMIT and not total
    return total if unlimited else total + pod.overhead.get(dimension.resource, 0)
