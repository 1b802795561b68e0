"""Tests that a user's raise is kept, and that an OOM rescue is made only once.

Both rely on the API server's record of who resized a pod.
"""

import json
import time

from sandbox import wait_until
from tests.support import manifests as m
from tests.support.stage import ON_LARGE_NODE
from verticalsizer.kube.times import DAY, parse_time


def web(memory):
    return m.deployment("web", m.container("app", "58m", memory), **ON_LARGE_NODE)


def memory(stage):
    return [size for _, size in stage.sizes()]


def kill_and_await(stage, limit):
    time.sleep(1.1)  # A pod's timestamps are in whole seconds.
    stage.report_kill(stage.pods()[0])
    wait_until(f"a limit of {limit}", lambda: memory(stage)[0].endswith(f"/{limit}"))


def test_a_resize_by_hand_holds_on_that_pod_until_the_time_that_status_gives(stage):
    body = m.deployment("web", m.container("app", "230m", "460Mi/800Mi"), replicas=2, **ON_LARGE_NODE)
    raised, _ = stage.start(body, 200, 400)
    stage.operate(m.sizer())
    stage.await_sized()
    patch = json.dumps({"spec": {"containers": [m.container("app", "2", "4Gi/4Gi")]}})
    stage.kubectl("patch", "pod", raised["metadata"]["name"], "--subresource=resize", "-p", patch)

    (workload,) = stage.await_sized(where=lambda status: "raisedUntil" in status.body["workloads"][0]).body["workloads"]

    stage.assert_quiet()
    assert sorted(stage.sizes()) == [("2", "4Gi/4Gi"), ("230m", "460Mi/800Mi")]
    assert DAY - 300 < parse_time(workload["raisedUntil"]) - time.time() <= DAY
    stage.apply(m.sizer(minHistory="1s"))
    wait_until("the request to go back", lambda: sorted(memory(stage)) == ["460Mi/4Gi", "460Mi/800Mi"])


def test_a_template_that_is_raised_after_the_rescues_ran_out_is_taken_at_its_word(stage):
    stage.start(web("64Mi/128Mi"), 50, 60)
    stage.operate(m.sizer(), webhook=True)
    stage.await_sized()
    for limit in ("192Mi", "288Mi", "432Mi", "512Mi", "512Mi"):
        kill_and_await(stage, limit)
    stage.await_status(Sized="False RescuesExhausted")

    stage.apply(web("1Gi/2Gi"))

    stage.await_sized()
    stage.assert_quiet()
    assert (memory(stage), stage.pods()[0]["metadata"]["generation"]) == (["1Gi/2Gi"], 1)


def test_a_sizer_that_is_made_anew_neither_repeats_a_rescue_nor_undoes_it(stage):
    def make_anew():
        stage.kubectl("delete", "vsz/sizer")
        stage.apply(m.sizer())
        stage.await_sized()

    stage.start(web("100Mi/200Mi"), 50, 60)
    stage.operate(m.sizer(), webhook=True)
    stage.await_sized()
    kill_and_await(stage, "300Mi")
    for _ in range(2):
        make_anew()
        assert memory(stage) == ["200Mi/300Mi"]

    stage.replace_pods()  # The new pod's status shows no OOM kill.
    stage.running()
    make_anew()
    assert (memory(stage), "memory Inherited" in stage.status().caps()) == (["69Mi/300Mi"], True)


def test_the_only_pod_of_an_owner_that_we_do_not_know_keeps_its_rescue_when_it_is_replaced(stage):
    body = m.pod("web", m.container("app", "58m", "100Mi/200Mi"), **ON_LARGE_NODE)
    owner = {"apiVersion": "example.org/v1", "kind": "Database", "name": "web", "uid": "1", "controller": True}
    body["metadata"]["ownerReferences"] = [owner]
    stage.create_pod(body)
    stage.operate(m.sizer())
    stage.report_kill(*stage.running())
    wait_until("the rescue", lambda: stage.sizes() == [("58m", "200Mi/300Mi")])

    stage.box.api.delete(f"{stage.core}/pods", {"gracePeriodSeconds": 0})
    stage.await_status(where=lambda status: status.body.get("formerWorkloads") and not status.body["workloads"])
    stage.create_pod(body)

    wait_until("the rescue's size again", lambda: stage.sizes() == [("58m", "200Mi/300Mi")])
