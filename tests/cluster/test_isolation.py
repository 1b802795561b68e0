"""Tests that a failure on one object does not stop the work on others."""

import contextlib
import json
import threading

import pytest

from sandbox import free_port, wait_until
from sandbox.network import direct_session
from tests.support import manifests as m
from tests.support.stage import ON_LARGE_NODE

SMALL = m.container("app", "58m", "100Mi/200Mi")


def await_rescue(stage, app="web"):
    stage.report_kill(stage.pods(app)[0])
    wait_until("the rescue", lambda: stage.sizes(app) == [("58m", "200Mi/300Mi")])


def test_an_absurd_pod_and_a_damaged_status_stop_no_rescue_and_fail_no_probe(stage, other_stage):
    other_stage.create_pod(m.pod("absurd", m.container("app", "9" * 4400)))
    for app in ("web", "damaged"):
        stage.start(m.deployment(app, SMALL, **ON_LARGE_NODE), 50, 87)
    stage.operators.stop()
    stage.apply(m.sizer(app="web"), m.sizer("damaged", app="damaged"))
    raised = {"container": "app", "cause": "OOMKill", "time": "2026-01-01T00:00:00Z", "limit": "lots"}
    containers = [{"name": "app", "target": {"requests": {"cpu": "some"}}}]
    workload = {"kind": "Deployment", "name": "damaged", "containers": containers, "guards": {"raises": [raised]}}
    status = {"observedGeneration": 1, "workloads": [workload]}
    stage.kubectl("patch", "vsz/damaged", "--subresource=status", "--type=merge", "-p", json.dumps({"status": status}))
    health = f"127.0.0.1:{free_port()}"

    stage.operate(flags=[f"--health-address={health}"])

    for app in ("web", "damaged"):
        await_rescue(stage, app)
    assert stage.await_sized("damaged").target("damaged") == ("58m", "200Mi/300Mi")
    with direct_session() as session:
        assert session.get(f"http://{health}/healthz", timeout=5).ok


@pytest.fixture
def quota_reads_refused(stage):
    """Make the API server's flow control answer 429 when the operator reads a quota of this namespace."""
    head = {"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "metadata": {"name": "no-seats"}}
    no_seats = {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    account = {"kind": "ServiceAccount", "serviceAccount": {"namespace": "verticalsizer", "name": "verticalsizer"}}
    rule = {"verbs": ["get", "list", "create"], "apiGroups": [""], "resources": ["resourcequotas"]}
    rule["namespaces"] = [stage.namespace]
    subjects = [account, {"kind": "User", "user": {"name": "slow-client"}}]
    schema = {"priorityLevelConfiguration": {"name": "no-seats"}, "matchingPrecedence": 2}
    stage.apply(
        head | {"kind": "PriorityLevelConfiguration", "spec": {"type": "Limited", "limited": no_seats}},
        head | {"kind": "FlowSchema", "spec": schema | {"rules": [{"subjects": subjects, "resourceRules": [rule]}]}},
    )
    api, lifted = stage.box.api, threading.Event()
    quotas, as_slow_client = f"{api.url}{stage.core}/resourcequotas", {"Impersonate-User": "slow-client"}
    stage.kubectl("create", "rolebinding", "slow-client", "--clusterrole=cluster-admin", "--user=slow-client")

    def slow_body():
        yield b"{"
        lifted.wait(30)

    def keep_the_seat():
        # A priority level with no seats still serves one request at a time, so we keep it occupied.
        while not lifted.is_set():
            with contextlib.suppress(OSError):
                api.session.post(quotas, slow_body(), headers=as_slow_client | {"Content-Type": "application/json"})

    def lift():
        stage.kubectl("delete", "flowschema,prioritylevelconfiguration", "no-seats", "--ignore-not-found")
        lifted.set()

    wait_until("the flow schema", lambda: stage.kubectl("get", "flowschema/no-seats", "-o=jsonpath={.status.*}").stdout)
    threading.Thread(target=keep_the_seat, daemon=True).start()
    wait_until("flow control", lambda: api.session.get(quotas, headers=as_slow_client).status_code == 429)
    yield lift
    lift()


def test_no_quota_is_taken_until_it_is_confirmed_and_a_429_is_tried_again(stage, quota_reads_refused):
    stage.apply(m.quota("cpu", {"requests.cpu": "10"}))
    stage.start(m.deployment("web", SMALL, **ON_LARGE_NODE), 200, 87)
    stage.operate(m.sizer(), flags=["--interval=1h"])
    stage.await_status(Ready="False ClusterError")
    stage.assert_quiet(seconds=3)
    assert stage.cpu() == ["58m"]
    quota_reads_refused()
    stage.await_sized()
