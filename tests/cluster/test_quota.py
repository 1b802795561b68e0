"""Tests ResourceQuotas and LimitRanges, with the real controllers doing the accounting."""

import numpy as np
import pytest

from sandbox import wait_until
from tests.support import manifests as m
from tests.support.meddler import meddling
from tests.support.stage import ON_LARGE_NODE, minutes

NO_PADDING = {"cpu": {"paddingPercent": 0}, "memory": {"paddingPercent": 0}}


def app(name, cpu="100m", memory="100Mi", **fields):
    return m.deployment(name, m.container("app", cpu, memory), **fields)


@pytest.fixture(autouse=True)
def no_resize_is_refused(stage):
    yield
    assert not stage.events("ResizeRefused")


@pytest.fixture
def default_class(stage):
    path = "/apis/scheduling.k8s.io/v1/priorityclasses/high"
    stage.box.api.patch(path, {"globalDefault": True})
    yield
    stage.box.api.patch(path, {"globalDefault": False})


def test_a_full_quota_for_the_default_class_holds_it_and_no_other(stage, default_class):
    stage.apply(*(m.quota(c, {"cpu": hard}, classes=("In", c)) for c, hard in (("high", "100m"), ("low", "1"))))
    stage.start(app("high"), 400, 100)
    stage.start(app("low", priorityClassName="low"), 400, 100)
    stage.operate(m.sizer(**NO_PADDING))
    status = stage.await_sized(QuotaLimited="True QuotaExhausted")
    assert (stage.cpu("high"), stage.cpu("low"), status.caps("high")) == (
        ["100m"],
        ["400m"],
        {"cpu ResourceQuota high"},
    )
    assert "Raise cpu in ResourceQuota high by 300m" in status.message("QuotaLimited")

    stage.apply(m.quota("high", {"cpu": "400m"}, classes=("In", "high")))
    stage.await_sized(QuotaLimited="False WithinQuota")
    assert stage.cpu("high") == ["400m"]


def test_two_sizers_split_the_room_evenly(stage):
    stage.operators.stop()
    stage.apply(m.quota("cpu", {"requests.cpu": "1200m"}), *(m.sizer(name, app=name, **NO_PADDING) for name in "ab"))
    for name in "ab":
        stage.start(app(name), 700, 100)
    stage.operate()
    for name in "ab":
        stage.await_sized(name)
    assert (stage.cpu("a"), stage.cpu("b"), stage.quota("cpu")["status"]["used"]) == (
        ["600m"],
        ["600m"],
        {"requests.cpu": "1200m"},
    )


def test_a_shrink_pays_for_growth_which_leaves_room_for_one_pod_to_come_back(stage):
    stage.apply(m.quota("cpu", {"requests.cpu": "1900m"}))
    stage.start(app("a", "900m", replicas=2, **ON_LARGE_NODE), 100, 100)
    stage.start(app("b", **ON_LARGE_NODE), 2000, 100)
    stage.operate(m.sizer(**NO_PADDING))
    stage.await_sized(QuotaLimited="True QuotaExhausted")
    assert (stage.cpu("a"), stage.cpu("b")) == (["100m"] * 2, ["900m"])

    stage.operators.stop()
    stage.kubectl("delete", "pod", stage.pods("a")[0]["metadata"]["name"])
    wait_until("it to come back", lambda: sorted(stage.cpu("a")) == ["100m", "900m"])


def test_a_limit_that_does_not_fit_is_granted_in_part_and_the_shortfall_is_named(stage):
    stage.apply(m.quota("memory", {"limits.memory": "150Mi"}))
    times = minutes(2)
    stage.start(app("web", memory="50Mi/60Mi"), 100, np.where(np.arange(len(times)) == 500, 200, 100), times=times)
    stage.operate(m.sizer(**NO_PADDING))
    assert "limits.memory in ResourceQuota memory by 50Mi" in stage.await_sized().message("QuotaLimited")
    assert stage.sizes() == [("100m", "100Mi/150Mi")]


