"""What we are compared with: the queries that KRR sends, and a bare listing of the pods."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from benchmarks.fleet.meters import cpu_seconds
from benchmarks.fleet.workloads import DAYS, Fleet
from sandbox.network import direct_session

_LISTINGS = 3


def _krr_queries(namespace: str, pods: Sequence[str]) -> Iterator[str]:
    """For one container of one workload, as read in KRR at commit d6baa74."""
    series = f'{{namespace="{namespace}",pod=~"{"|".join(pods)}",container="app"}}'
    for function, inner in (
        ("quantile_over_time(0.95, ", f"rate(container_cpu_usage_seconds_total{series}[75s])"),
        ("max_over_time(", f"container_memory_working_set_bytes{series}"),
        ("count_over_time(", f"container_cpu_usage_seconds_total{series}"),
        ("count_over_time(", f"container_memory_working_set_bytes{series}"),
    ):
        yield f"{function}max by (container, pod, job) ({inner})[{DAYS}d:75s])"


def prometheus_cpu_for_krr(fleet: Fleet, namespaces: Sequence[str]) -> float:
    before = cpu_seconds(fleet.prometheus.process)
    with direct_session() as session:
        for namespace in namespaces:
            workloads = defaultdict(list)
            for pod in fleet.pods(namespace):
                workloads[pod["metadata"]["labels"]["app"]].append(pod["metadata"]["name"])
            for query in (query for pods in workloads.values() for query in _krr_queries(namespace, pods)):
                answer = session.post(f"{fleet.prometheus.url}/api/v1/query", {"query": query}, timeout=120)
                assert answer.json()["data"]["result"], query
    return cpu_seconds(fleet.prometheus.process) - before


def prometheus_cpu_for_replay(fleet: Fleet, logged: Sequence[str], times: int) -> float:
    """Our own queries, sent again back to back as KRR's are. So neither figure holds what the server does when idle."""
    before = cpu_seconds(fleet.prometheus.process)
    with direct_session() as session:
        for asked in [json.loads(line)["params"] for line in logged] * times:
            path, asked = ("query_range", asked) if asked["step"] else ("query", asked | {"time": asked["start"]})
            headers = {"Accept-Encoding": "identity"}
            session.get(
                f"{fleet.prometheus.url}/api/v1/{path}", params=asked, headers=headers, timeout=120
            ).raise_for_status()
    return (cpu_seconds(fleet.prometheus.process) - before) / times


def cpu_for_listing(fleet: Fleet) -> float:
    """Pages of 500 as plain JSON, parsed and dropped. The least of a few tries."""

    def once() -> float:
        began, token = time.thread_time(), None
        while token != "":
            page = fleet.box.api.request("GET", "/api/v1/pods", params={"limit": 500, "continue": token})
            token = json.loads(page.content)["metadata"].get("continue", "")
        return time.thread_time() - began

    return min(once() for _ in range(_LISTINGS))
