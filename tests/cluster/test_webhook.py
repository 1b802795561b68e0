"""Tests sizing pods at creation, through the real API server."""

import base64
import json
import os
import signal
import time
from pathlib import Path

import pytest

from sandbox import wait_until
from sandbox.network import direct_session
from tests.support import manifests as m
from tests.support.meddler import injecting, meddling
from tests.support.relay import operator_behind_relay
from tests.support.stage import ON_LARGE_NODE
from verticalsizer.client.api_resources import WEBHOOKS
from verticalsizer.kube.size_origin import TEMPLATE_ANNOTATION

TEMPLATE, SIZED = ("500m/1", "256Mi/512Mi"), ("230m/1", "115Mi/512Mi")
APP = m.container("app", *TEMPLATE)
TARGETED = {"RecommendationAvailable": "True EnoughHistory"}


def size_in(pod):
    return m.size_of(pod["spec"]["containers"][0]["resources"])


@pytest.fixture
def next_pod(stage):
    """Start a workload with usage history, and return the manifest of its next pod."""
    (pod,) = stage.start(m.deployment("web", APP, **ON_LARGE_NODE), 200, 100)
    body = m.pod("web", APP, **ON_LARGE_NODE)
    body["metadata"] = {key: pod["metadata"][key] for key in ("generateName", "labels", "ownerReferences")}
    return body


def await_sizing(stage, body, sized=SIZED, **options):
    process = stage.operate(m.sizer(mode="Initial"), webhook=True, **options)
    wait_until("a sized pod", lambda: size_in(stage.create_pod(body, dryRun="All")) == sized)
    return process


def test_initial_sizes_new_pods_only_and_records_the_template(stage):
    stage.start(m.deployment("web", APP), 200, 100)
    stage.operate(m.sizer(mode="Initial", cpu={"limitPolicy": "Remove", "maxAllowed": 0.5}), webhook=True)
    stage.await_status(Sized="False InitialOnly")
    assert stage.sizes() == [TEMPLATE]
    stage.kubectl("rollout", "restart", "deployment/web")
    stage.await_sized()
    (pod,) = stage.pods()
    assert (stage.sizes(), pod["metadata"]["generation"]) == ([("230m", "115Mi/512Mi")], 1)
    assert m.size_of(json.loads(pod["metadata"]["annotations"][TEMPLATE_ANNOTATION])["app"]) == TEMPLATE


def test_a_cron_jobs_next_run_is_sized_with_prometheus_down(stage, own_prometheus):
    prometheus = own_prometheus()
    stage.apply(m.workload("CronJob", "web", m.container("app", "50m", "40Mi/50Mi")))
    stage.write_usage("web-29000000-x7k2p", 200, 100)
    stage.operate(m.sizer(), webhook=True)
    stage.await_status(**TARGETED)
    prometheus.stop()
    stage.await_status(Ready="False PrometheusUnreachable")
    stage.kubectl("create", "job", "run", "--from=cronjob/web")
    assert size_in(stage.running()[0]) == ("230m", "115Mi/115Mi")


def test_an_injected_sidecar_is_sized_and_the_pod_is_guaranteed(stage):
    with meddling(stage, injecting(m.sidecar("proxy", "10m"))):
        (pod,) = stage.start(m.deployment("web", APP, inits=[m.init()]), 200, 100)
        stage.write_usage(pod["metadata"]["name"], 20, 40, "proxy")
        stage.operate(m.sizer(mode="Initial", qosClass="Guaranteed"), webhook=True)
        stage.await_status(QoSSatisfied="False NewPodRequired", **TARGETED)
        stage.kubectl("rollout", "restart", "deployment/web")
        stage.await_sized()
        assert (stage.classes(), stage.sizes(container="proxy")) == (["Guaranteed"], [("100m/100m", "80Mi/80Mi")])


def test_a_burst_of_pods_under_a_quota_is_never_refused(stage):
    stage.apply(m.quota("cpu", {"requests.cpu": "3"}))
    stage.start(m.deployment("web", m.container("app", "100m", "115Mi"), **ON_LARGE_NODE), 400, 100)
    stage.operate(m.sizer(mode="Initial"), webhook=True)
    stage.await_status(**TARGETED)
    stage.kubectl("scale", "deployment/web", "--replicas=20")
    stage.running(count=20)
    assert {"460m", "100m"} <= set(stage.cpu())
    assert not stage.events("FailedCreate")


def test_a_dry_run_takes_no_quota(stage, next_pod):
    stage.apply(m.quota("memory", {"limits.memory": "2Gi"}))
    next_pod["spec"]["containers"] = [m.container("app", "10m/1", "40Mi/50Mi")]
    grown = ("230m/1", "115Mi/115Mi")
    await_sizing(stage, next_pod, sized=grown)
    assert [size_in(stage.create_pod(next_pod, dryRun="All")) for _ in range(20)] == [grown] * 20


