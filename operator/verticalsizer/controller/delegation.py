"""Gives each namespace of a ClusterVerticalSizer a report with its spec, which is then planned like any sizer."""

import logging
import time
from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus

from verticalsizer.cluster.api import ApiError
from verticalsizer.cluster.resources import CLUSTER_SIZERS, NAMESPACES, REPORTS
from verticalsizer.cluster.writer import Writer
from verticalsizer.controller.services import Services
from verticalsizer.model.clock import parse_time
from verticalsizer.model.selector import Selector
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.sizes import Json
from verticalsizer.report.summary import summary_status

log = logging.getLogger(__name__)


def delegate(services: Services) -> None:
    api, mirror, writer = services.api, services.mirror, services.writer()
    parents = [body for body in api.items(CLUSTER_SIZERS.path()) if "deletionTimestamp" not in body["metadata"]]
    reports = {
        (namespace, report.object_name): report
        for namespace in mirror.namespaces_with(REPORTS)
        for report in mirror.sizers(namespace, REPORTS)
    }
    labels = {
        metadata["name"]: metadata.get("labels", {})
        for metadata in (
            body["metadata"] for body in (api.items(NAMESPACES.path(), metadata_only=True) if parents else ())
        )
        if "deletionTimestamp" not in metadata and metadata["name"] not in services.install.unseen
    }
    for parent in parents:
        name, selector = parent["metadata"]["name"], Selector.parse(parent["spec"]["namespaceSelector"])
        own = {space: reports.pop((space, name), None) for space in labels if selector.matches(labels[space])}
        if status := summary_status(parent, _in_step(parent, own, writer), time.time()):
            writer.cluster_status(name, status)
    for namespace, name in reports:
        _attempt(namespace, partial(writer.delete_report, namespace, name))


def _in_step(parent: Json, reports: Mapping[str, Sizer | None], writer: Writer) -> dict[str, Sizer | None]:
    """Corrects the others, which count as None until their status has followed."""
    spec = {key: value for key, value in parent["spec"].items() if key != "namespaceSelector"}
    created, result = parse_time(parent["metadata"]["creationTimestamp"]), dict(reports)
    for namespace, report in reports.items():
        if not report or report.written_spec != spec or report.created != created:
            _attempt(namespace, partial(writer.report, namespace, parent, spec))
            result[namespace] = None
        elif report.status.get("observedGeneration") != report.generation:
            result[namespace] = None
    return result


def _attempt(namespace: str, write: Callable[[], None]) -> None:
    """One namespace that refuses must not stop the others."""
    try:
        write()
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            log.warning("%s: could not keep its report: %s", namespace, error)
