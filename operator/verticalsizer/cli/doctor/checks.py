"""The checks that `doctor` runs. Each failed check comes with a suggested fix."""

import base64
import time
from collections.abc import Iterator
from http import HTTPStatus
from typing import Literal, NamedTuple

from verticalsizer.api.sizer import GROUP, KIND, VERSION
from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.api_resources import PODS, SIZERS, WEBHOOKS
from verticalsizer.client.install_scope import Install
from verticalsizer.client.permissions import FOR_NODES, IN_NAMESPACES
from verticalsizer.client.preflight import missing_permissions, operators_missing_permissions
from verticalsizer.client.snapshot_reader import LOWERS_MEMORY_LIMITS, server_version
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.selector import Selector
from verticalsizer.kube.times import DAY, MINUTE
from verticalsizer.prometheus.client import Prometheus
from verticalsizer.prometheus.failures import HistoryError
from verticalsizer.prometheus.label_check import check_labels
from verticalsizer.prometheus.queries import CPU_COUNTER, any_of, selector
from verticalsizer.prometheus.settings import Matcher
from verticalsizer.webhook.certificate import has_valid_certificate

_FIRST_VERSION_WITH_RESIZE = (1, 33)
# The series that we read, and what happens if each is missing. An empty string means that the series is required.
_SERIES = {
    CPU_COUNTER: "",
    "container_memory_working_set_bytes": "",
    "container_memory_usage_bytes": "A lower memory limit may then hang on page cache.",
    "container_cpu_cfs_periods_total": "Throttling is not seen, unless no container here has a CPU limit.",
    "container_cpu_cfs_throttled_periods_total": "Throttling is not seen, unless no container here has a CPU limit.",
}
_INSTALL = "Install the chart, or: kubectl apply -f crds/ -f deploy/"


class CheckResult(NamedTuple):
    check: str
    result: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""


def check_kubernetes(api: Api, namespace: str, install: Install) -> Iterator[CheckResult]:
    """Check the server's version, the user's and the operator's permissions, the CRD and the webhook."""
    version = server_version(api)
    name = f"Kubernetes {version[0]}.{version[1]}"
    if version < _FIRST_VERSION_WITH_RESIZE:
        yield CheckResult("version", "failed", f"{name} does not resize pods in place.", "Upgrade to 1.33 or later.")
    elif version < LOWERS_MEMORY_LIMITS:
        yield CheckResult("version", "warning", f"{name} lowers no memory limit in place.", "Upgrade to 1.34 for that.")
    else:
        yield CheckResult("version", "ok", name)
    reads = [(verb, resource) for verb, resource in (*IN_NAMESPACES, *FOR_NODES) if verb == "list"]
    if missing := missing_permissions(api, reads, namespace=namespace):
        result: Literal["failed", "warning"] = "failed" if "list pods" in missing else "warning"
        yield CheckResult(
            "your permissions", result, f"You may not {', '.join(missing)}.", f"Ask for the view role in {namespace}."
        )
    else:
        yield CheckResult("your permissions", "ok", f"You may read all that a plan of {namespace} needs.")
    if _status_of(api, SIZERS.path(namespace)) == HTTPStatus.NOT_FOUND:
        yield CheckResult("operator", "warning", "The CRD is not installed. These commands work without it.", _INSTALL)
        return
    yield from _operators_permissions(api, install)
    yield _webhook(api, namespace, install.name)


def _status_of(api: Api, path: str) -> int:
    try:
        api.call("GET", path, query={"limit": 1})
    except ApiError as error:
        return error.status
    return HTTPStatus.OK


def _operators_permissions(api: Api, install: Install) -> Iterator[CheckResult]:
    account = f"system:serviceaccount:{install.own_namespace}:{install.name}"
    try:
        missing = operators_missing_permissions(api, install, with_webhook=True, user=account)
    except ApiError:
        yield CheckResult(
            "operator's permissions", "warning", "You may not look at them.", "Run this as an administrator."
        )
        return
    if len(missing) > len(IN_NAMESPACES) and "list nodes" in missing:
        yield CheckResult("operator's permissions", "warning", f"{account} has none.", _INSTALL)
    elif missing:
        yield CheckResult("operator's permissions", "failed", f"{account} may not {', '.join(missing)}.", _INSTALL)
    else:
        yield CheckResult("operator's permissions", "ok", account)