@pytest.mark.parametrize("webhook", [False, True])
def test_a_rollout_and_a_scale_up_still_complete_after_growth(stage, webhook):
    stage.apply(m.quota("cpu", {"requests.cpu": "1"}))
    stage.start(app("web", replicas=4, surge="25%", **ON_LARGE_NODE), 500, 100)
    stage.operate(m.sizer(**NO_PADDING), webhook=webhook)
    stage.await_sized()
    assert stage.cpu() == ["225m"] * 4
    stage.kubectl("rollout", "restart", "deployment/web")
    stage.kubectl("rollout", "status", "deployment/web", "--timeout=120s")
    stage.kubectl("scale", "deployment/web", "--replicas=10")
    stage.running(count=10)
    # Some pods may be above 100m, because in a burst the API server can admit more than the quota allows
    # (kubernetes#123434).
    assert min(int(cpu.removesuffix("m")) for cpu in stage.cpu()) == 100


def test_room_that_is_taken_during_a_resize_leads_to_a_new_plan_with_no_back_off(stage):
    stage.apply(m.quota("cpu", {"requests.cpu": "1"}))
    stage.start(app("web", surge=0, **ON_LARGE_NODE), 500, 100)
    latecomers = [m.pod("late", m.container("app", "700m"), **ON_LARGE_NODE)]

    def take_the_room(pod):
        if pod["spec"].get("nodeName") and latecomers:
            stage.create_pod(latecomers.pop())
        return []

    with meddling(stage, take_the_room, resizes=True):
        stage.operate(m.sizer(app="web", **NO_PADDING))
        stage.await_sized()
    assert (latecomers, stage.cpu()) == ([], ["300m"])


def test_a_higher_class_takes_a_lower_ones_padding_unless_it_never_preempts(stage):
    stage.apply(m.quota("shared", {"cpu": "750m"}))
    stage.start(app("low", priorityClassName="low"), 500, 100)
    stage.operate(m.sizer())
    stage.await_sized()
    stage.start(app("patient", priorityClassName="patient"), 500, 100)
    stage.await_sized(where=lambda status: len(status.body["workloads"]) == 2)
    assert (stage.cpu("low"), stage.cpu("patient")) == (["575m"], ["175m"])
    stage.kubectl("delete", "deployment/patient")
    stage.start(app("high", priorityClassName="high"), 500, 100)
    wait_until("the padding to move", lambda: (stage.cpu("low"), stage.cpu("high")) == (["500m"], ["250m"]))
    (quota,) = stage.await_sized().body["quotas"]
    assert [quota[key] for key in ("priorityClasses", "used", "wanted", "missing")] == [
        ["high", "low"],
        "750m",
        "1150m",
        "400m",
    ]


@pytest.mark.parametrize("type", ["Container", "Pod"])
def test_a_ratio_raises_the_request_under_a_kept_limit(stage, type):
    stage.apply(m.limit_range("ratio", type, maxLimitRequestRatio={"cpu": "4"}))
    stage.start(app("web", "1/1"), 43, 100)
    stage.operate(m.sizer(cpu={"limitPolicy": "Keep"}))
    assert (stage.await_sized().caps(), stage.cpu()) == ({"cpu LimitRange ratio"}, ["250m/1"])


def test_a_pod_clamped_to_its_limits_stays_burstable(stage):
    stage.start(app("web", "50m/100m", "40Mi/50Mi"), 500, 500)
    stage.operate(m.sizer(cpu={"maxAllowed": "200m"}, memory={"maxAllowed": "100Mi"}))
    stage.await_sized()
    assert (stage.sizes(), stage.pods()[0]["status"]["qosClass"]) == ([("199m/200m", "100Mi/100Mi")], "Burstable")


def test_a_need_over_every_eligible_node_is_capped(stage):
    (pod,) = stage.start(app("web"), 1_000_000, 100)
    node = stage.box.api.get(f"/api/v1/nodes/{pod['spec']['nodeName']}")
    stage.operate(m.sizer(mode="Recommend"))
    status = stage.await_status(RecommendationAvailable="True EnoughHistory")
    assert status.container()["need"]["requests"]["cpu"] == "1150"
    assert (status.target()[0], status.caps()) == (
        node["status"]["allocatable"]["cpu"],
        {f"cpu Node {pod['spec']['nodeName']}"},
    )
