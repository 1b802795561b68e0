"""The few reads that confirm what the watch cache says, before something rests on it that cannot be taken back."""

from collections.abc import Iterable, Mapping
from http import HTTPStatus

from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.api_resources import QUOTAS, ApiResource
from verticalsizer.client.records import QuotaRecord
from verticalsizer.client.skip_unreadable import skip_unreadable
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.snapshot import Snapshot

_SHARED_BY_REPLICAS = ("pod-template-hash", "controller-revision-hash", "batch.kubernetes.io/controller-uid")


def get_if_present(api: Api, resource: ApiResource, namespace: str, name: str) -> Json | None:
    try:
        return api.call("GET", resource.path(namespace, name))
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return None


def read_quotas(api: Api, snapshot: Snapshot) -> list[QuotaRecord]:
    """Read the snapshot's ResourceQuotas again.

    Each is read by name. A list can wait a tenth of a second for the API server's cache to catch up, and a get never
    does.
    """
    names = sorted({line.name for line in (*snapshot.quotas, *snapshot.pod_counts)})
    bodies = (get_if_present(api, QUOTAS, snapshot.namespace, name) for name in names)
    return list(skip_unreadable(QuotaRecord.parse, filter(None, bodies)))


def replica_selector(labels: Mapping[str, str]) -> str:
    """Return a label selector for the pods that could be replicas of a pod with these labels."""
    return next((f"{key}={labels[key]}" for key in _SHARED_BY_REPLICAS if key in labels), "")


def list_metadata(api: Api, resource: ApiResource, namespace: str, selector: str = "") -> Iterable[Json]:
    return [
        each["metadata"] for each in api.items(resource.path(namespace), metadata_only=True, labelSelector=selector)
    ]
