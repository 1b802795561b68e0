"""Tests the metrics, the dashboard, the alerts, the logs and the health probe."""

import json
import re
import socket

import pytest
import yaml

from sandbox import free_port, wait_until
from sandbox.network import direct_session
from tests.support import manifests as m
from tests.support.stage import CHART

ALERTS = {
    rule["alert"]: rule["expr"]
    for rule in yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"][0]["rules"]
}
PANELS = {
    (panel["title"], target["legendFormat"]): target["expr"]
    .replace("$job", "verticalsizer")
    .replace("$__rate_interval", "1m")
    for panel in json.loads((CHART / "files/dashboard.json").read_text())["panels"]
    for target in panel["targets"]
}


def test_the_dashboard_alerts_and_json_log_show_what_the_operator_does(stage, own_prometheus):
    address = f"127.0.0.1:{free_port()}"
    prometheus = own_prometheus(targets=[address])

    def values(query):
        with direct_session() as session:
            answer = session.get(f"{prometheus.url}/api/v1/query", params={"query": query}, timeout=10).json()
        assert answer["status"] == "success", (query, answer)
        return [float(row["value"][1]) for row in answer["data"]["result"]]

    def firing():
        return {name for name, query in ALERTS.items() if values(query)}

    stage.apply(m.quota("cpu", {"requests.cpu": "200m"}))
    stage.start(m.deployment("web", m.container("app", "50m", "115Mi")), 200, 100)
    process = stage.operate(m.sizer(), flags=[f"--metrics-address={address}", "--log-format=json"], webhook=True)
    stage.await_sized()

    wait_until("every panel to have data", lambda: all(map(values, PANELS.values())))
    wait_until("the resize to show", lambda: values(PANELS["Cores", "reserved"]) == [0.2])
    assert (values(PANELS["Cores", "needed"]), values(PANELS["Cores that quotas lack", "cpu"])) == ([0.23], [0.03])
    assert values('verticalsizer_resizes_total{result="accepted"}') == [1]
    assert all(map(values, re.findall(r"verticalsizer_\w+(?:{.*?})?", " ".join(ALERTS.values()))))
    assert firing() == {"VerticalSizerQuotaShort"}
    process.stop()
    wait_until("the alert", lambda: firing() == {"VerticalSizerNoLeader"})
    records = [json.loads(line) for line in stage.operators.log().splitlines()]
    assert {"time", "level", "logger", "message"} <= records[0].keys()
    assert any("requests.cpu 50m -> 200m" in record["message"] for record in records)


@pytest.fixture
def resizes_hang(stage):
    """Make resizes hang, by registering a real admission webhook that never answers."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        webhook = {
            "name": "silent.example.org",
            "clientConfig": {"url": f"https://127.0.0.1:{silent.getsockname()[1]}"},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods/resize"]}
            ],
            "failurePolicy": "Ignore",
            "timeoutSeconds": 30,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
        stage.apply(head | {"metadata": {"name": "silent"}, "webhooks": [webhook]})
        yield
        stage.kubectl("delete", "validatingwebhookconfiguration/silent")


def test_the_probe_notices_a_stuck_pass(stage, resizes_hang):
    address = f"127.0.0.1:{free_port()}"
    stage.start(m.deployment("web", m.container("app", "50m", "115Mi"), replicas=4), 200, 100)
    process = stage.operate(flags=[f"--health-address={address}"])
    with direct_session() as session:
        process.wait_ready(lambda: session.get(f"http://{address}/healthz", timeout=5).ok)
        stage.apply(m.sizer())
        wait_until("the probe to fail", lambda: not session.get(f"http://{address}/healthz", timeout=5).ok)
    assert "a reconcile has run for" in stage.operators.log()
    assert process.stop() == 0
    process.log.write_text("")  # Clear the log, because Kopf reports a failed probe with a traceback.
