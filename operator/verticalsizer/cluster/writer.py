"""Every write that the operator makes."""

import logging
import time

from verticalsizer.cluster.api import Api, ApiError
from verticalsizer.cluster.resources import EVENTS, PODS, SIZERS
from verticalsizer.model.clock import format_time
from verticalsizer.model.pod import Pod, Role
from verticalsizer.model.sizer import GROUP, KIND, VERSION, Sizer
from verticalsizer.model.sizes import Json, Sizes, changes, format_resources

log = logging.getLogger(__name__)
_AS_US = {"fieldManager": "verticalsizer"}


def resize_patch(pod: Pod, sizes: Sizes) -> Json:
    changed = changes(pod.sizes, sizes)
    spec: dict[str, list[Json]] = {}
    for container in pod.containers:
        if resources := format_resources(container.name, changed):
            field = "containers" if container.role is Role.APP else "initContainers"
            spec.setdefault(field, []).append({"name": container.name, "resources": resources})
    # With the version, a pod that changed or was replaced since the snapshot answers 409.
    return {"metadata": {"resourceVersion": pod.resource_version}, "spec": spec}


class Writer:
    def __init__(self, api: Api) -> None:
        self._api = api

    def resize(self, namespace: str, pod: Pod, sizes: Sizes) -> None:
        path, patch = PODS.path(namespace, pod.name, "resize"), resize_patch(pod, sizes)
        self._api.call("PATCH", path, patch, query=_AS_US, content_type="application/strategic-merge-patch+json")

    def evict(self, namespace: str, pod: Pod, *, dry_run: bool = False) -> None:
        options = {"preconditions": {"uid": pod.uid}, "dryRun": ["All"] if dry_run else []}
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}, "deleteOptions": options}
        self._api.call("POST", PODS.path(namespace, pod.name, "eviction"), body)

    def status(self, namespace: str, sizer: Sizer, status: Json) -> None:
        path, patch = SIZERS.path(namespace, sizer.name, "status"), {"metadata": {"uid": sizer.uid}, "status": status}
        self._api.call("PATCH", path, patch, query=_AS_US, content_type="application/merge-patch+json")

    def event(self, namespace: str, about: Pod | Sizer, reason: str, message: str, *, warning: bool = False) -> None:
        """Not through Kopf, whose events can be posted only from inside a handler."""
        api_version, kind = ("v1", "Pod") if isinstance(about, Pod) else (f"{GROUP}/{VERSION}", KIND)
        now = format_time(time.time())
        event = {
            "metadata": {"generateName": f"{about.name[:50].rstrip('.-')}-"},
            "involvedObject": {
                "apiVersion": api_version,
                "kind": kind,
                "namespace": namespace,
                "name": about.name,
                "uid": about.uid,
            },
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message,
            "source": {"component": "verticalsizer"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            self._api.call("POST", EVENTS.path(namespace), event)
        except ApiError as error:
            log.warning("%s: could not record an event: %s", namespace, error)