def test_it_fails_open_and_sees_neither_kube_system_nor_its_own_namespace(stage, next_pod):
    await_sizing(stage, next_pod)
    for webhook in stage.box.api.get(WEBHOOKS.path(None, "verticalsizer"))["webhooks"]:
        (unseen,) = webhook["namespaceSelector"]["matchExpressions"]
        assert (unseen["operator"], unseen["values"]) == ("NotIn", ["kube-system", "verticalsizer"])
        assert (webhook["failurePolicy"], webhook["timeoutSeconds"]) == ("Ignore", 2)
    next_pod["metadata"]["ownerReferences"][0] |= {"name": "gone", "uid": "gone"}
    assert size_in(stage.create_pod(next_pod, dryRun="All")) == TEMPLATE
    assert "admitted a pod unchanged" in stage.operators.log()
    assert stage.operators.process.stop() == 0
    assert "webhooks" not in stage.box.api.get(WEBHOOKS.path(None, "verticalsizer"))


def webhook_pid(operator):
    children = Path(f"/proc/{operator.pid}/task").glob("*/children")
    return next((int(pid) for each in children for pid in each.read_text().split()), None)


def test_a_hung_webhook_fails_open_and_is_replaced(stage, next_pod):
    os.kill(pid := webhook_pid(await_sizing(stage, next_pod)), signal.SIGSTOP)
    assert size_in(stage.create_pod(next_pod, timeout="5s")) == TEMPLATE
    wait_until("a sized pod", lambda: size_in(stage.create_pod(next_pod, dryRun="All")) == SIZED, 120)
    assert webhook_pid(stage.operators.process) != pid


def test_a_stalled_planner_delays_no_admission_and_a_dead_one_takes_the_webhook_along(stage, next_pod):
    process = await_sizing(stage, next_pod)
    os.kill(process.pid, signal.SIGSTOP)
    try:
        assert size_in(stage.create_pod(next_pod, dryRun="All")) == SIZED
    finally:
        os.kill(process.pid, signal.SIGKILL)
    wait_until("pods at their template's size", lambda: size_in(stage.create_pod(next_pod, dryRun="All")) == TEMPLATE)


def test_pods_are_admitted_unchanged_while_the_watches_are_broken(stage, next_pod, tmp_path):
    def await_size(size):
        wait_until(f"a new pod of {size}", lambda: size_in(stage.create_pod(next_pod, dryRun="All")) == size)

    with operator_behind_relay(stage, tmp_path) as wire:
        await_sizing(stage, next_pod)
        with wire.cut():
            await_size(TEMPLATE)
        await_size(SIZED)


def test_only_a_caller_who_has_read_the_registration_gets_an_answer(stage, next_pod, tmp_path):
    await_sizing(stage, next_pod)
    registered = stage.box.api.get(WEBHOOKS.path(None, "verticalsizer"))["webhooks"][0]["clientConfig"]
    (authority := tmp_path / "ca.pem").write_bytes(base64.b64decode(registered["caBundle"]))
    base, secret, _ = registered["url"].rsplit("/", 2)
    review = {"request": {"uid": "1", "namespace": stage.namespace, "object": next_pod, "dryRun": True}}

    with direct_session() as session:
        paths = ("pods", f"{'0' * len(secret)}/pods", f"{secret[:-1]}/pods", "%C3%A9/pods", f"{secret}/pods")
        *others, own = (session.post(f"{base}/{path}", json=review, verify=authority, timeout=10) for path in paths)
        malformed = session.post(registered["url"], data="[", verify=authority, timeout=10)

    assert [each.status_code for each in (*others, malformed)] == [404, 404, 404, 404, 400]
    assert b"230m" in base64.b64decode(own.json()["response"]["patch"])
    assert secret not in stage.operators.log()


def test_a_renewal_under_a_stream_of_pods_fails_none(stage, next_pod):
    def renewals():
        return stage.operators.log().count("renewed the webhook's certificate")

    # The last third of the certificate's lifetime is the margin for a busy machine.
    await_sizing(stage, next_pod, flags=["--certificate-lifetime=20s"])
    sizes, before, deadline = [], renewals(), time.monotonic() + 120
    while renewals() < before + 3 or len(sizes) <= 50:  # After three renewals, the first certificate has expired.
        sizes.append(size_in(stage.create_pod(next_pod, dryRun="All")))
        assert time.monotonic() < deadline
    assert set(sizes) == {SIZED}


def test_a_value_that_a_later_webhook_changes_stays_when_we_are_called_again(stage, next_pod):
    def round_up_cpu(pod):
        resources = pod["spec"]["containers"][0]["resources"]
        is_small = resources["requests"]["cpu"] == "230m"
        return [{"op": "add", "path": "/spec/containers/0/resources/requests/cpu", "value": "250m"}] * is_small

    await_sizing(stage, next_pod)
    with meddling(stage, round_up_cpu, once=True):
        assert size_in(stage.create_pod(next_pod, dryRun="All")) == ("250m/1", SIZED[1])


def test_a_limit_of_zero_is_none_and_a_new_pod_gets_a_request(stage):
    stage.start(m.deployment("web", m.container("app", "0/0", "115Mi"), **ON_LARGE_NODE), 200, 100)
    stage.operate(m.sizer(), webhook=True)
    assert "which is 0" in stage.await_status(Sized="False NewPodRequired").message("Sized")
    stage.kubectl("rollout", "restart", "deployment/web")
    stage.await_sized()
    assert stage.sizes() == [("230m", "115Mi")]
