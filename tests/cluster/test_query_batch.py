"""Tests namespaces that share a QueryBatch for their newest samples, against a real Prometheus."""

import time

import numpy as np
import pytest

from sandbox import Series, cadvisor_series
from tests.support import manifests as m
from tests.support.stage import minutes
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.usage import UsageQuery
from verticalsizer.prometheus.client import Prometheus
from verticalsizer.prometheus.history import History
from verticalsizer.prometheus.query_batch import QueryBatch
from verticalsizer.prometheus.settings import PrometheusSettings

STEP, LOOKBACK = 300, 900


class Counting(Prometheus):
    queries = 0

    def over_range(self, *args):
        self.queries += 1
        return super().over_range(*args)


@pytest.fixture
def team(stage):
    """Provide a function that writes history for twelve namespaces whose pods all have the same name.

    The nth namespace uses n cores and n GiB, and is throttled n% of the time.
    """

    def write():
        names, times = [f"{stage.namespace}-{number}" for number in range(1, 13)], minutes(0.1)
        for number, name in enumerate(names, 1):
            cpu, memory = cadvisor_series(name, "web", "app", times, number, number * 2.0**30)
            more = {
                "container_memory_usage_bytes": memory.values,
                "container_cpu_cfs_periods_total": times * 100.0,
                "container_cpu_cfs_throttled_periods_total": times * float(number),
            }
            others = [Series(memory.labels | {"__name__": metric}, times, values) for metric, values in more.items()]
            stage.prometheus.write([cpu, memory, *others])
        return names

    return write


def read_tails(url, names):
    """Read the newest samples. Return the number of queries, and each namespace's newest values."""
    prometheus, now = Counting(PrometheusSettings(url), 60), time.time() - STEP
    pod, histories = Pod.parse(m.pod("web", m.container("app", "1", "1Gi"))), {}

    def usage(name):
        snapshot = Snapshot(name, pods=(pod,))
        (only,) = histories[name].usage(snapshot, UsageQuery({snapshot.workload_of(pod): LOOKBACK}, ())).values()
        return only.containers.get("app")

    for name in names:
        histories[name] = History(prometheus, name, STEP, 60)
        usage(name)
        histories[name].refresh(now - STEP)
    batch, before = QueryBatch(prometheus, names), prometheus.queries
    for late, history in enumerate(histories.values()):
        history.refresh(now + late / 2, batch=batch)
        assert not history.failure
    figures = [
        (cpu.values[-1], memory.values[-1] / 2**30, each.live_memory / 2**30, 100 * each.throttled_now["web"])
        for each in map(usage, names)
        for cpu, memory in [(each.samples[Resource.CPU], each.samples[Resource.MEMORY])]
    ]
    return prometheus.queries - before, figures


def test_each_namespace_gets_its_own_part_of_four_shared_queries(stage, either_server, team):
    queries, figures = read_tails(stage.prometheus.url, team())
    np.testing.assert_allclose(figures, [[number] * 4 for number in range(1, 13)], rtol=0.01)
    assert queries == 4


def test_each_asks_alone_when_the_shared_query_is_refused(stage, own_prometheus, team):
    own_prometheus("--query.max-samples=30")
    queries, figures = read_tails(stage.prometheus.url, team())
    np.testing.assert_allclose(figures, [[number] * 4 for number in range(1, 13)], rtol=0.01)
    assert queries == 1 + 12 * 4
