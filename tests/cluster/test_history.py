"""History from a real Prometheus, loaded with generated cAdvisor series."""

import json
import time

import numpy as np
import pytest

from sandbox import Series, cadvisor_series, wait_until
from tests.support import manifests as m
from tests.support.proxy import gateway
from tests.support.stage import ON_LARGE_NODE, minutes
from tests.support.usage import DAY, MIB
from verticalsizer.model.quantity import parse_quantity

LARGE = m.container("app", "500m", "256Mi/512Mi")
SIZED = ("230m", "115Mi/200Mi")
ADVISE = m.sizer(mode="Recommend")
ENOUGH = {"RecommendationAvailable": "True EnoughHistory"}


def test_targets_are_the_percentile_that_numpy_finds(stage):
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
        """The operator's window ends a step later if one closed meanwhile."""
        cpu, peaks = (np.append(rows.max(axis=0), [0] * late)[-8 * 288 :] for rows in (cores, memory))
        figures = np.percentile(cpu, 95) * 1.15, np.percentile(peaks.reshape(-1, 12).max(axis=1), 95) * 1.15
        return pytest.approx(figures, rel=0.02)

    target = [parse_quantity(status.container()["target"]["requests"][r]) / 1000 for r in ("cpu", "memory")]
    assert target in [expected(late) for late in range((int(time.time()) - end) // 300 + 1)]
    assert stage.pods()[0]["metadata"]["generation"] == pod["metadata"]["generation"]


def test_advice_survives_the_replacement_of_every_pod_and_replica_set(stage):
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


def test_each_kind_of_workload_gets_its_own_past_pods_and_no_others(stage):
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


def test_names_cut_to_the_same_text_share_no_samples_and_status_says_so(stage):
    first, second = (f"{'x' * 58}-{suffix}" for suffix in "ab")
    stage.start(m.deployment(first, LARGE), 200, 100)
    stage.apply(m.deployment(second, LARGE, replicas=0))
    stage.write_usage(f"{'x' * 58}x7k2p", 1500, 100)
    stage.operate(m.sizer(app=first))
    status = stage.await_status(RecommendationAvailable="False AmbiguousHistory")
    assert second in status.message("RecommendationAvailable")
    assert (status.container(first)["usage"]["cpu"]["peak"], status.target(first)) == ("200m", ("500m", "256Mi/512Mi"))


def test_double_scrapes_pod_rows_resets_and_absurd_rates_change_nothing(stage):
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


def test_throttling_and_page_cache_keep_limits_from_being_lowered(stage):
    (pod,) = stage.start(m.deployment("web", m.container("app", "1/1", "1Gi/1Gi")), 200, 100)
    labels, times = {"namespace": stage.namespace, "pod": pod["metadata"]["name"], "container": "app"}, minutes(0.1)
    rows = {
        "container_cpu_cfs_periods_total": (times - times[0]) * 10,
        "container_cpu_cfs_throttled_periods_total": (times - times[0]) * 3,
        "container_memory_usage_bytes": np.full(len(times), 400.0 * MIB),
    }
    stage.prometheus.write(Series({"__name__": name, **labels}, times, values) for name, values in rows.items())
    stage.operate(m.sizer())
    assert stage.await_sized().caps() >= {"cpu Throttled", "memory LiveMemory"}
    assert stage.sizes() == [("1/1", "460Mi/460Mi")]


def test_empty_then_short_then_enough_history(stage):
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


def test_history_that_ended_shrinks_nothing(stage):
    stage.start(m.deployment("web", LARGE), 200, 100, times=minutes(3, until=-3600))
    stage.operate(m.sizer())
    stage.await_status(RecommendationAvailable="False StaleHistory")
    assert stage.cpu() == ["500m"]


def test_an_outage_keeps_the_advice_marked_stale_and_the_loop_recovers(stage, own_prometheus):
    prometheus = own_prometheus()
    stage.start(m.deployment("web", LARGE), 200, 100)
    stage.operate(ADVISE)
    stage.await_status(**ENOUGH)
    prometheus.stop()
    stage.await_status(Ready="False PrometheusUnreachable")
    stage.operators.stop()
    stage.operate(m.sizer())
    status = stage.await_status(RecommendationAvailable="False PrometheusUnreachable")
    assert (status.target(), status.container()["stale"], stage.cpu()) == (SIZED, True, ["500m"])
    prometheus.start()
    assert "stale" not in stage.await_sized().container()


def too_slow(body):
    time.sleep(2)
    return 200, "application/json", body


GATEWAY_FAULTS = {
    "PrometheusUnauthorized": lambda body: (401, "text/plain", b"no"),
    "PrometheusBadResponse": lambda body: (200, "text/html", b"<html>Sign in</html>"),
    "PrometheusQueryFailed": lambda body: (503, "text/html", b"<html>Busy</html>"),
    "PartialResponse": lambda body: (
        200,
        "application/json",
        json.dumps(json.loads(body) | {"warnings": ["no store"]}).encode(),
    ),
    "PrometheusUnreachable": too_slow,
}


def test_each_fault_of_a_gateway_has_its_reason_and_shrinks_nothing(stage):
    stage.start(m.deployment("web", LARGE), 200, 100)
    with gateway(stage.prometheus.url) as proxy:
        with_password = proxy.url.replace("//", "//user:hunter2@")
        for reason, answer in GATEWAY_FAULTS.items():
            proxy.answer = answer
            stage.operate(m.sizer(), flags=[f"--prometheus-url={with_password}", "--prometheus-timeout=1s"])
            status = stage.await_status(Ready=f"False {reason}", RecommendationAvailable=f"False {reason}")
            assert stage.cpu() == ["500m"]
            assert "hunter2" not in json.dumps(status.body) + stage.operators.log()
        proxy.answer = None
        stage.await_sized()
        stage.operators.stop()


def test_the_window_is_read_once_and_never_pod_by_pod(stage):
    stage.start(m.deployment("web", LARGE, replicas=5, **ON_LARGE_NODE), 200, 100)
    alphabet, times = np.array(list("bcdfghjklmnpqrstvwxz")), minutes(2)[:10]
    names = {"web-5d8f7c9b6d-" + "".join(row) for row in np.random.default_rng(1).choice(alphabet, (5000, 5))}
    stage.prometheus.write(
        s for name in names for s in cadvisor_series(stage.namespace, name, "app", times, 0.2, 100 * MIB)
    )
    with gateway(stage.prometheus.url) as proxy:
        stage.operate(m.sizer(), flags=[f"--prometheus-url={proxy.url}"])
        assert stage.await_sized().target() == SIZED
        wait_until("five more passes", lambda: len(proxy.queries) > 24)
        stage.operators.stop()
    spans = [int(query["end"]) - int(query["start"]) for query in proxy.queries if "start" in query]
    assert spans[:2] == [8 * DAY - 300] * 2
    assert max(spans[2:]) <= 900
