"""Tests reading history from a real Prometheus that is loaded with generated cAdvisor series."""

import time

import numpy as np
import pytest

from sandbox import Series, cadvisor_series, wait_until
from tests.support import manifests as m
from tests.support.proxy import gateway
from tests.support.stage import ON_LARGE_NODE, minutes
from tests.support.usage import DAY, MIB
from tests.support.versions import lowers_a_memory_limit
from verticalsizer.kube.node import Node
from verticalsizer.kube.owner import Owner
from verticalsizer.kube.quantity import Resource, parse_quantity
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.times import format_time
from verticalsizer.model.usage import UsageQuery
from verticalsizer.prometheus.client import Prometheus
from verticalsizer.prometheus.history import History
from verticalsizer.prometheus.settings import PrometheusSettings

LARGE = m.container("app", "500m", "256Mi/512Mi")
SIZED = ("230m", "115Mi/512Mi")
ADVISE = m.sizer(mode="Recommend")
ENOUGH = {"RecommendationAvailable": "True EnoughHistory"}


def test_targets_are_the_percentile_that_numpy_finds(stage, either_server):
    (pod,) = stage.start(
        m.deployment("web", m.container("app", "10m", "10Mi"), **ON_LARGE_NODE), 0, 0, times=minutes(0)
    )
    rng, end = np.random.default_rng(1), int(time.time()) // 300 * 300
    steps = end - 300 * np.arange(9 * 288)[::-1]
    cores, memory = rng.lognormal(0, 0.5, (2, len(steps))), rng.lognormal(np.log(2**30), 0.2, (2, len(steps)))
    times = end - 60 * np.arange(5 * len(steps))[::-1]
    for replica, name in enumerate(("web-5d8f7c9b6d-bcdfg", "web-5d8f7c9b6d-hjklm")):
        stage.write_usage(name, np.repeat(cores[replica], 5) * 1000, np.repeat(memory[replica], 5) / MIB, times=times)
    stage.operate(ADVISE)
    status = stage.await_status(**ENOUGH)

    def expected(late):
        """Return the expected CPU and memory targets. Memory peaks are taken per clock hour.

        `late` moves the window's end one step on, as happens in the operator if a step ends during the test.
        """
        cpu, hours = np.append(cores.max(axis=0), [0] * late)[-8 * 288 :], (steps - 1) // 3600
        peaks = [
            memory[:, hours == hour].max() for hour in np.unique(hours[hours > (end + 300 * late - 1) // 3600 - 192])
        ]
        figures = np.percentile(cpu, 95) * 1.15, np.percentile(peaks, 95) * 1.15
        return pytest.approx(figures, rel=0.02)

    target = [parse_quantity(status.container()["target"]["requests"][r]) / 1000 for r in ("cpu", "memory")]
    assert target in [expected(late) for late in range((int(time.time()) - end) // 300 + 1)]
    assert stage.pods()[0]["metadata"]["generation"] == pod["metadata"]["generation"]


def test_advice_survives_the_replacement_of_every_pod_and_replica_set(stage, either_server):
    (old,) = stage.start(m.deployment("web", LARGE), 200, 100, times=minutes(2, until=0))
    stage.operate(ADVISE)
    assert stage.await_status(**ENOUGH).target() == SIZED
    stage.operators.stop()
    stage.kubectl("rollout", "restart", "deployment/web")
    stage.kubectl("rollout", "status", "deployment/web")
    stage.kubectl("delete", "replicaset", old["metadata"]["ownerReferences"][0]["name"], "--cascade=foreground")
    stage.kubectl("delete", "vsz/sizer")
    stage.operate(ADVISE)
    assert stage.await_status(**ENOUGH).target() == SIZED


def owned_by(kind, owner, name, **metadata):
    body = m.pod(name, LARGE, **ON_LARGE_NODE)
    reference = {"apiVersion": "example.org/v1", "kind": kind, "name": owner, "uid": owner, "controller": True}
    body["metadata"] |= {"ownerReferences": [reference], **metadata}
    return body


def test_each_kind_of_workload_gets_its_own_past_pods_and_no_others(stage, either_server):
    minute = int(time.time() // 60) - 600
    past = {
        ("Deployment", "web"): "web-5d8f7c9b6d-x7k2p",
        ("Deployment", "web-api"): "web-api-5d8f7c9b6d-x7k2p",
        ("StatefulSet", "web-db"): "web-db-3",
        ("DaemonSet", "web-agent"): "web-agent-x7k2p",
        ("Job", "web-job"): "web-job-x7k2p",
        ("CronJob", "web-nightly"): f"web-nightly-{minute}-x7k2p",
    }
    stage.apply(*(m.workload(kind, name, LARGE, **ON_LARGE_NODE) for kind, name in past))
    stage.apply(
        m.pod("web-bare", LARGE, **ON_LARGE_NODE), owned_by("Runner", "ci", "web-ci-bcdfg", generateName="web-ci-")
    )
    past |= {("Pod", "web-bare"): "web-bare", ("Runner", "ci"): "web-ci-x7k2p"}
    expected = {workload: f"{115 * (index + 1)}m" for index, workload in enumerate(past)}
    for index, name in enumerate(past.values()):
        stage.write_usage(name, 100 * (index + 1), 100)
    stage.write_usage("web-deleted-5d8f7c9b6d-x7k2p", 9000, 100)
    stage.operate(m.sizer(mode="Recommend", cpu={"minAllowed": 0}))
    status = stage.await_status(**ENOUGH, where=lambda status: len(status.body["workloads"]) == len(past))
    needs = {(w["kind"], w["name"]): w["containers"][0]["need"]["requests"]["cpu"] for w in status.body["workloads"]}
    assert needs == expected


def test_names_cut_to_the_same_text_share_no_samples_and_status_says_so(stage, either_server):
    first, second = (f"{'x' * 58}-{suffix}" for suffix in "ab")
    stage.start(m.deployment(first, LARGE), 200, 100)
    stage.apply(m.deployment(second, LARGE, replicas=0))
    stage.write_usage(f"{'x' * 58}x7k2p", 1500, 100)
    stage.operate(m.sizer(app=first))
    status = stage.await_status(RecommendationAvailable="False AmbiguousHistory")
    assert second in status.message("RecommendationAvailable")
    assert (status.container(first)["usage"]["cpu"]["peak"], status.target(first)) == ("200m", ("500m", "256Mi/512Mi"))


def test_double_scrapes_pod_rows_resets_and_absurd_rates_change_nothing(stage, either_server):
    (pod,) = stage.start(m.deployment("web", LARGE), 200, 100, job="kubelet")
    name, times = pod["metadata"]["name"], minutes(2)
    stage.write_usage(name, 200, 100, job="cadvisor")
    for row in ("", "POD"):
        stage.write_usage(name, 900, 900, row)
    cpu, _ = cadvisor_series(stage.namespace, name, "app", times, 0.2, 0, job="resets")
    counter = cpu.values.copy()
    counter[1000:] -= counter[999]
    counter[2000:] += 10**12
    stage.prometheus.write([Series(cpu.labels, times, counter)])
    stage.operate(ADVISE)
    status = stage.await_status(**ENOUGH)
    assert status.container()["usage"] == {
        "cpu": {"percentile": "200m", "peak": "200m"},
        "memory": {"percentile": "100Mi", "peak": "100Mi"},
    }
    assert [container["name"] for container in status.body["workloads"][0]["containers"]] == ["app"]


@lowers_a_memory_limit
def test_throttling_and_page_cache_keep_limits_from_being_lowered(stage, either_server):
    (pod,) = stage.start(m.deployment("web", m.container("app", "1500m/1500m", "1Gi/1Gi")), 200, 100, times=minutes(8))
    labels, times = {"namespace": stage.namespace, "pod": pod["metadata"]["name"], "container": "app"}, minutes(0.1)
    rows = {
        "container_cpu_cfs_periods_total": (times - times[0]) * 10,
        "container_cpu_cfs_throttled_periods_total": (times - times[0]) * 1,
        "container_memory_usage_bytes": np.full(len(times), 400.0 * MIB),
    }
    stage.prometheus.write(Series({"__name__": name, **labels}, times, values) for name, values in rows.items())
    stage.operate(m.sizer(**m.FIT))
    assert stage.await_sized().caps() >= {"cpu Throttled", "memory LiveMemory"}
    assert stage.sizes() == [("1500m/1500m", "460Mi/460Mi")]


def test_empty_then_short_then_enough_history(stage, either_server):
    stage.apply(m.deployment("web", LARGE))
    (pod,) = stage.running()
    stage.operate(m.sizer())
    stage.await_status(Ready="True Reconciled", RecommendationAvailable="False NoMetrics")
    stage.write_usage(pod["metadata"]["name"], 200, 100, times=minutes(0.25))
    status = stage.await_status(Ready="True Reconciled", RecommendationAvailable="False InsufficientHistory")
    assert "of history, and minHistory is 24h" in status.message("RecommendationAvailable")
    assert stage.cpu() == ["500m"]
    stage.write_usage("web-5d8f7c9b6d-x7k2p", 200, 100)
    stage.await_sized()


def test_history_that_ended_shrinks_nothing(stage, either_server):
    stage.start(m.deployment("web", LARGE), 200, 100, times=minutes(3, until=-3600))
    stage.operate(m.sizer())
    stage.await_status(RecommendationAvailable="False StaleHistory")
    assert stage.cpu() == ["500m"]


def test_ignore_before_drops_a_load_test(stage, either_server):
    times = minutes(5)
    is_load_test = abs(times - (time.time() - 3 * DAY)) < 6 * 3600
    stage.start(m.deployment("web", LARGE, **ON_LARGE_NODE), np.where(is_load_test, 900, 200), 100, times=times)
    stage.operate(ADVISE)
    assert stage.await_status(**ENOUGH).target()[0] == "1035m"
    stage.apply(m.sizer(mode="Recommend", ignoreBefore=format_time(time.time() - 2 * DAY)))
    assert stage.await_status(**ENOUGH).target() == SIZED


def test_a_start_does_not_set_the_request_and_the_next_one_is_not_starved(stage, either_server):
    stage.start(m.deployment("web", m.container("app", "100m/100m", "115Mi/115Mi"), **ON_LARGE_NODE), 20, 100)
    for hours, name in ((30, "web-5d8f7c9b6d-bcdfg"), (5, "web-5d8f7c9b6d-hjklm")):
        times = time.time() - hours * 3600 + 20 * np.arange(100)
        stage.write_usage(name, [1500] * 3 + [20] * 97, 100, times=times)
    stage.operate(m.sizer(cpu={"percentile": 100, "maxAllowed": 2}), webhook=True)
    status = stage.await_sized()
    assert (status.target()[0], status.container()["startupCPU"]) == ("100m/100m", "1500m")
    before = stage.box.api.get(f"{stage.core}/pods")["metadata"]["resourceVersion"]
    stage.kubectl("scale", "deployment/web", "--replicas=2")
    wait_until("it to be given back", lambda: stage.cpu() == ["100m/100m"] * 2)
    created, *_ = stage.pod_changes(before)
    assert m.size_of(created["spec"]["containers"][0]["resources"])[0] == "1500m/1500m"


def test_a_daemon_set_is_sized_per_node_from_past_pods_too(stage, either_server):
    stage.apply(m.workload("DaemonSet", "web", LARGE, tolerations=[{"operator": "Exists"}]))
    pods = {pod["spec"]["nodeName"] == "large": pod for pod in stage.running(count=2)}
    stage.write_usage(pods[False]["metadata"]["name"], 200, 100)
    stage.write_usage(pods[True]["metadata"]["name"], 200, 100, times=minutes(0.01))
    stage.write_usage("web-x7k2p", 200, 900, times=minutes(2, until=-600), node="large")
    stage.operate(m.sizer())
    stage.await_sized()
    assert sorted(memory for _, memory in stage.sizes()) == ["1035Mi/1035Mi", "115Mi/512Mi"]


def test_a_nightly_three_minute_job_is_sized_from_the_runs_that_were_scraped(stage, either_server):
    stage.apply(m.workload("CronJob", "web", LARGE))
    for days in (1, 2, 4):
        start = int(time.time()) // 300 * 300 - days * DAY + 30
        stage.write_usage(f"web-{start // 60}-x7k2p", 200, 100, times=start + 30 * np.arange(7))
    stage.operate(ADVISE)
    cpu, memory = stage.await_status(**ENOUGH).target()
    assert (150 <= parse_quantity(cpu) <= 230, memory) == (True, "115Mi/512Mi")


def test_no_memory_peak_is_lost_where_the_server_aligns_ranges_to_their_step(stage, either_server):
    """Each workload has one peak, and each peak is in a different step of the last two hours."""
    end, names = int(time.time()) // 300 * 300, [f"web-{back}" for back in range(1, 25)]
    stage.apply(*(m.workload("StatefulSet", name, LARGE, replicas=0) for name in names))
    times = minutes(1.1)
    for back, name in enumerate(names, 1):
        stage.write_usage(f"{name}-0", 200, np.where(times == end - 300 * back - 120, 400, 100), times=times)
    with gateway(stage.prometheus.url, aligns=True) as proxy:
        stage.operate(ADVISE, flags=[f"--prometheus-url={proxy.url}"])
        status = stage.await_status(**ENOUGH, where=lambda status: len(status.body["workloads"]) == len(names))
        stage.operators.stop()
    assert {status.container(name)["usage"]["memory"]["peak"] for name in names} == {"400Mi"}


def test_throttling_is_seen_where_the_server_aligns_ranges_to_their_step(stage):
    (pod,) = stage.start(m.deployment("web", m.container("app", "58m/200m", "115Mi"), **ON_LARGE_NODE), 50, 100)
    labels, times = {"namespace": stage.namespace, "pod": pod["metadata"]["name"], "container": "app"}, minutes(0.1)
    stage.prometheus.write(
        Series({"__name__": f"container_cpu_cfs_{name}_total", **labels}, times, (times - times[0]) * rate)
        for name, rate in (("periods", 10), ("throttled_periods", 6))
    )
    with gateway(stage.prometheus.url, aligns=True) as proxy:
        stage.operate(m.sizer(), flags=[f"--prometheus-url={proxy.url}"])
        wait_until("a higher limit", lambda: stage.cpu() == ["58m/320m"])
        stage.operators.stop()


def test_a_node_that_is_gone_keeps_no_window_of_its_own_and_still_counts(stage):
    for pod, node, mib in (("web-bbbbb", "here", 100), ("web-ccccc", "going", 200), ("web-ddddd", "gone", 900)):
        stage.write_usage(pod, 200, mib, node=node)
    owner = Owner.parse("DaemonSet", m.workload("DaemonSet", "web", LARGE))
    history = History(Prometheus(PrometheusSettings(stage.prometheus.url), 60), stage.namespace, 300, 60)

    def usage_with(nodes, now):
        known = {name: Node(name, {}, {}) for name in nodes}
        wanted = Snapshot(stage.namespace, owners={owner.ref: owner}, nodes=known), UsageQuery({owner.ref: DAY}, ())
        history.usage(*wanted)
        history.refresh(now)
        return history.usage(*wanted)[owner.ref]

    assert set(usage_with(["here", "going"], time.time() - 60).by_node) == {"here", "going"}
    usage = usage_with(["here"], time.time())
    assert set(usage.by_node) == {"here"}
    assert np.nanmax(usage.containers["app"].samples[Resource.MEMORY].values) == 900 * MIB
