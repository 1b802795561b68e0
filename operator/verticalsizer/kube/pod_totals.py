"""Adds up one request or limit over the containers of a pod, as Kubernetes does."""

from verticalsizer.kube.pod import Pod, Role
from verticalsizer.kube.sizes import Dimension, Side, Sizes, slots_of

_INIT = Role.INIT  # Reading an enum's member is slow, and a plan adds up many thousands of pods.


def container_total(pod: Pod, sizes: Sizes, dimension: Dimension) -> int | None:
    """Return the pod's effective request or limit without overhead, or None if nothing in the pod sets it.

    A pod-level value wins. Otherwise it is the largest sum over containers that run at the same time. An init container
    runs alongside the sidecars that started before it.
    """
    if pod.pod_level and dimension in pod.pod_level:
        return pod.pod_level[dimension]
    running, busiest_init, is_set = 0, 0, False
    for container in pod.containers:
        amount = sizes.get(slots_of(container.name)[dimension])
        if amount is None:
            amount = 0
        else:
            is_set = True
        if container.role is _INIT:
            busiest_init = max(busiest_init, running + amount)
        else:
            running += amount
    if not is_set:
        return None
    return running if running > busiest_init else busiest_init


def pod_total(pod: Pod, sizes: Sizes, dimension: Dimension) -> int:
    """Return the pod's effective request or limit, including the overhead of its RuntimeClass.

    ResourceQuotas and nodes count the overhead. LimitRanges do not.
    """
    total = container_total(pod, sizes, dimension) or 0
    if not pod.overhead or (dimension.side is Side.LIMIT and not total):  # A pod with no limit stays unlimited.
        return total
    return total + pod.overhead.get(dimension.resource, 0)