def _webhook(api: Api, namespace: str, name: str) -> CheckResult:
    """Check that the webhook is registered and that the API server can reach it.

    The CRD accepts a bare fraction such as 0.5 only after our webhook has quoted it. So a dry run that creates a sizer
    with one shows whether the webhook was called.
    """
    try:
        webhooks = api.call("GET", WEBHOOKS.path(None, name)).get("webhooks")
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            return CheckResult("webhook", "warning", "You may not look at it.", "Run this as an administrator.")
        webhooks = None
    if not webhooks:
        return CheckResult(
            "webhook", "warning", "None is registered.", "Start the operator; outside a cluster, with --webhook-url."
        )
    if not has_valid_certificate(base64.b64decode(webhooks[0]["clientConfig"].get("caBundle", "")), time.time()):
        return CheckResult(
            "webhook", "failed", "Its certificate has expired.", "Start the operator, which makes a new one."
        )
    if not Selector.parse(webhooks[0]["namespaceSelector"]).matches({"kubernetes.io/metadata.name": namespace}):
        return CheckResult("webhook", "warning", f"It never sees {namespace}.", "Check another namespace with -n.")
    spec = {"selector": {}, "cpu": {"minAllowed": 0.5}}
    probe = {"apiVersion": f"{GROUP}/{VERSION}", "kind": KIND, "metadata": {"generateName": "probe-"}, "spec": spec}
    try:
        api.call("POST", SIZERS.path(namespace), probe, query={"dryRun": "All"})
    except ApiError as error:
        if error.status != HTTPStatus.UNPROCESSABLE_ENTITY:
            return CheckResult(
                "webhook", "warning", f"It could not be tried: {error}", "Run this as an editor of the namespace."
            )
        fix = "Check that the operator runs, and that the API server may reach its port."
        return CheckResult("webhook", "failed", "The API server does not reach it.", fix)
    return CheckResult("webhook", "ok", "The API server reaches it.")


def some_running_pods(api: Api, namespace: str) -> list[Pod]:
    """Return up to five running pods, whose series the Prometheus checks look for."""
    page = api.call("GET", PODS.path(namespace), query={"fieldSelector": "status.phase=Running", "limit": 20})
    return sorted(map(Pod.parse, page["items"] or ()), key=lambda pod: pod.created)[:5]


def check_prometheus(prometheus: Prometheus, namespace: str, pods: list[Pod]) -> Iterator[CheckResult]:
    """Check that Prometheus answers, and has the series, labels, scrape interval and retention that we need."""
    try:
        yield from _series(prometheus, namespace, pods, int(time.time()))
    except HistoryError as error:
        _, problem, fix = error.cause
        yield CheckResult("Prometheus", "failed", f"{problem.rstrip('.')}.", fix or "Look at the server's log.")


def _series(prometheus: Prometheus, namespace: str, pods: list[Pod], now: int) -> Iterator[CheckResult]:
    settings = prometheus.settings
    labels, here = settings.labels, [Matcher(settings.labels.namespace, "=", namespace)] if pods else []
    containers = selector(
        [*here, Matcher(labels.container, "!=", ""), Matcher(labels.pod, "!=", ""), *settings.matchers]
    )

    def count(name: str, at: int = now, matchers: str = containers) -> int:
        return sum(int(each.values[0]) for each in prometheus.at_instant(f"count({name}{matchers})", at))

    found = {name: count(name) for name in _SERIES}
    yield CheckResult("Prometheus", "ok", "It answers.")
    named = [Matcher(labels.pod, "=~", any_of([pod.name for pod in pods])), Matcher(labels.container, "!=", "")]
    if pods and not count(CPU_COUNTER, matchers=selector([*here, *named, *settings.matchers])):
        check_labels(prometheus, namespace, [pod.name for pod in pods], [name for p in pods for name in p.images], now)
        fix = "Scrape each kubelet's /metrics/cadvisor, and check --prometheus-matcher."
        yield CheckResult("labels", "failed", f"No series names a running pod of {namespace}.", fix)
        return
    for name, consequence in _SERIES.items():
        if found[name]:
            yield CheckResult("series", "ok", name)
        else:
            fix = "Scrape each kubelet's /metrics/cadvisor, and do not drop this series."
            yield CheckResult(
                "series", "warning" if consequence else "failed", f"No {name}. {consequence}".strip(), fix
            )
    if found[CPU_COUNTER]:
        yield from _quality(prometheus, f"{CPU_COUNTER}{containers}", now)
        days = next((days for days in range(8, 0, -1) if count(CPU_COUNTER, now - days * DAY + 10 * MINUTE)), 0)
        fix = "Keep at least 8 days: --storage.tsdb.retention.time=15d. A new Prometheus only needs time."
        if days == 8:
            yield CheckResult("retention", "ok", "At least 8 days, the default window.")
        else:
            yield CheckResult(
                "retention", "warning" if days else "failed", f"Under {days + 1} of the 8 days of the window.", fix
            )


def _quality(prometheus: Prometheus, counters: str, now: int) -> Iterator[CheckResult]:
    clusters = sorted(
        each.labels.get("cluster", "") for each in prometheus.at_instant(f"count by (cluster) ({counters})", now)
    )
    if len(clusters) > 1:
        fix = f"Pick yours with --prometheus-matcher cluster={clusters[-1]}"
        yield CheckResult("labels", "failed", f"It has series of several clusters: {', '.join(clusters[:5])}.", fix)
    else:
        yield CheckResult("labels", "ok", ", ".join(prometheus.settings.labels[:3]))
    samples = max(
        (each.values[0] for each in prometheus.at_instant(f"max(count_over_time({counters}[5m]))", now)), default=0
    )
    if samples < 2:
        yield CheckResult("scrapes", "failed", "Fewer than two in five minutes.", "Scrape at least every two minutes.")
