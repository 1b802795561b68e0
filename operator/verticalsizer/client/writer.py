"""The writes that only the leader makes: resizes, evictions, status, reports and events."""

import logging
import time
from collections.abc import Callable
from typing import Any

from verticalsizer.api.sizer import CLUSTER_KIND, CREATED_ANNOTATION, GROUP, REPORT_KIND, VERSION, Sizer
from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.api_resources import CLUSTER_SIZERS, EVENTS, PODS, REPORTS, SIZERS, SLICES, ApiResource
from verticalsizer.kube.pod import Pod, Role
from verticalsizer.kube.size_origin import FIELD_MANAGER
from verticalsizer.kube.sizes import Json, Sizes, changed_values, format_resources
from verticalsizer.kube.times import format_time

log = logging.getLogger(__name__)
_AS_US = {"fieldManager": FIELD_MANAGER}
_MERGE = "application/merge-patch+json"
_STRATEGIC_MERGE = "application/strategic-merge-patch+json"


def resource_of(sizer: Sizer) -> ApiResource:
    """A cluster sizer's status for a namespace is in its report there."""
    return REPORTS if sizer.is_inherited else SIZERS


def resize_patch(pod: Pod, sizes: Sizes) -> Json:
    """Return the patch for `pods/resize` that gives the pod these sizes. It holds only the values that change."""
    changed = changed_values(pod.sizes, sizes)
    spec: dict[str, list[Json]] = {}
    for container in pod.containers:
        if resources := format_resources(container.name, changed):
            field = "containers" if container.role is Role.APP else "initContainers"
            spec.setdefault(field, []).append({"name": container.name, "resources": resources})
    # The resource version makes the API server answer 409 if the pod has changed or been replaced since the snapshot.
    return {"metadata": {"resourceVersion": pod.resource_version}, "spec": spec}


class Writer:
    def __init__(self, api: Api, fence: Callable[[], None], on_answer: Callable[[ApiResource, Json], None]) -> None:
        """`fence` is called before each write, and raises if this replica may no longer write.

        `on_answer` gets each object that a later plan will read, as the write has left it.
        """
        self._api, self._fence, self._on_answer = api, fence, on_answer

    def _call(self, method: str, path: str, body: Json | None = None, **options: Any) -> Json:
        self._fence()
        return self._api.call(method, path, body, **options)

    def resize(self, namespace: str, pod: Pod, sizes: Sizes) -> None:
        path, patch = PODS.path(namespace, pod.name, "resize"), resize_patch(pod, sizes)
        self._on_answer(PODS, self._call("PATCH", path, patch, query=_AS_US, content_type=_STRATEGIC_MERGE))

    def evict(self, namespace: str, pod: Pod, *, dry_run: bool = False) -> None:
        options = {"preconditions": {"uid": pod.uid}, "dryRun": ["All"] if dry_run else []}
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}, "deleteOptions": options}
        self._call("POST", PODS.path(namespace, pod.name, "eviction"), body)

    def status(self, namespace: str, sizer: Sizer, status: Json) -> None:
        patch = {"metadata": {"resourceVersion": sizer.resource_version}, "status": status}
        path = resource_of(sizer).path(namespace, sizer.object_name, "status")
        self._on_answer(resource_of(sizer), self._call("PATCH", path, patch, query=_AS_US, content_type=_MERGE))

    def slice(self, namespace: str, name: str, body: Json) -> None:
        """Replace a VerticalSizerSlice if the body has a resource version, and otherwise create it."""
        exists = "resourceVersion" in body["metadata"]
        method, path = ("PUT", SLICES.path(namespace, name)) if exists else ("POST", SLICES.path(namespace))
        self._on_answer(SLICES, self._call(method, path, body, query=_AS_US))

    def delete_slice(self, namespace: str, name: str) -> None:
        self._call("DELETE", SLICES.path(namespace, name))

    def cluster_status(self, name: str, status: Json) -> None:
        """Write the status of a ClusterVerticalSizer."""
        self._call(
            "PATCH", CLUSTER_SIZERS.path(None, name, "status"), {"status": status}, query=_AS_US, content_type=_MERGE
        )

    def report(self, namespace: str, parent: Json, spec: Json) -> None:
        """Create or update the report of the cluster sizer `parent` in this namespace.

        The cluster sizer owns the report, so the garbage collector deletes the report along with it.
        """
        version, metadata = f"{GROUP}/{VERSION}", parent["metadata"]
        owner = {"apiVersion": version, "kind": CLUSTER_KIND, "name": metadata["name"], "uid": metadata["uid"]}
        own = {"name": metadata["name"], "ownerReferences": [owner]}
        own["annotations"] = {CREATED_ANNOTATION: metadata["creationTimestamp"]}
        body = {"apiVersion": version, "kind": REPORT_KIND, "metadata": own, "spec": spec}
        path, query = REPORTS.path(namespace, metadata["name"]), {**_AS_US, "force": "true"}
        answer = self._call("PATCH", path, body, query=query, content_type="application/apply-patch+yaml")
        self._on_answer(REPORTS, answer)

    def delete_report(self, namespace: str, name: str) -> None:
        self._call("DELETE", REPORTS.path(namespace, name))

    def event(self, namespace: str, about: Pod | Sizer, reason: str, message: str, *, warning: bool = False) -> None:
        """Record an event about a pod or a sizer. If the API server refuses it, only log a warning.

        We do not use Kopf for this, because it can post events only from inside a handler.
        """
        is_pod = isinstance(about, Pod)
        api_version = "v1" if is_pod else f"{GROUP}/{VERSION}"
        kind, name = ("Pod", about.name) if isinstance(about, Pod) else (about.kind, about.object_name)
        now = format_time(time.time())
        event = {
            "metadata": {"generateName": f"{name[:50].rstrip('.-')}-"},
            "involvedObject": {
                "apiVersion": api_version,
                "kind": kind,
                "namespace": namespace,
                "name": name,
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
            self._call("POST", EVENTS.path(namespace), event)
        except ApiError as error:
            log.warning("%s: could not record an event: %s", namespace, error)
