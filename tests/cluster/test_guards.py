"""Tests the guards with real containers that really are OOM-killed and throttled."""

import signal
import time

from sandbox import wait_until
from tests.support import manifests as m
from tests.support.autoscalers import vpa
from tests.support.meddler import meddling
from tests.support.proxy import gateway
from tests.support.stage import ON_LARGE_NODE, minutes
from tests.support.versions import lowers_a_memory_limit
from verticalsizer.kube.quantity import parse_quantity


def test_an_oom_loop_ends_running_with_no_history_while_prometheus_hangs(stage, real_kubelet):
    with gateway(stage.prometheus.url) as proxy:
        proxy.answer = lambda body: time.sleep(120)
        stage.operate(m.sizer(), flags=[f"--prometheus-url={proxy.url}", "--prometheus-timeout=2m"], webhook=True)
        stage.apply(
            m.deployment(
                "web", m.container("app", "50m", "32Mi/64Mi", command=["sh", "-c", "sleep 3; exec load 0 150"])
            )
        )
        size = wait_until("it to stay up", lambda: stage.stays_up() and stage.sizes()[0], 90)
        assert parse_quantity(size[1].split("/")[1]) <= parse_quantity("256Mi")
        stage.kubectl("scale", "deployment/web", "--replicas=2")
        stage.running(count=2)
        assert stage.stays_up()
        assert (stage.sizes(), min(stage.restarts())) == ([size] * 2, 0)
        stage.operators.stop()


def test_a_container_killed_at_once_is_cured_by_a_new_pod(stage, real_kubelet):
    stage.operate(m.sizer(mode="InPlaceOrRecreate", evictSoleReplica=True), webhook=True)
    stage.apply(m.deployment("web", m.container("app", "50m", "32Mi/64Mi", load=(0, 150))))
    wait_until("it to stay up", lambda: stage.stays_up(), 90)


def test_a_throttled_container_is_raised(stage, real_kubelet, own_prometheus):
    own_prometheus(scrape_kubelet=True)
    stage.apply(m.deployment("web", m.container("app", "100m/100m", "64Mi/64Mi", load=(300, 10))))
    stage.operate(m.sizer(), flags=["--step=5s"])
    wait_until("more CPU", lambda: stage.cpu() and parse_quantity(stage.cpu()[0].split("/")[0] or 0) >= 130, 150)
    assert "cpu Throttled" in stage.status().caps()
    assert (stage.classes(), stage.restarts()) == (["Guaranteed"], [0])


@lowers_a_memory_limit
def test_a_shrink_that_causes_a_kill_is_undone_for_good_and_no_other_replica_sees_it(stage, real_kubelet):
    # The container needs 150Mi at the worst moment, just after a shrink. Its history does not show that.
    burst = (
        "while sleep 3; do [ $(cat /sys/fs/cgroup/memory/memory.limit_in_bytes) -lt 99000000 ] && exec load 0 150; done"
    )
    stage.start(
        m.deployment("web", m.container("app", "300m", "256Mi/512Mi", command=["sh", "-c", burst]), replicas=3),
        260,
        30,
        times=minutes(8),
    )
    before = stage.box.api.get(f"{stage.core}/pods")["metadata"]["resourceVersion"]
    process = stage.operate(m.sizer(**m.FIT), flags=["--interval=4s"])

    stage.await_sized(where=lambda status: "memory ShrinkUndone" in " ".join(status.caps()), timeout=90)
    process.stop(signal.SIGKILL)
    stage.operate()
    stage.running(count=3)
    wait_until("it to stay up", lambda: stage.stays_up())

    assert stage.sizes() == [("300m", "256Mi/512Mi")] * 3
    # There is one event on the pod, and one on the sizer.
    assert sum("limits.memory 512Mi ->" in event["message"] for event in stage.events("Resized")) == 2
    assert len({pod["metadata"]["name"] for pod in stage.pod_changes(before) if pod["metadata"]["generation"] > 1}) == 1


@lowers_a_memory_limit
def test_a_limit_under_live_usage_is_withdrawn_and_growth_goes_on(stage, real_kubelet):
    (pod,) = stage.start(
        m.deployment("web", m.container("app", "230m", "256Mi/512Mi", load=(0, 150))), 200, 30, times=minutes(8)
    )
    stage.operate(m.sizer(**m.FIT))
    stage.await_status(
        Sized="False ResizeError", where=lambda status: "withdrawn" in status.message("Sized"), timeout=120
    )
    stage.apply(m.sizer(cpu={"minAllowed": "400m"}, memory=m.FIT["memory"]))
    wait_until("more CPU", lambda: stage.sizes() == [("400m", "256Mi/512Mi")])
    assert (stage.restarts(), stage.pods()[0]["metadata"]["uid"]) == ([0], pod["metadata"]["uid"])


def test_a_refusal_for_node_capacity_as_from_kubernetes_1_36_is_infeasible(stage):
    causes = [{"reason": "NodeCapacity"}]
    with meddling(stage, lambda pod: [], refusal={"code": 403, "message": "too large", "details": {"causes": causes}}):
        stage.start(m.deployment("web", m.container("app", "10m", "115Mi"), **ON_LARGE_NODE), 200, 100)
        stage.operate(m.sizer())
        stage.await_status(Sized="False ResizeInfeasible")


def test_a_real_autoscaler_holds_cpu_and_an_active_vpa_holds_all(stage, vpa_crd):
    stage.start(m.deployment("web", m.container("app", "500m", "500Mi"), replicas=3, **ON_LARGE_NODE), 200, 100)
    stage.operators.stop()
    stage.operate(m.hpa("web"), vpa())
    time.sleep(1.1)  # The list of VPAs is cached for one interval.
    stage.apply(m.sizer())
    stage.await_status(Sized="False ManagedByVPA")
    stage.kubectl("delete", vpa_crd)
    assert stage.await_sized().caps() == {"cpu HorizontalPodAutoscaler web"}
    assert stage.sizes() == [("500m", "115Mi")] * 3
