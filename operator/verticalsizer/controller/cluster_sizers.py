"""Copies each ClusterVerticalSizer's spec into a VerticalSizerReport in every namespace that it selects.

The reconcile of a namespace then treats that report like any other sizer.
"""

import logging
import time
from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus

from verticalsizer.api.sizer import Sizer
from verticalsizer.client.api import ApiError
from verticalsizer.client.api_resources import CLUSTER_SIZERS, NAMESPACES
from verticalsizer.client.writer import Writer
from verticalsizer.controller.dependencies import Dependencies
from verticalsizer.kube.selector import Selector
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.times import parse_time
from verticalsizer.status.cluster_sizer_status import cluster_sizer_status

log = logging.getLogger(__name__)


def sync_cluster_sizers(deps: Dependencies) -> None:
    """Create, update and delete reports to match the cluster sizers, and update each cluster sizer's status."""
    api, writer = deps.api, deps.writer()
    # The cluster sizers are listed afresh, because a report that is deleted by mistake loses its stored state.
    try:
        parents = [body for body in api.items(CLUSTER_SIZERS.path()) if "deletionTimestamp" not in body["metadata"]]
    except ApiError as error:
        if error.status == HTTPStatus.NOT_FOUND:  # The watch on them says that their CRD is gone.
            return
        raise
    reports = {
        (namespace, sizer.object_name): sizer
        for namespace in deps.cache.namespaces()
        for sizer in deps.cache.sizers(namespace)
        if sizer.is_inherited
    }
    labels = {
        metadata["name"]: metadata.get("labels", {})
        for metadata in (
            body["metadata"] for body in (api.items(NAMESPACES.path(), metadata_only=True) if parents else ())
        )
        if "deletionTimestamp" not in metadata and metadata["name"] not in deps.install.ignored_namespaces
    }

    for parent in parents:
        selector = Selector.parse(parent["spec"]["namespaceSelector"])
        own = {
            space: reports.pop((space, parent["metadata"]["name"]), None)
            for space in labels
            if selector.matches(labels[space])
        }
        _sync_reports(parent, own, writer)

    # Delete the reports that no cluster sizer selects any more, and those in excluded namespaces.
    for namespace, name in reports:
        _try_write(namespace, partial(writer.delete_report, namespace, name))


def _sync_reports(parent: Json, reports: Mapping[str, Sizer | None], writer: Writer) -> None:
    """Write one cluster sizer's missing or outdated reports, and summarize its reports in its status.

    A report that was just written is passed to the summary as None, until its status has caught up with its spec.
    """
    spec = {key: value for key, value in parent["spec"].items() if key != "namespaceSelector"}
    created, current = parse_time(parent["metadata"]["creationTimestamp"]), dict(reports)
    refusals: list[str] = []
    for namespace, report in reports.items():
        if not report or report.written_spec != spec or report.created != created:
            refusals += filter(None, [_try_write(namespace, partial(writer.report, namespace, parent, spec))])
            current[namespace] = None
        elif report.status.observed_generation != report.generation:
            current[namespace] = None
    if status := cluster_sizer_status(parent, current, refusals, time.time()):
        _try_write(name := parent["metadata"]["name"], partial(writer.cluster_status, name, status.to_json()))


def _try_write(subject: str, write: Callable[[], None]) -> str | None:
    """Make one write, and return an error message if it fails. One refused write must not stop the others."""
    try:
        write()
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            log.warning("%s: a cluster sizer's write failed: %s", subject, error)
            return f"{subject}: {error}"
    return None
