"""Tests the operator's basic behaviour from end to end, as a user sees it."""

import signal
import time

import pytest

from sandbox import FROZEN, wait_until
from tests.support import manifests as m
from tests.support.stage import ON_LARGE_NODE, minutes
from tests.support.versions import LOWERS_MEMORY_LIMITS

LARGE = m.container("app", "500m", "256Mi/512Mi")
SIZED = ("230m", "115Mi/512Mi")
# A limit is lowered only after a week of history, or after the whole window if that is shorter.
FIT_NOW = {"limitPolicy": "Fit", "window": "75s"}


def test_real_usage_grows_one_pod_and_shrinks_another_with_no_restart(stage, real_kubelet, own_prometheus):
    own_prometheus(scrape_kubelet=True)
    busy = m.deployment("busy", m.container("app", "20m", "32Mi/256Mi", load=(200, 80)))
    idle = m.deployment("idle", m.container("app", "800m/800m", "512Mi/512Mi", load=(20, 40)))
    stage.apply(busy, idle)
    before = [stage.running(app)[0] for app in ("busy", "idle")]
    stage.operate(
        m.sizer(
            minHistory="75s", cpu=FIT_NOW, memory=FIT_NOW | {"shrink": LOWERS_MEMORY_LIMITS, "headroomPercent": 15}
        ),
        flags=["--step=5s"],
    )

    stage.await_sized(timeout=180)

    (busy_cpu, busy_memory), (idle_cpu, idle_memory) = stage.sizes("busy")[0], stage.sizes("idle")[0]
    assert 180 <= int(busy_cpu.removesuffix("m")) <= 280
    assert 92 <= int(busy_memory.split("Mi")[0]) <= 100
    assert idle_cpu == "100m/100m"
    assert int(idle_memory.split("Mi")[0]) in (range(46, 56) if LOWERS_MEMORY_LIMITS else [512])
    for old, qos in zip(before, ("Burstable", "Guaranteed"), strict=True):
        (new,) = stage.pods(old["metadata"]["labels"]["app"])
        (was,), (now,) = old["status"]["containerStatuses"], new["status"]["containerStatuses"]
        assert (now["containerID"], now["restartCount"], new["status"]["qosClass"]) == (was["containerID"], 0, qos)


def test_recommend_then_suspend_then_resize(stage):
    web = m.deployment("web", LARGE, inits=[m.init("setup", "50m"), m.sidecar("proxy", "100m", "100Mi")], replicas=2)
    for pod in stage.start(web, 200, 100):
        stage.write_usage(pod["metadata"]["name"], 20, 40, "proxy")
    stage.operate(m.sizer(mode="Recommend"))
    assert stage.await_status(Sized="False RecommendOnly").target() == SIZED
    stage.apply(m.sizer(suspend=True))
    stage.await_status(Sized="False Suspended", Ready="True Suspended")
    assert stage.cpu() == ["500m"] * 2

    stage.apply(m.sizer())
    stage.kubectl("wait", "--for=condition=Sized", "vsz/sizer", "--timeout=60s")

    assert (stage.sizes(), stage.sizes(container="proxy")) == ([SIZED] * 2, [("23m", "46Mi")] * 2)
    assert sorted(event["involvedObject"]["kind"] for event in stage.events("Resized")) == [
        "Pod",
        "Pod",
        "VerticalSizer",
        "VerticalSizer",
    ]
    assert "app: requests.cpu 500m -> 230m" in stage.kubectl("describe", "vsz").stdout
    assert stage.kubectl("get", "vsz", "--no-headers").stdout.split()[:6] == [
        "sizer",
        "InPlace",
        "True",
        "True",
        "AtTarget",
        "False",
    ]
    stage.assert_quiet()


def test_a_memory_limit_is_lowered_in_place_only_where_the_server_allows_it(stage):
    stage.start(m.deployment("web", m.container("app", "500m", "256Mi/512Mi")), 200, 100, times=minutes(8))
    stage.operate(m.sizer(**m.FIT))
    sized, memory = (
        ("True AtTarget", "115Mi/200Mi") if LOWERS_MEMORY_LIMITS else ("False NewPodRequired", "115Mi/512Mi")
    )
    stage.await_status(Sized=sized, where=lambda _: stage.sizes() == [("230m", memory)])
    assert not stage.events("ResizeRefused")


