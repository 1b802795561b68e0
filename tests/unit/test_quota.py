"""Tests how the planner shares quota among workloads."""

import pytest

from tests.support import manifests as m
from tests.support.world import World
from verticalsizer.kube.pod import ResizeState

NO_PADDING = {"cpu": {"paddingPercent": 0}, "memory": {"paddingPercent": 0}}


def app(name, cpu="100m", memory="100Mi", **fields):
    return m.deployment(name, m.container("app", cpu, memory), **fields)


def world_of(needs, *objects):
    world = World(m.sizer(**NO_PADDING), *objects)
    for name, millicores in needs.items():
        world.uses(name, millicores, 100)
    return world


def cpu_quota(hard, *scopes, name="cpu", **selector):
    return m.quota(name, {"requests.cpu": hard}, *scopes, **selector)


SCOPES = {
    "In": (cpu_quota("0", classes=("In", "high")), {"high"}),
    "NotIn takes in pods with no class": (cpu_quota("0", classes=("NotIn", "high")), {"low", "none"}),
    "Exists": (cpu_quota("0", classes=("Exists",)), {"high", "low"}),
    "DoesNotExist": (cpu_quota("0", classes=("DoesNotExist",)), {"none"}),
    "Terminating": (cpu_quota("0", "Terminating"), {"low"}),
    "NotTerminating": (cpu_quota("0", "NotTerminating"), {"high", "none"}),
    "scopes and a selector must both match": (cpu_quota("0", "NotTerminating", classes=("Exists",)), {"high"}),
    "unscoped": (cpu_quota("0"), {"high", "low", "none"}),
}


@pytest.mark.parametrize(("full", "held"), SCOPES.values(), ids=SCOPES)
def test_a_full_quota_holds_only_the_pods_in_its_scope(full, held):
    apps = [
        app("high", priorityClassName="high"),
        app("low", priorityClassName="low", activeDeadlineSeconds=9),
        app("none"),
    ]
    names = ("high", "low", "none")
    world = world_of(dict.fromkeys(names, 500), full, *apps).settle()
    assert {name: world.cpu(f"{name}-0")[0] for name in names} == {n: "100m" if n in held else "500m" for n in names}


def test_replicas_share_what_fits_and_the_rest_is_reported():
    world = world_of({"web": 500}, app("web", replicas=4), cpu_quota("1")).settle()
    assert world.cpu("web-0", "web-1", "web-2", "web-3") == ["250m"] * 4
    status = world.status()
    assert (status["QuotaLimited"], status["Sized"]) == ("True QuotaExhausted", "True AtTarget")
    assert status.caps() == {"cpu ResourceQuota cpu"}
    assert status.message("QuotaLimited") == (
        "Deployment web gets 250m of 500m requests.cpu per pod. "
        "Raise requests.cpu in ResourceQuota cpu by 1 to cover all it holds back."
    )
    assert world.put(cpu_quota("2")).settle().cpu("web-3") == ["500m"]
    assert world.status()["QuotaLimited"] == "False WithinQuota"


def test_two_sizers_share_one_ledger():
    sizers = [m.sizer(name, app=name, **NO_PADDING) for name in "ab"]
    world = World(*sizers, app("a"), app("b"), cpu_quota("1200m")).uses("a", 700, 100).uses("b", 700, 100)
    assert world.settle().cpu("a-0", "b-0") == ["600m", "600m"]


def test_advice_takes_no_room_from_a_resize():
    sizers = [m.sizer("a", app="a", mode="Recommend", **NO_PADDING), m.sizer("b", app="b", **NO_PADDING)]
    world = World(*sizers, app("a"), app("b"), cpu_quota("1")).uses("a", 700, 100).uses("b", 700, 100).settle()
    assert (world.cpu("a-0", "b-0"), world.status("a").target("a")[0]) == (["100m", "700m"], "300m")


def test_a_scoped_and_an_unscoped_quota_both_hold():
    apps = [app("high", priorityClassName="high"), app("low", priorityClassName="low")]
    quotas = [cpu_quota("300m", name="high", classes=("In", "high")), cpu_quota("1")]
    assert world_of({"high": 900, "low": 900}, *apps, *quotas).settle().cpu("high-0", "low-0") == ["300m", "700m"]


def test_room_that_one_workload_cannot_use_goes_to_another():
    apps = [app("a", activeDeadlineSeconds=9), app("b")]
    quotas = [cpu_quota("200m", "Terminating", name="jobs"), cpu_quota("1")]
    assert world_of({"a": 900, "b": 900}, *apps, *quotas).settle().cpu("a-0", "b-0") == ["200m", "800m"]


def test_an_overdrawn_quota_forces_no_shrink_and_allows_one():
    world = world_of({"a": 900, "b": 400}, app("a", "500m"), app("b", "500m"), cpu_quota("100m")).settle()
    assert world.cpu("a-0", "b-0") == ["500m", "400m"]


