"""Builds the pod statuses that a kubelet would write."""

import copy
import hashlib
from datetime import UTC, datetime
from functools import cache

from kubernetes.utils import parse_quantity

from sandbox.api import Json

RESOURCES = ("memory", "cpu")  # In the order in which the kubelet checks them.
Amounts = dict[str, int]  # In bytes and millicores.


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@cache
def amount(resource: str, quantity: str) -> int:
    return int(parse_quantity(quantity) * (1000 if resource == "cpu" else 1))  # type: ignore[no-untyped-call]


def requested(pod: Json, *, allocated: bool = False) -> Amounts:
    """Return the pod's total requests on its node. With `allocated`, use what its status says was allocated."""
    spec = pod["spec"]
    statuses = _statuses_by_name(pod["status"]) if allocated else {}
    totals = {}
    for resource in RESOURCES:
        running = peak = 0
        for container, keeps_running in _containers(pod):
            requests = container["resources"].get("requests", {})
            requests = statuses.get(container["name"], {}).get("allocatedResources", requests)
            request = amount(resource, requests.get(resource, "0"))
            peak = max(peak, running + request)
            running += request if keeps_running else 0
        if pod_level := spec.get("resources", {}).get("requests", {}).get(resource):
            peak = amount(resource, pod_level)
        totals[resource] = peak + amount(resource, spec.get("overhead", {}).get(resource, "0"))
    return totals


def started(pod: Json) -> Json:
    """Return the pod's status once it is running and ready."""
    time = now()
    init_count = len(pod["spec"].get("initContainers", []))
    statuses = [_container_status(pod, *each, time) for each in _containers(pod)]
    passed = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    conditions = [each for each in pod["status"].get("conditions", []) if each["type"] not in passed]
    conditions += [{"type": kind, "status": "True", "lastTransitionTime": time} for kind in passed]
    status = {"phase": "Running", "startTime": time, "conditions": conditions}
    status |= {"initContainerStatuses": statuses[:init_count], "containerStatuses": statuses[init_count:]}
    return resized({**pod, "status": pod["status"] | status})


def succeeded(pod: Json, time: str) -> Json:
    """Return the pod's status once all its containers have completed, at this time."""
    status: Json = started(pod) | {"phase": "Succeeded", "startTime": time}
    for condition in status["conditions"]:
        condition["lastTransitionTime"] = time
        if condition["type"] in ("Ready", "ContainersReady"):
            condition |= {"status": "False", "reason": "PodCompleted"}
    for entry, container in zip(status["containerStatuses"], pod["spec"]["containers"], strict=True):
        entry |= _container_status(pod, container, keeps_running=False, time=time) | {"ready": False}
    return status


def resized(pod: Json) -> Json:
    """Return the pod's status with the spec's resources applied. Anything else that a test wrote there is kept."""
    status = _observed(pod, dropping=("PodResizePending", "PodResizeInProgress"))
    statuses = _statuses_by_name(status)
    for container, keeps_running in _containers(pod):
        if keeps_running and (entry := statuses.get(container["name"])):
            entry["resources"] = container["resources"]
            if requests := container["resources"].get("requests"):
                entry["allocatedResources"] = requests
    return status


def resize_pending(pod: Json, reason: str, message: str) -> Json:
    """Return the pod's status with a `PodResizePending` condition."""
    status = _observed(pod, dropping=("PodResizePending",))
    earlier = {each["type"]: each for each in pod["status"].get("conditions", [])}.get("PodResizePending", {})
    condition = {"type": "PodResizePending", "status": "True", "lastProbeTime": now(), "lastTransitionTime": now()}
    verdict = {"reason": reason, "message": message, "observedGeneration": status["observedGeneration"]}
    status["conditions"].append(condition | earlier | verdict)
    return status


def _observed(pod: Json, dropping: tuple[str, ...]) -> Json:
    status: Json = copy.deepcopy(pod["status"])
    status["observedGeneration"] = pod["metadata"].get("generation")
    status["conditions"] = [each for each in status.get("conditions", []) if each["type"] not in dropping]
    return status


def _containers(pod: Json) -> list[tuple[Json, bool]]:
    """Return every container in start order, each with whether it keeps running."""
    init = [(each, each.get("restartPolicy") == "Always") for each in pod["spec"].get("initContainers", [])]
    return init + [(each, True) for each in pod["spec"]["containers"]]


def _statuses_by_name(status: Json) -> dict[str, Json]:
    return {
        each["name"]: each for each in status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
    }


def _container_status(pod: Json, container: Json, keeps_running: bool, time: str) -> Json:
    digest = hashlib.sha256(f"{pod['metadata']['uid']}/{container['name']}".encode()).hexdigest()
    completed = {"exitCode": 0, "reason": "Completed", "startedAt": time, "finishedAt": time}
    return {
        "name": container["name"],
        "image": container["image"],
        "imageID": "",
        "containerID": f"simulated://{digest}",
        "ready": True,
        "started": keeps_running,
        "restartCount": 0,
        "state": {"running": {"startedAt": time}} if keeps_running else {"terminated": completed},
    }
