"""Gives each namespace of a ClusterVerticalSizer a report with its spec, which is then planned like any sizer."""

import logging
import time
from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus

from verticalsizer.api.sizer import Sizer
from verticalsizer.client.api import ApiError
from verticalsizer.client.resources import CLUSTER_SIZERS, NAMESPACES, REPORTS
from verticalsizer.client.writer import Writer
from verticalsizer.controller.services import Services
from verticalsizer.kube.selector import Selector
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.times import parse_time
from verticalsizer.status.cluster_sizer_status import cluster_sizer_status

log = logging.getLogger(__name__)
_PAUSE = 0.1  # seconds after each report written. Its pass takes longer, and a burst would slow admission.


def sync_cluster_sizers(services: Services) -> None:
    api, object_cache, writer = services.api, services.object_cache, services.writer()
    parents = [body for body in api.items(CLUSTER_SIZERS.path()) if "deletionTimestamp" not in body["metadata"]]
    reports = {
        (namespace, report.object_name): report
        for namespace in object_cache.namespaces_with(REPORTS)
        for report in object_cache.sizers(namespace, REPORTS)
    }
    labels = {
        metadata["name"]: metadata.get("labels", {})
        for metadata in (
            body["metadata"] for body in (api.items(NAMESPACES.path(), metadata_only=True) if parents else ())
        )
        if "deletionTimestamp" not in metadata and metadata["name"] not in services.install.unseen
    }
    for parent in parents:
        selector = Selector.parse(parent["spec"]["namespaceSelector"])
        own = {
            space: reports.pop((space, parent["metadata"]["name"]), None)
            for space in labels
            if selector.matches(labels[space])
        }
        _keep(parent, own, writer)
    excluded = (
        body["metadata"]
        for space in services.install.excluded
        for body in api.items(REPORTS.path(space), metadata_only=True)
    )
    for namespace, name in (*reports, *((each["namespace"], each["name"]) for each in excluded)):
        _attempt(namespace, partial(writer.delete_report, namespace, name))


def _keep(parent: Json, reports: Mapping[str, Sizer | None], writer: Writer) -> None:
    """A report that is corrected counts as None until its status has followed."""
    spec = {key: value for key, value in parent["spec"].items() if key != "namespaceSelector"}
    created, current = parse_time(parent["metadata"]["creationTimestamp"]), dict(reports)
    refusals: list[str] = []
    for namespace, report in reports.items():
        if not report or report.written_spec != spec or report.created != created:
            refusals += filter(None, [_attempt(namespace, partial(writer.report, namespace, parent, spec))])
            current[namespace] = None
            time.sleep(_PAUSE)
        elif report.status.observed_generation != report.generation:
            current[namespace] = None
    if status := cluster_sizer_status(parent, current, refusals, time.time()):
        _attempt(name := parent["metadata"]["name"], partial(writer.cluster_status, name, status.to_json()))


def _attempt(subject: str, write: Callable[[], None]) -> str | None:
    """Returns what went wrong. One write that is refused must not stop the others."""
    try:
        write()
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            log.warning("%s: a cluster sizer's write failed: %s", subject, error)
            return f"{subject}: {error}"
    return None
