"""The faults that the operator must survive. Each one strikes while pods are being resized, and proves that it did."""

import json
import os
import signal
import threading
import time
from functools import partial

from sandbox import wait_until
from sandbox.process_table import children_of, is_alive, is_suspended
from tests.support import manifests as m
from tests.support.fault_scene import LOW_PADDINGS, WHOLE_QUOTA
from tests.support.flow_control import operator_throttled, rejections
from verticalsizer.client.api_resources import PODS, QUOTAS, SIZERS


def kill_the_operator(scene):
    """SIGKILL goes to the parent alone, so its admission process has to notice and exit."""
    process, child = scene.operator, _admission_process(scene)
    scene.stir(LOW_PADDINGS)
    os.kill(process.pid, signal.SIGKILL)
    try:
        assert wait_until("the operator to die", process.poll) == -signal.SIGKILL
        wait_until("the admission process to exit by itself", lambda: not is_alive(child), 15)
    finally:
        if is_alive(child):
            os.kill(child, signal.SIGKILL)
    scene.assert_no_traceback()
    scene.operate()
    scene.await_new_pods_sized()


def kill_the_admission_process(scene):
    child = _admission_process(scene)
    scene.stir(LOW_PADDINGS)
    os.kill(child, signal.SIGKILL)
    wait_until("the admission process to die", lambda: not is_alive(child))
    scene.delete_a_pod()
    assert _admission_process(scene) != child
    scene.await_new_pods_sized()
    assert scene.operator.poll() is None, "the operator died with its admission process"


def _admission_process(scene):
    (child,) = wait_until("an admission process", lambda: children_of(scene.operator.pid))
    return child


def stop_the_operator(scene):
    scene.stir()
    os.kill(pid := scene.operator.pid, signal.SIGSTOP)
    try:
        scene.delete_a_pod()
        time.sleep(3)
        assert is_suspended(pid)
    finally:
        os.kill(pid, signal.SIGCONT)


def delete_pods(scene):
    scene.stir()
    name = scene.delete_a_pod()
    wait_until("the pod to go", lambda: scene.api.request("GET", PODS.path(scene.namespace, name)).status_code == 404)


def shrink_the_quota(scene):
    scene.stir()
    scene.set_quota("450m")
    scene.delete_a_pod()
    scene.stage.await_status(where=lambda status: [each["hard"] for each in status.body["quotas"]] == ["450m"])
    scene.check_rules()
    scene.set_quota(WHOLE_QUOTA)


def recreate_the_sizer(scene):
    """The new sizer has the old one's name, and another spec."""
    scene.stir()
    uid = scene.stage.sizer()["metadata"]["uid"]
    scene.recreate_sizer(LOW_PADDINGS)
    assert scene.stage.sizer()["metadata"]["uid"] != uid
    scene.await_new_pods_sized()


def restart_the_api_server(scene):
    before = scene.api.metric("process_start_time_seconds")
    scene.stir()
    scene.stage.box.restart_api_server()
    assert scene.api.metric("process_start_time_seconds") > before


def refuse_the_token(scene):
    def refusals():
        return scene.stage.operators.log().count("refused our credentials")

    before = refusals()
    scene.stir()
    scene.stage.box.restart_api_server("--api-audiences=another")
    try:
        wait_until("a fresh login to be refused too", lambda: refusals() >= before + 2)
    finally:
        scene.stage.box.restart_api_server()


def throttle_the_operator(scene):
    """The API server answers every request with 429, at times for longer than the Lease lasts."""
    scene.stir()
    with operator_throttled(scene.stage.box):
        before = rejections(scene.api)
        scene.delete_a_pod()
        scene.stir()
        time.sleep(scene.rng.uniform(1, 9))
        wait_until("the API server to reject requests", lambda: rejections(scene.api) >= before + 3, 30)


def cut_the_watches(scene):
    """The operator notices a silent watch only after 30 seconds."""
    before = scene.wire.swallowed
    scene.wire.go_silent()
    scene.stir()
    wait_until("an event to be lost", lambda: scene.wire.swallowed > before)


def expire_the_watches(scene):
    """A pod, a quota and an older sizer are deleted while the operator is cut off, and it never gets those events.

    If it kept any of them in a cache, status would count the pod, list the quota, or report an overlap.
    """
    stage, api, namespace = scene.stage, scene.api, scene.namespace
    stage.apply(m.quota("doomed", {"requests.cpu": "5"}), m.sizer("older", app="a", mode="Recommend"))
    time.sleep(1)  # Creation times are in whole seconds.
    scene.recreate_sizer()
    stage.await_status(Ready="False SelectorOverlap", where=lambda status: len(status.body["quotas"]) == 2)
    scene.stir(LOW_PADDINGS)

    with scene.wire.cut():
        # The operator's watches are at these versions, or at older ones.
        paths = [resource.path(namespace) for resource in (PODS, QUOTAS, SIZERS)]
        versions = {path: api.get(path)["metadata"]["resourceVersion"] for path in paths}
        scene.delete_a_pod({"gracePeriodSeconds": 0})
        api.delete(QUOTAS.path(namespace, "doomed"))
        api.delete(SIZERS.path(namespace, "older"))
        stage.box.restart_api_server()  # A new API server has none of the events from before its start.
        for path, version in versions.items():
            wait_until(f"a watch on {path} to get 410", partial(_has_expired, api, path, version), 15)
    scene.await_new_pods_sized()


def _has_expired(api, path, version):
    answer = api.request("GET", path, params={"watch": "true", "resourceVersion": version, "timeoutSeconds": 1})
    return answer.ok and any(json.loads(line)["object"].get("code") == 410 for line in answer.iter_lines())


def stop_prometheus(scene):
    scene.stage.prometheus.stop()
    _assert_no_resize_without_usage(scene)
    scene.stage.prometheus.start()


def delay_prometheus(scene):
    """No answer begins before the operator's time-out."""

    def late(body, recovered):
        recovered.wait()
        return body

    _slow_down_prometheus(scene, late)


def trickle_prometheus(scene):
    """Each answer begins at once, and goes on with white space. No single read takes as long as the time-out."""

    def trickle(body, recovered):
        while not recovered.wait(0.2):
            yield b" "
        yield body

    _slow_down_prometheus(scene, trickle)


def _slow_down_prometheus(scene, slow_body):
    recovered, slowed = threading.Event(), threading.Event()

    def answer(body):
        slowed.set()
        return 200, "application/json", slow_body(body, recovered)

    scene.gateway.answer = answer
    try:
        wait_until("a query", slowed.is_set)
        _assert_no_resize_without_usage(scene)
    finally:
        scene.gateway.answer = None
        recovered.set()


def _assert_no_resize_without_usage(scene):
    scene.stage.await_status(Ready="False PrometheusUnreachable")
    before = scene.stage.pod_versions()
    scene.stir()
    scene.stage.await_status(Ready="False PrometheusUnreachable")
    assert scene.stage.pod_versions() == before, "a pod was changed without usage data"


# The two groups are run by different workers.
API_SERVER_FAULTS = (
    restart_the_api_server,
    refuse_the_token,
    throttle_the_operator,
    cut_the_watches,
    expire_the_watches,
)
OTHER_FAULTS = (
    kill_the_operator,
    kill_the_admission_process,
    stop_the_operator,
    delete_pods,
    shrink_the_quota,
    recreate_the_sizer,
    stop_prometheus,
    delay_prometheus,
    trickle_prometheus,
)