def test_a_restart_touches_nothing_and_deletion_needs_no_operator(stage):
    stage.start(m.deployment("web", LARGE), 200, 100)
    process = stage.operate(m.sizer())
    stage.await_sized()
    before = stage.versions()
    assert process.stop(signal.SIGKILL) == -signal.SIGKILL
    process = stage.operate()
    time.sleep(3)
    assert stage.versions() == before

    assert process.stop() == 0
    assert stage.operators.log().rstrip().endswith("stopped")
    stage.kubectl("delete", "vsz/sizer", "--timeout=10s")
    assert stage.sizes() == [SIZED]


def test_a_new_replica_is_sized_without_waiting_for_the_interval(stage):
    stage.start(m.deployment("web", m.container("app", "50m", "40Mi/50Mi")), 200, 100)
    stage.operate(m.sizer(), flags=["--interval=1h"])
    stage.await_sized()
    stage.kubectl("scale", "deployment/web", "--replicas=2")
    wait_until("both replicas to be sized", lambda: stage.sizes() == [("230m", "115Mi/115Mi")] * 2)


def test_sized_waits_for_the_kubelet(stage):
    (pod,) = stage.start(m.deployment("web", LARGE, **ON_LARGE_NODE), 200, 100)
    stage.kubectl("annotate", "pod", pod["metadata"]["name"], f"{FROZEN}=true")
    stage.operate(m.sizer())
    stage.await_status(Sized="False Resizing")
    # The canary is recorded in status before its resize is sent.
    wait_until("the resize", lambda: stage.pods()[0]["metadata"]["generation"] > pod["metadata"]["generation"])
    stage.assert_quiet()
    stage.kubectl("annotate", "pod", pod["metadata"]["name"], f"{FROZEN}-")
    stage.await_sized()


def test_another_target_class_is_explained_and_the_class_is_kept(stage):
    stage.start(m.deployment("web", LARGE), 200, 100)
    stage.operate(m.sizer(qosClass="Guaranteed"))
    status = stage.await_status(Sized="False NewPodRequired", QoSSatisfied="False NewPodRequired")
    assert "limits.cpu none -> 230m" in status.message("QoSSatisfied")
    assert (stage.sizes(), stage.pods()[0]["status"]["qosClass"]) == ([SIZED], "Burstable")


def test_a_broken_sizer_and_an_overlap_do_not_stop_the_others(stage):
    for name in ("web", "other"):
        stage.start(m.deployment(name, LARGE), 200, 100)
    broken = m.sizer(
        "a-broken", app="other", cpu={"minAllowed": 2}, containers=[{"name": "app", "cpu": {"maxAllowed": "1.5"}}]
    )
    stage.operate(broken, m.sizer())
    assert "minAllowed 2 is above maxAllowed 1.5" in stage.await_status("a-broken", Ready="False InvalidSpec").message(
        "Ready"
    )
    stage.await_sized(Ready="False SelectorOverlap")
    assert (stage.cpu("web"), stage.cpu("other")) == (["230m"], ["500m"])


@pytest.fixture
def resizes_refused(stage):
    """Refuse all resizes with a real admission policy, which the operator cannot foresee."""
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "no-resizes"}}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods/resize"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false", "message": "frozen by policy"}],
    }
    stage.apply(
        head | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        head
        | {
            "kind": "ValidatingAdmissionPolicyBinding",
            "spec": {"policyName": "no-resizes", "validationActions": ["Deny"]},
        },
    )

    def lift():
        stage.kubectl(
            "delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", "no-resizes", "--ignore-not-found"
        )

    yield lift
    lift()


def test_a_refused_resize_becomes_a_condition_with_back_off(stage, resizes_refused):
    (pod,) = stage.start(m.deployment("web", LARGE), 200, 100)
    probe = ("patch", "pod", pod["metadata"]["name"], "--subresource=resize", "--dry-run=server", "-p", "{}")
    wait_until("the policy to be in force", lambda: stage.kubectl(*probe, check=False).returncode)
    stage.operate(m.sizer())
    assert "frozen by policy" in stage.await_status(Sized="False ResizeRefused").message("Sized")
    stage.assert_quiet(seconds=8)
    assert 1 <= len(stage.events("ResizeRefused")) <= 3
    resizes_refused()
    stage.await_sized()
