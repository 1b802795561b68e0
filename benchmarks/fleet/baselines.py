"""The baselines that the operator is compared with: the queries that KRR sends, and a plain listing of all pods."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.fleet.workloads import DAYS, Fleet
from benchmarks.meters import cpu_seconds
from sandbox.api import Json
from sandbox.network import direct_session

_LISTINGS, _KRR_NAMESPACES = 3, 15
_Request = tuple[str, Json]


class PrometheusCpu(NamedTuple):
    """The CPU seconds that Prometheus spends on each set of queries, for the whole fleet."""

    krr: float
    first_pass: float
    later_pass: float


def _krr_queries(namespace: str, pods: Sequence[str]) -> Iterator[str]:
    """Yield KRR's queries for one container of one workload, as in KRR's source at commit d6baa74."""
    series = f'{{namespace="{namespace}",pod=~"{"|".join(pods)}",container="app"}}'
    for function, inner in (
        ("quantile_over_time(0.95, ", f"rate(container_cpu_usage_seconds_total{series}[75s])"),
        ("max_over_time(", f"container_memory_working_set_bytes{series}"),
        ("count_over_time(", f"container_cpu_usage_seconds_total{series}"),
        ("count_over_time(", f"container_memory_working_set_bytes{series}"),
    ):
        yield f"{function}max by (container, pod, job) ({inner})[{DAYS}d:75s])"


def _krr_requests(fleet: Fleet, namespace: str) -> list[_Request]:
    workloads = defaultdict(list)
    for pod in fleet.pods(namespace):
        workloads[pod["metadata"]["labels"]["app"]].append(pod["metadata"]["name"])
    return [("query", {"query": query}) for pods in workloads.values() for query in _krr_queries(namespace, pods)]


def _logged_requests(lines: Sequence[str]) -> list[_Request]:
    logged = (json.loads(line)["params"] for line in lines)
    return [("query_range", each) if each["step"] else ("query", each | {"time": each["start"]}) for each in logged]


def _cpu_to_answer(fleet: Fleet, requests: Sequence[_Request], *, expects_series: bool = False) -> float:
    before = cpu_seconds(fleet.prometheus.process)
    with direct_session() as session:
        session.headers["Accept-Encoding"] = "identity"
        for path, parameters in requests:
            answer = session.get(f"{fleet.prometheus.url}/api/v1/{path}", params=parameters, timeout=120)
            answer.raise_for_status()
            assert not expects_series or answer.json()["data"]["result"], parameters
    return cpu_seconds(fleet.prometheus.process) - before


def prometheus_cpu(fleet: Fleet, first_pass: Sequence[str], later_pass: Sequence[str]) -> PrometheusCpu:
    """Measure Prometheus's CPU time for KRR's queries, and for our first and later history reads.

    Our queries are replayed from the query log. The three sets are interleaved, because a machine's speed drifts.
    """
    fleet.stop_query_log()
    first, later = _logged_requests(first_pass), _logged_requests(later_pass)
    subset, spent = fleet.namespaces[:_KRR_NAMESPACES], np.zeros(3)
    for turn, namespace in enumerate(subset):
        spent += (
            _cpu_to_answer(fleet, _krr_requests(fleet, namespace), expects_series=True) * len(fleet.namespaces),
            _cpu_to_answer(fleet, first[turn :: len(subset)]) * len(subset),
            _cpu_to_answer(fleet, later),
        )
    return PrometheusCpu(*spent / len(subset))


def cpu_for_listing(fleet: Fleet) -> float:
    """Return the CPU seconds to list and parse all pods, as JSON in pages of 500. It is the best of a few tries."""

    def once() -> float:
        began, token = time.thread_time(), None
        while token != "":
            page = fleet.box.api.request("GET", "/api/v1/pods", params={"limit": 500, "continue": token})
            token = json.loads(page.content)["metadata"].get("continue", "")
        return time.thread_time() - began

    return min(once() for _ in range(_LISTINGS))