def test_growth_waits_until_the_kubelet_reports_the_shrink():
    world = world_of({"a": 100, "b": 900}, app("a"), app("b"), cpu_quota("1")).run_at("a-0", m.container("app", "900m"))
    for _ in range(2):
        world.reconcile_once(kubelet=False)
        assert (world.cpu("a-0", "b-0"), world.status()["Sized"]) == (["100m", "100m"], "False WaitingForQuota")
    assert world.change("a-0", reported=world.pods["a-0"].sizes).settle().cpu("b-0") == ["900m"]


def test_a_stuck_shrink_is_not_counted_on():
    world = world_of({"a": 100, "b": 900}, app("a", "500m"), app("b"), cpu_quota("1"))
    world.reconcile_once(kubelet=False)
    assert world.change("a-0", resize=ResizeState("Error", "no")).settle().cpu("b-0") == ["500m"]


def test_in_one_pod_the_shrink_goes_first():
    web = m.deployment("web", m.container("app", "900m", "100Mi"), m.container("helper", "100m", "100Mi"))
    world = world_of({"web": 100}, web, cpu_quota("1")).uses("web", 900, 100, "helper")
    for expected in (["100m", "100m"], ["100m", "900m"]):
        world.reconcile_once()
        assert [world.size(container=name)[0] for name in ("app", "helper")] == expected


@pytest.mark.parametrize(("used", "after"), {"0": "500m", "900m": "100m"}.items())
def test_headroom_is_not_spent_twice_whichever_way_used_lags(used, after):
    lagging = cpu_quota("1") | {"status": {"used": {"requests.cpu": used}}}
    world = world_of({"a": 500, "b": 900}, app("a", "500m"), app("b"), lagging)
    assert world.settle().cpu("b-0") == [after]


def test_the_request_grows_in_full_where_only_the_limit_does_not_fit():
    world = world_of({}, app("web", memory="50Mi/60Mi"), m.quota("q", {"limits.memory": "150Mi"}))
    world.uses("web", 100, 100, peak=(100, 200)).settle()
    assert world.size() == ("100m", "100Mi/150Mi")
    assert "Raise limits.memory in ResourceQuota q by 50Mi" in world.status().message("QuotaLimited")


def test_guaranteed_grows_as_far_as_the_tighter_side():
    quota = m.quota("q", {"requests.cpu": "400m", "limits.cpu": "2"})
    assert world_of({"web": 900}, app("web", "100m/100m", "100Mi/100Mi"), quota).settle().size()[0] == "400m/400m"


@pytest.mark.parametrize(
    ("hard", "size", "sized"),
    [("1Gi", ("500m", "100Mi/200Mi"), "True AtTarget"), ("50Mi", ("100m", "100Mi"), "False QuotaConflict")],
)
def test_a_limit_that_a_quota_demands_is_added_only_if_it_covers_the_peak(hard, size, sized):
    world = world_of({"web": 500}, app("web"), m.quota("q", {"limits.memory": hard})).settle()
    assert (world.size(), world.status()["Sized"]) == (size, sized)


def test_a_quota_that_an_init_container_does_not_meet_is_named():
    world = world_of({"web": 500}, app("web", inits=[m.init()]), cpu_quota("1")).settle()
    assert world.status()["Sized"] == "False QuotaConflict"
    assert "ResourceQuota cpu requires requests.cpu, and container setup has none" in world.status().message("Sized")


SHAPES = {
    "a sidecar is summed": ({"inits": [m.sidecar("proxy", "300m")]}, "700m"),
    "an init container counts as a maximum": ({"inits": [m.init("setup", "1")]}, "1"),
    "overhead is added": ({"overhead": {"cpu": "250m"}}, "750m"),
}


@pytest.mark.parametrize(("fields", "granted"), SHAPES.values(), ids=SHAPES)
def test_the_pod_is_charged_as_a_whole(fields, granted):
    assert world_of({"web": 2000}, app("web", **fields), cpu_quota("1")).settle().cpu("web-0") == [granted]


SURGES = {
    "its own surge": ([app("web", replicas=4, surge="25%")], "225m"),
    "the surge of a workload that nobody sizes": ([app("web", replicas=4), app("other", "200m", surge=1)], "150m"),
    "no surge that would not fit anyway": ([app("web", replicas=4), app("other", "400m", surge=1)], "150m"),
}


@pytest.mark.parametrize(("apps", "granted"), SURGES.values(), ids=SURGES)
def test_growth_leaves_room_for_a_rollout(apps, granted):
    assert world_of({"web": 900}, *apps, cpu_quota("1")).settle().cpu("web-0") == [granted]


def test_a_grant_under_ten_percent_is_skipped_and_still_reported():
    world = world_of({"web": 2000}, app("web", "950m"), cpu_quota("1")).settle()
    assert (world.cpu("web-0"), world.status()["QuotaLimited"]) == (["950m"], "True QuotaExhausted")


def test_a_grant_within_ten_percent_of_the_need_stays_reported():
    world = world_of({"web": 1050}, app("web"), cpu_quota("1")).settle()
    assert (world.cpu("web-0"), world.status()["QuotaLimited"]) == (["1"], "True QuotaExhausted")


