"""Tests that the template bounds growth, and that an OOM kill counts only once, whatever happens to status."""

import pytest

from tests.support import manifests as m
from tests.support.usage import DAY
from tests.support.world import World
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import MI, parse_quantity

SMALL = ("100m/200m", "230Mi/345Mi")


def world_of(size=SMALL, kind="Deployment", **spec):
    body = m.workload(kind, "web", m.container("app", *size))
    if kind == "Pod":
        body = m.pod("web-0", m.container("app", *size))
    return World(body, m.sizer(**spec), webhook=True)


BUSY_LOOPS = {
    "Burstable": ({}, "800m"),
    "Guaranteed": ({"size": ("200m/200m", "345Mi/345Mi")}, "800m"),
    "Fit": (m.FIT, "800m"),
    "Ratio": ({"cpu": {"limitPolicy": "Ratio", "limitPercent": 300}}, "800m"),
    "Adaptive": ({"strategy": "Adaptive"}, "800m"),
    "maxAllowed lifts the bound": ({"cpu": {"maxAllowed": 2}}, "2"),
    "and so does a minimum": ({"cpu": {"minAllowed": 1}}, "1"),
}


@pytest.mark.parametrize(("options", "limit"), BUSY_LOOPS.values(), ids=BUSY_LOOPS)
def test_a_busy_loop_stops_at_four_times_the_templates_limit(options, limit):
    world = world_of(**options)
    for _ in range(24):
        signals = {"throttled_share": 1, "throttled_now": {"web-0": 1}, "throttled_since": world.now + 1}
        world.wait(300).uses("web", parse_quantity(world.limit(resource="cpu")), 200, **signals).settle()
    assert (world.limit(resource="cpu"), world.new_size()[0].split("/")[1]) == (limit, limit)


@pytest.mark.parametrize(
    ("spec", "share", "limit"), [({}, 0.7, "2Gi"), (m.FIT, 0.7, "2Gi"), ({}, 0.93, "8Gi"), (m.FIT, 0.93, "8Gi")]
)
def test_a_heap_that_follows_its_limit_unannounced(spec, share, limit):
    world = world_of(("1", "2Gi/2Gi"), **spec)
    for _ in range(30):
        world.wait(DAY).uses("web", 200, share * parse_quantity(world.limit()) / MI).settle().create("web-0")
    assert world.limit() == limit


@pytest.mark.parametrize("kind", ["Deployment", "Pod"])
def test_one_kill_is_one_rescue_where_status_is_lost_at_every_pass(kind):
    world = world_of(kind=kind).oom_kill()
    for _ in range(20):
        world.wait(2).reconcile_once()
        world.lose_status()
    assert world.size()[1] == "345Mi/518Mi"


@pytest.mark.parametrize("kind", ["Deployment", "Pod"])
def test_a_leak_is_bounded_where_status_is_lost_at_every_pass(kind):
    world = world_of(kind=kind)
    for _ in range(20):
        world.oom_kill().reconcile_once()
        world.lose_status()
    assert parse_quantity(world.limit()) <= 4 * 345 * MI


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_sizer_that_is_made_two_days_later_keeps_the_rescue_for_a_window(is_replaced):
    world = world_of().uses("web", 87, 200).settle().oom_kill().settle().wait(2 * DAY)
    world = world.create("web-0") if is_replaced else world
    assert (world.lose_status().settle().wait(5 * DAY).settle().limit(), world.new_size()[1][-5:]) == ("518Mi", "518Mi")
    assert world.wait(4 * DAY).settle().limit() == "345Mi"


def test_an_old_kill_puts_only_its_own_floor_ahead_of_a_higher_class():
    apps = [
        m.deployment(name, m.container("app", "100m", "100Mi/200Mi"), priorityClassName=name)
        for name in ("high", "low")
    ]
    world = World(*apps, m.sizer(), m.quota("q", {"requests.memory": "800Mi"})).oom_kill("low-0").settle().wait(7 * DAY)
    world.uses("high", 87, 500).uses("low", 87, 500).settle()
    assert [world.size(pod)[1].split("/")[0] for pod in ("high-0", "low-0")] == ["575Mi", "225Mi"]


def test_a_sizer_past_its_limit_rescues_once_and_sizes_nothing_else(monkeypatch):
    monkeypatch.setattr("verticalsizer.planner.select.MAX_WORKLOADS", 1)
    world = World(
        *(m.deployment(name, m.container("app", *SMALL)) for name in ("web", "idle")), m.sizer(), webhook=True
    )
    world.uses("idle", 10, 10).oom_kill().settle().wait(60).settle()
    assert (world.size()[1], world.new_size()[1], world.size("idle-0")) == ("345Mi/518Mi", "345Mi/518Mi", SMALL)
    assert world.status()["Ready"] == "False TooManyWorkloads"


ADDED_LIMITS = {
    "Guaranteed": ({"qosClass": "Guaranteed"}, "196m", "800m"),
    "Ratio": ({"cpu": {"limitPolicy": "Ratio", "limitPercent": 200}}, "392m", "1568m"),
}


@pytest.mark.parametrize(("spec", "first", "last"), ADDED_LIMITS.values(), ids=ADDED_LIMITS)
def test_a_limit_that_we_added_counts_from_the_first_one_or_the_templates_request(spec, first, last):
    world = world_of(("200m", "256Mi"), **spec).uses("web", 170, 100).settle().create("web-0").settle()
    assert world.limit(resource="cpu") == first
    for _ in range(30):
        world.wait(DAY).uses("web", parse_quantity(world.limit(resource="cpu")), 100).settle().create("web-0")
    assert parse_quantity(last) * 0.9 <= parse_quantity(world.limit(resource="cpu")) <= parse_quantity(last)


def test_a_bare_pod_gets_no_new_bound_from_a_new_sizer():
    world = world_of(kind="Pod")
    for _ in range(3):
        for _ in range(6):
            world.oom_kill().settle()
        assert world.limit() == "1380Mi"
        world.lose_status().wait(60).settle()
    assert "its template's limit is no longer known" in world.oom_kill().settle().status().message("Sized")


def test_a_leak_in_an_injected_sidecar_is_bounded_where_status_is_lost_at_every_pass():
    injected = Pod.parse(m.pod("web-0", m.container("app", *SMALL), m.container("proxy", *SMALL)))
    fields = {name: getattr(injected, name) for name in ("containers", "sizes", "original")}
    world = world_of().change("web-0", reported=injected.sizes, **fields)
    for _ in range(10):
        world.oom_kill(container="proxy").reconcile_once()
        world.lose_status()
    assert world.size(container="proxy")[1].endswith("/518Mi")
