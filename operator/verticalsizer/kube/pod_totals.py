"""Adds up one request or limit over the containers of a pod, as Kubernetes does."""

from verticalsizer.kube.pod import Pod, Role
from verticalsizer.kube.sizes import Dimension, Side, Sizes, Slot


def container_total(pod: Pod, sizes: Sizes, dimension: Dimension) -> int | None:
    """Return the pod's effective request or limit without overhead, or None if nothing in the pod sets it.

    A pod-level value wins. Otherwise it is the largest sum over containers that run at the same time. An init container
    runs alongside the sidecars that started before it.
    """
    if dimension in pod.pod_level:
        return pod.pod_level[dimension]
    running, busiest_init, is_set = 0, 0, False
    for container in pod.containers:
        amount = sizes.get(Slot(container.name, *dimension))
        is_set |= amount is not None
        if container.role is Role.INIT:
            busiest_init = max(busiest_init, running + (amount or 0))
        else:
            running += amount or 0
    return max(running, busiest_init) if is_set else None


def pod_total(pod: Pod, sizes: Sizes, dimension: Dimension) -> int:
    """Return the pod's effective request or limit, including the overhead of its RuntimeClass.

    ResourceQuotas and nodes count the overhead. LimitRanges do not.
    """
    total = container_total(pod, sizes, dimension) or 0
    unlimited = dimension.side is Side.LIMIT and not total
    return total if unlimited else total + pod.overhead.get(dimension.resource, 0)