def test_unequal_replicas_end_at_one_size():
    world = world_of({"web": 900}, app("web", replicas=2), cpu_quota("600m")).run_at(
        "web-0", m.container("app", "500m")
    )
    assert world.settle().cpu("web-0", "web-1") == ["300m", "300m"]


def test_making_replicas_equal_lowers_no_memory_limit_into_the_peaks():
    world = world_of({"web": 100}, app("web", memory="40Mi/40Mi", replicas=2), m.quota("q", {"limits.memory": "140Mi"}))
    assert world.run_at("web-0", m.container("app", memory="100Mi/100Mi")).settle().size()[1].endswith("/100Mi")


COMEBACKS = {
    "a shrink frees no room that its own replacement needs": ([app("a", "900m")], "1", "100m"),
    "room is kept for one pod, not for each": ([app("a", "500m", replicas=3)], "1600m", "900m"),
    "for the largest": ([app("a", "500m"), app("c", "300m")], "1100m", "500m"),
    "and for none that is not replaced": ([m.pod("a", m.container("app", "900m", "100Mi"))], "1", "900m"),
}


@pytest.mark.parametrize(("shrunk", "hard", "granted"), COMEBACKS.values(), ids=COMEBACKS)
def test_growth_leaves_room_for_a_shrunk_pod_to_come_back(shrunk, hard, granted):
    world = world_of({"a": 100, "b": 2000, "c": 100}, *shrunk, app("b"), cpu_quota(hard))
    assert world.settle().cpu("b-0") == [granted]


def test_a_shrunk_pod_grows_back_into_the_room_that_is_kept_for_it():
    world = world_of({"a": 100, "b": 2000}, app("a", "900m"), app("b"), cpu_quota("1")).settle()
    assert world.uses("a", 800, 100).settle().cpu("a-0", "b-0") == ["800m", "100m"]


def test_room_is_kept_for_a_shrunk_pod_that_is_no_longer_resized():
    sizers = [m.sizer(app="a", **NO_PADDING), m.sizer("b", app="b", **NO_PADDING)]
    world = World(*sizers, app("a", "900m"), app("b"), cpu_quota("1200m")).uses("a", 100, 100).settle()
    assert world.edit_sizer(suspend=True).uses("b", 2000, 100).settle().cpu("a-0", "b-0") == ["100m", "300m"]


def test_where_a_shrink_alone_would_break_a_ratio_the_replicas_stay_equal_and_it_follows_the_growth():
    containers = m.container("app", "50m", "400Mi/400Mi"), m.container("helper", "50m", "100Mi/400Mi")
    rule = m.limit_range("a", "Pod", maxLimitRequestRatio={"memory": "2"})
    world = world_of({}, m.deployment("web", *containers, replicas=2), rule, m.quota("q", {"memory": "1000Mi"}))
    world.uses("web", 100, 100).uses("web", 100, 400, "helper").settle()
    assert {world.size(pod) for pod in world.pods} == {("100m", "400Mi/400Mi")}
    assert world.put(m.quota("q", {"memory": "2Gi"})).settle().size("web-1") == ("100m", "100Mi/400Mi")


def test_a_new_pod_is_created_no_larger_than_leaves_room_for_a_comeback():
    world = world_of({"a": 100, "b": 1000}, app("a", "1"), app("b"), cpu_quota("2500m")).settle()
    assert world.scale("b", 2).create("b-1").cpu("a-0", "b-0", "b-1") == ["100m", "1", "500m"]


def test_growth_does_not_take_the_rest_of_that_room_while_another_pod_holds_a_part():
    world = world_of({"a": 100, "b": 3000}, app("a", "1"), app("b"), cpu_quota("2500m")).settle()
    assert world.put(app("c", "500m")).create("c-0").settle().cpu("a-0", "b-0") == ["100m", "1500m"]


@pytest.mark.parametrize(
    ("hard", "after"),
    [({"cpu": "3"}, ("300m", "1Gi/3Gi")), ({"limits.memory": "9Gi"}, ("2", "1Gi/3Gi"))],
    ids=["a request is given back", "a memory limit is not"],
)
def test_without_usage_a_replica_that_is_larger_than_its_siblings_gives_way_to_a_missing_one(hard, after):
    apps = [m.deployment(name, m.container("app", "300m", "1Gi/2Gi"), replicas=2) for name in ("a", "b")]
    world = World(*apps, m.sizer(), m.quota("q", hard))
    world.outage = True
    world.settle().run_at("a-1", m.container("app", "2", "1Gi/3Gi"))
    assert not world.reconcile_once().resizes
    assert world.scale("b", 3).settle().size("a-1") == after


def test_an_exceeded_quota_does_not_level_replicas_down_to_the_smallest():
    world = World(
        m.deployment("web", m.container("app", "1", "115Mi"), replicas=2), m.sizer(), m.quota("q", {"cpu": "100m"})
    )
    world.run_at("web-0", m.container("app", "200m")).uses("web", 870, 100).settle()
    assert world.cpu(*world.pods) == ["200m", "1"]
