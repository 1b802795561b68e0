"""Tests which workloads get scarce quota first, and which give it back."""

import pytest

from tests.support import manifests as m
from tests.support.world import World


def app(name, cpu="100m", memory="115Mi", **fields):
    return m.deployment(name, m.container("app", cpu, memory), **fields)


def world_of(hard, needs, *objects, webhook=False):
    """Return a world with this CPU quota, and this usage for each workload. Targets add 15% of padding to it."""
    world = World(m.sizer(), m.quota("q", {"requests.cpu": hard}), *objects, webhook=webhook)
    for name, millicores in needs.items():
        world.uses(name, millicores, 100)
    return world


def classed(name, cpu="100m"):
    return app(name, cpu, priorityClassName=name)


def test_a_higher_class_grows_first():
    world = world_of("1", {"high": 600, "low": 600}, classed("high"), classed("low")).settle()
    assert world.cpu("high-0", "low-0") == ["690m", "310m"]


def test_within_one_priority_room_goes_in_proportion_to_the_need():
    assert world_of("775m", {"a": 1000, "b": 200}, app("a"), app("b")).settle().cpu("a-0", "b-0") == ["612m", "163m"]


PADDING = {
    "a higher class takes padding, never need": ("high", 900, "1250m", ["250m", "1"]),
    "and no more than it lacks": ("high", 150, "1250m", ["173m", "1077m"]),
    "nor for growth under the dead band": ("high", 9000, "3150m", ["2", "1150m"]),
    "preemptionPolicy Never takes nothing": ("patient", 900, "1250m", ["100m", "1150m"]),
}


@pytest.mark.parametrize(("name", "need", "hard", "after"), PADDING.values(), ids=PADDING)
def test_padding(name, need, hard, after):
    higher = classed(name, "2" if hard == "3150m" else "100m")
    world = world_of(hard, {name: need, "low": 1000}, higher, classed("low"))
    world.run_at("low-0", m.container("app", "1150m")).settle()
    assert world.cpu(f"{name}-0", "low-0") == after
    assert world.status()["QuotaLimited"] == "True QuotaExhausted"


def test_padding_is_not_taken_under_a_quota_that_they_do_not_share():
    own = m.quota("high", {"cpu": "100m"}, classes=("In", "high"))
    world = world_of("9", {"high": 900, "low": 1000}, own, classed("high"), classed("low", "1150m"))
    assert not world.reconcile_once().resizes


def test_padding_is_not_taken_from_an_equal_or_where_history_is_in_doubt():
    assert not world_of("1250m", {"a": 900, "b": 1000}, app("a"), app("b", "1150m")).reconcile_once().resizes
    world = world_of("1250m", {"high": 900, "low": 1000}, classed("high"), classed("low", "1150m"))
    world.usage_fields["low"] = {"last_seen": {}}
    assert not world.change("low-0", created=world.now - 3600).reconcile_once().resizes


def test_status_shows_each_quota():
    quotas = [
        m.quota("high", {"cpu": "2"}, classes=("In", "high", "top")),
        m.quota("other", {"cpu": "1"}, "Terminating"),
    ]
    world = world_of("1", {"high": 600, "web": 600}, *quotas, classed("high"), app("web")).settle()
    keys = ("name", "resource", "priorityClasses", "hard", "used", "wanted", "missing")
    assert [tuple(map(quota.get, keys)) for quota in world.status().body["quotas"]] == [
        ("q", "requests.cpu", ["(none)", "high"], "1", "1", "1380m", "380m"),
        ("high", "cpu", ["high", "top"], "2", "690m", "690m", "0"),
    ]


@pytest.mark.parametrize("outage", [False, True])
@pytest.mark.parametrize(("replicas", "after"), [(4, "400m"), (8, "200m"), (10, "100m"), (50, "100m")])
def test_growth_is_given_back_for_missing_replicas_as_far_as_the_template(replicas, after, outage):
    world = world_of("1", {"web": 900}, app("web", replicas=2)).settle()
    world.outage = outage
    assert world.scale("web", replicas).settle().cpu("web-0", "web-1") == [after] * 2


def test_nothing_is_given_back_for_a_pod_that_would_not_fit_anyway():
    world = world_of("1", {"web": 900}, app("web"), app("large", "950m", replicas=0)).settle()
    assert world.scale("large", 1).settle().cpu("web-0") == ["1"]
    assert world.status().body["quotas"][0]["missing"] == "985m"


def test_the_lowest_class_and_padding_give_back_first():
    apps = [classed("high"), classed("low"), app("new", "400m", replicas=0)]
    world = world_of("2300m", {"high": 1000, "low": 1000}, *apps).settle()
    assert world.scale("new", 1).settle().cpu("high-0", "low-0") == ["1", "900m"]


@pytest.mark.parametrize(("webhook", "after"), [(False, "100m"), (True, "885m")])
def test_the_replacement_of_a_shrunk_pod_gets_the_room_that_it_is_created_with(webhook, after):
    database = m.workload("StatefulSet", "db", m.container("app", "900m", "115Mi"))
    world = world_of("1", {"db": 100, "web": 900}, database, app("web"), webhook=webhook).settle()
    del world.pods["db-0"]
    assert world.settle().cpu("web-0") == [after]


def test_giving_back_lowers_no_memory_limit_into_the_peaks():
    world = World(m.sizer(), m.quota("q", {"limits.memory": "200Mi"}), app("web", memory="40Mi/40Mi"))
    assert world.uses("web", 200, 100).settle().scale("web", 5).settle().size()[1] == "115Mi/115Mi"


def test_giving_back_keeps_a_limit_ranges_ratio():
    rule = m.limit_range("a", maxLimitRequestRatio={"cpu": "2"})
    world = world_of("1", {"web": 800}, app("web", "100m/200m"), rule).settle()
    assert world.scale("web", 10).settle().cpu("web-0") == ["100m/200m"]


def test_a_replacement_at_its_template_size_gets_its_room_back():
    world = world_of("2", {"a": 2000, "b": 2000}, app("a", replicas=2), app("b", replicas=2)).settle()
    assert world.create("a-1").settle().cpu("a-0", "a-1", "b-0") == ["500m"] * 3


def test_a_missing_replica_gets_its_room_from_growth_while_a_shrink_is_still_on_trial():
    workloads = app("grown"), app("shrunk", "300m", replicas=2), app("scaled", "200m")
    world = world_of("1200m", {"grown": 340, "shrunk": 260, "scaled": 174}, *workloads).settle()
    assert world.cpu("grown-0", "shrunk-0", "shrunk-1") == ["391m", "300m", "300m"]
    world.uses("shrunk", 130, 100).scale("scaled", 2)
    for _ in range(3):
        world.reconcile_once()
    assert world.cpu("grown-0", "shrunk-0", "shrunk-1") == ["350m", "150m", "300m"]


def test_padding_is_not_taken_where_that_would_leave_no_room_for_the_lower_pods_replacement():
    world = world_of("1250m", {"high": 900, "low": 1000}, classed("high"), classed("low", "1150m")).settle()
    assert world.cpu("high-0", "low-0") == ["100m", "1150m"]
