"""Computes the QoS class that the API server gives a pod."""

from verticalsizer.kube.pod import Pod, QosClass
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Dimension, Side, Sizes, request_and_limit


def qos_class(pod: Pod, sizes: Sizes) -> QosClass:
    if pod.pod_level:
        pairs = [tuple(pod.pod_level.get(Dimension(side, r), 0) for side in Side) for r in Resource]
    else:
        pairs = [
            tuple(sizes.get(slot, 0) for slot in request_and_limit(container.name, resource))
            for container in pod.containers
            for resource in Resource
        ]
    if not any(request or limit for request, limit in pairs):
        return QosClass.BEST_EFFORT
    return QosClass.GUARANTEED if all(0 < request == limit for request, limit in pairs) else QosClass.BURSTABLE
