"""The operator's own Prometheus metrics, which it serves at /metrics."""

import threading
from collections.abc import Mapping

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics, start_http_server

from verticalsizer.kube.quantity import Resource

disable_created_metrics()  # type: ignore[no-untyped-call]
_BUCKETS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)

RECONCILES = Histogram("verticalsizer_pass_seconds", "Time of a pass over one namespace.", buckets=_BUCKETS)
RESYNCS = Counter("verticalsizer_sweeps_total", "Intervals in which this replica swept the fleet.")
QUERIES = Histogram("verticalsizer_query_seconds", "Time of a query to Prometheus.", ["result"], buckets=_BUCKETS)
RESIZES = Counter("verticalsizer_resizes_total", "Resizes sent.", ["result"])
EVICTIONS = Counter("verticalsizer_evictions_total", "Evictions sent.", ["result"])
ADMISSIONS = Histogram("verticalsizer_admission_seconds", "Time to answer for a new pod.", ["result"], buckets=_BUCKETS)
UNREACHABLE = Gauge(
    "verticalsizer_webhook_unreachable", "1 if the API server did not reach the webhook when last asked."
)
LEADER = Gauge("verticalsizer_leader", "1 on the replica that holds the Lease.")
NAMESPACE_COUNT = Gauge("verticalsizer_namespaces", "Namespaces that have a sizer.")
RESERVED = Gauge("verticalsizer_reserved", "Requests of containers with a target, in cores or bytes.", ["resource"])
NEEDED = Gauge("verticalsizer_needed", "What those containers need before any cap, in cores or bytes.", ["resource"])
SHORTFALL = Gauge("verticalsizer_quota_shortfall", "What quotas lack, in cores or bytes.", ["resource"])

# Create the series for each result in advance, so that they start at zero.
for _result in ("accepted", "refused", "overtaken", "busy"):
    RESIZES.labels(_result)
for _result in ("accepted", "refused"):
    EVICTIONS.labels(_result)
for _result in ("sized", "unchanged", "failed", "shed"):
    ADMISSIONS.labels(_result)
for _result in ("ok", "failed"):
    QUERIES.labels(_result)

GaugeValues = Mapping[tuple[Gauge, Resource], int]


class ClusterTotals:
    """Keeps the gauges for reserved, needed and missing resources at their sums over all namespaces."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_namespace: dict[str, GaugeValues] = {}
        self._totals = {(gauge, resource): 0 for gauge in (RESERVED, NEEDED, SHORTFALL) for resource in Resource}

    def set(self, namespace: str, amounts: GaugeValues) -> None:
        """Replace this namespace's share of the totals. Empty `amounts` remove the namespace."""
        with self._lock:
            before = self._by_namespace.pop(namespace, {})
            self._by_namespace |= {namespace: amounts} if amounts else {}
            for key in self._totals:
                self._totals[key] += amounts.get(key, 0) - before.get(key, 0)
                key[0].labels(key[1].value).set(self._totals[key] / 1000)


def serve_metrics(host: str, port: int) -> None:
    start_http_server(port, host)
