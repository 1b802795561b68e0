"""A node with no machine behind it. A thread acts as its kubelet, and no container runs."""

import json
import logging
import threading
from collections.abc import Mapping, Sequence

import requests

from sandbox import pod_status
from sandbox.api import Api, ApiError, Json

FROZEN = "sandbox.verticalsizer.io/frozen"  # The node does not update a pod's status while this annotation is "true".


class SimulatedNode(threading.Thread):
    def __init__(self, api: Api, name: str, capacity: dict[str, str]) -> None:
        super().__init__(name=name, daemon=True)
        self._api, self._capacity = api, capacity
        self._stopping = threading.Event()
        self._allocated: dict[str, pod_status.Amounts] = {}  # By pod UID.
        self._deferred: dict[str, Json] = {}

    def register(self, labels: Mapping[str, str], taints: Sequence[Json]) -> None:
        own = {"verticalsizer.io/simulated": "true", "kubernetes.io/hostname": self.name, "kubernetes.io/os": "linux"}
        info = dict.fromkeys(("osImage", "kernelVersion", "containerRuntimeVersion"), "simulated")
        status = {
            "capacity": {**self._capacity, "ephemeral-storage": "1Ti", "pods": "10000"},
            "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": pod_status.now()}],
            "nodeInfo": {**info, "operatingSystem": "linux", "kubeletVersion": self._api.get("/version")["gitVersion"]},
        }
        metadata = {"name": self.name, "labels": {**own, **labels}}
        self._api.create("/api/v1/nodes", {"metadata": metadata, "status": status})
        # This also lifts the not-ready taint that admission gives every new node.
        self._api.patch(f"/api/v1/nodes/{self.name}", {"spec": {"taints": list(taints)}})

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._list_and_watch()
            except (requests.RequestException, ApiError) as error:
                if not self._stopping.wait(0.5):
                    logging.getLogger(__name__).warning("simulated node %s lists its pods again: %s", self.name, error)

    def _list_and_watch(self) -> None:
        path = f"/api/v1/pods?fieldSelector=spec.nodeName={self.name}"
        listing = self._api.get(path)
        self._allocated, self._deferred = {}, {}
        for pod in listing["items"]:  # Count every pod before deciding on any resize.
            self._account(pod)
        for pod in listing["items"]:
            self._sync(pod)
        url = f"{self._api.url}{path}&watch=true&resourceVersion={listing['metadata']['resourceVersion']}"
        with self._api.session.get(url, stream=True) as stream:
            stream.raise_for_status()
            for event in map(json.loads, stream.iter_lines(chunk_size=65536)):
                if event["type"] == "ERROR" or self._stopping.is_set():
                    return
                self._handle(event["object"], is_gone=event["type"] == "DELETED")

    def _handle(self, pod: Json, is_gone: bool) -> None:
        uid = pod["metadata"]["uid"]
        before = self._allocated.pop(uid, None)
        self._deferred.pop(uid, None)
        if not is_gone:
            self._account(pod)
            self._sync(pod)
        if before and before != self._allocated.get(uid):  # Capacity may have been freed.
            self._retry_deferred()

    def _retry_deferred(self) -> None:
        waiting, self._deferred = self._deferred, {}
        for pod in waiting.values():
            self._sync(pod)
        if len(self._deferred) < len(waiting):  # A resize that grew one resource may have freed some of the other.
            self._retry_deferred()

    def _account(self, pod: Json) -> None:
        if not _is_finished(pod):
            self._allocated[pod["metadata"]["uid"]] = pod_status.requested(pod, allocated=True)

    def _sync(self, pod: Json) -> None:
        metadata = pod["metadata"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        try:
            if metadata.get("deletionGracePeriodSeconds"):
                self._api.delete(path, {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}})
            elif not _is_finished(pod) and metadata.get("annotations", {}).get(FROZEN) != "true":
                status = pod_status.started(pod) if pod["status"]["phase"] == "Pending" else self._resize(pod)
                if status != pod["status"]:
                    patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
                    self._account(self._api.patch(f"{path}/status", patch))
        except ApiError as error:
            if error.status >= 500:
                raise
            if error.status not in (404, 409):  # After a 404 or a 409, a newer event is on its way.
                logging.getLogger(__name__).warning("simulated node %s: %s", self.name, error)

    def _resize(self, pod: Json) -> Json:
        uid = pod["metadata"]["uid"]
        wanted = pod_status.requested(pod)
        growing = [resource for resource in wanted if wanted[resource] > self._allocated[uid][resource]]
        capacity = {resource: pod_status.amount(resource, self._capacity[resource]) for resource in growing}
        for resource in growing:
            if wanted[resource] > capacity[resource]:
                detail = f"{resource}, requested: {wanted[resource]}, capacity: {capacity[resource]}"
                return pod_status.resize_pending(pod, "Infeasible", f"Node didn't have enough capacity: {detail}")
        for resource in growing:
            used = sum(amounts[resource] for other, amounts in self._allocated.items() if other != uid)
            if used + wanted[resource] > capacity[resource]:
                self._deferred[uid] = pod
                detail = f"{resource}, requested: {wanted[resource]}, used: {used}, capacity: {capacity[resource]}"
                return pod_status.resize_pending(pod, "Deferred", f"Node didn't have enough resource: {detail}")
        return pod_status.resized(pod)


def _is_finished(pod: Json) -> bool:
    return pod["status"]["phase"] in ("Succeeded", "Failed")
