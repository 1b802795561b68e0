"""Tests connecting to a real Prometheus, including through gateways in front of it."""

import json
import re
import time

import numpy as np
import pytest

from sandbox import Series, cadvisor_series, wait_until
from tests.support import manifests as m
from tests.support.proxy import gateway
from tests.support.stage import ON_LARGE_NODE, minutes
from tests.support.usage import DAY, MIB

LARGE = m.container("app", "500m", "256Mi/512Mi")
SIZED = ("230m", "115Mi/512Mi")
ADVISE = m.sizer(mode="Recommend")
ENOUGH = {"RecommendationAvailable": "True EnoughHistory"}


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
    "PrometheusQueryFailed": lambda body: (500, "application/json", b'{"error": "no user with password hunter2"}'),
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
    spans = [
        int(query["end"]) - int(query["start"])
        for query in proxy.queries
        if re.search("usage_sec|working", query["query"])
    ]
    cpu, *hourly_memory = (span for span in spans if span > 3600)
    # With this many past pods, the memory history takes two queries.
    assert (cpu, len(hourly_memory)) == (8 * DAY - 300, 2)
    assert 8 * DAY - 3 * 3600 <= sum(hourly_memory) <= 8 * DAY - 2 * 3600
    running_hour, *tails = spans[3:]
    assert (running_hour < 3600, max(tails) <= 900) == (True, True)


def test_a_window_that_times_out_is_read_in_shorter_ranges(stage):
    stage.start(m.deployment("web", LARGE, **ON_LARGE_NODE), 200, 100)
    with gateway(stage.prometheus.url) as proxy:

        def answer(body):
            query = proxy.queries[-1]
            if (int(query.get("end", 0)) - int(query.get("start", 0))) / int(query.get("step", 1)) > 1000:
                return 503, "application/json", b'{"status": "error", "errorType": "timeout"}'
            return 200, "application/json", body

        proxy.answer = answer
        stage.operate(m.sizer(), flags=[f"--prometheus-url={proxy.url}"])
        assert stage.await_sized().target() == SIZED
        stage.operators.stop()


def test_an_overloaded_server_gets_a_rest(stage):
    stage.start(m.deployment("web", LARGE), 200, 100)
    with gateway(stage.prometheus.url) as proxy:
        proxy.answer = lambda body: (429, "text/plain", b"slow down")
        stage.operate(m.sizer(), flags=[f"--prometheus-url={proxy.url}"])
        stage.await_status(Ready="False PrometheusOverloaded")
        time.sleep(5)
        assert len(proxy.queries) <= 3
        proxy.answer = None
        stage.await_sized()
        stage.operators.stop()


def test_other_label_names_are_named_and_give_the_same_sizes_once_configured(stage):
    stage.apply(m.deployment("web", LARGE))
    name = stage.running()[0]["metadata"]["name"]
    renamed = {"exported_pod": name, "pod": "scraper", "container_name": "app", "container": ""}
    series = cadvisor_series(stage.namespace, name, "app", minutes(2), 0.2, 100 * MIB)
    stage.prometheus.write(
        Series({k: v for k, v in (s.labels | renamed).items() if v}, s.times, s.values) for s in series
    )
    stage.operate(ADVISE)
    message = stage.await_status(Ready="False MissingLabel").message("Ready")
    assert "in the label pod and container" in message
    stage.operate(flags=message.partition("operator with ")[2].rstrip(".").split())
    assert stage.await_status(**ENOUGH).target() == SIZED


def test_of_two_clusters_behind_a_tenant_header_and_a_prefix_only_ours_counts(stage, own_prometheus, tmp_path):
    prometheus = own_prometheus()
    (pod,) = stage.start(m.deployment("web", LARGE), 200, 100, cluster="ours")
    stage.write_usage(pod["metadata"]["name"], 900, 900, cluster="theirs")
    (token := tmp_path / "token").write_text("expired\n")
    required = {"X-Scope-OrgID": "team a", "Authorization": "Bearer fresh"}
    with gateway(prometheus.url, prefix="/mimir/prometheus", required=required) as proxy:
        flags = [
            f"--prometheus-url={proxy.url}/",
            "--prometheus-matcher=cluster=ours",
            f"--prometheus-token-file={token}",
        ]
        stage.operate(ADVISE, flags=[*flags, "--prometheus-header=X-Scope-OrgID: team a"])
        stage.await_status(Ready="False PrometheusUnauthorized")
        token.write_text("fresh\r\n")
        assert stage.await_status(**ENOUGH).target() == SIZED


def test_basic_authentication_with_a_private_authority_and_a_client_certificate(stage, tmp_path):
    stage.start(m.deployment("web", LARGE), 200, 100)
    (password := tmp_path / "password").write_text("hunter2\n")
    keys = stage.box.credentials
    with gateway(stage.prometheus.url, required={"Authorization": "Basic YW5uOmh1bnRlcjI="}, tls=keys) as proxy:
        flags = [f"--prometheus-url={proxy.url}", "--prometheus-username=ann", f"--prometheus-password-file={password}"]
        stage.operate(ADVISE, flags=flags)
        assert "TLS" in stage.await_status(Ready="False PrometheusUnreachable").message("Ready")
        files = {"ca": keys.authority, "cert": keys.admin.certificate, "key": keys.admin.key}
        stage.operate(flags=[*flags, *(f"--prometheus-{name}-file={path}" for name, path in files.items())])
        assert stage.await_status(**ENOUGH).target() == SIZED
        stage.operators.stop()


@pytest.mark.parametrize(
    ("server_flag", "flag"), [("--query.max-samples=700", "--step=5m"), ("--log.level=warn", "--step=20s")]
)
def test_queries_split_at_a_sample_limit_or_the_point_limit_and_give_the_same_answer(
    stage, own_prometheus, server_flag, flag
):
    own_prometheus(server_flag)
    for name in ("web", "other"):
        stage.start(m.deployment(name, LARGE, **ON_LARGE_NODE), 200, 100, times=minutes(3, every=20))
    stage.operate(ADVISE, flags=[flag])
    status = stage.await_status(**ENOUGH)
    assert status.target() == status.target("other") == SIZED
