"""Computes the QoS class that the API server gives a pod."""

from verticalsizer.kube.pod import Pod, QosClass
from verticalsizer.kube.quantity import RESOURCES
from verticalsizer.kube.sizes import Sizes, request_and_limit, slots_of


def qos_class(pod: Pod, sizes: Sizes) -> QosClass:
    containers = pod.containers
    if pod.pod_level:  # These decide the class alone, as if they were those of the only container.
        containers = containers[:1]
        sizes = {slots_of(containers[0].name)[dimension]: amount for dimension, amount in pod.pod_level.items()}
    has_any, has_all = False, True
    for container in containers:
        for resource in RESOURCES:
            request_slot, limit_slot = request_and_limit(container.name, resource)
            request, limit = sizes.get(request_slot, 0), sizes.get(limit_slot, 0)
            has_any = has_any or bool(request or limit)
            has_all = has_all and 0 < request == limit
            if has_any and not has_all:
                return QosClass.BURSTABLE
    return QosClass.GUARANTEED if has_any else QosClass.BEST_EFFORT
