"""Tests how node capacity limits sizes, and `fillNode`."""

from dataclasses import replace

import pytest

from tests.support import manifests as m
from tests.support.world import NOW, World, node
from verticalsizer.kube.node import NodeLoad
from verticalsizer.kube.pod import Pod, ResizeState, Unschedulable
from verticalsizer.kube.quantity import Resource

SMALL = node(cpu="2", memory="1Gi")
FILL = {"fillNode": {"stepPercent": 10}}


def app(name="web", cpu="100m", memory="115Mi", **fields):
    return m.deployment(name, m.container("app", cpu, memory), **fields)


def waiting(cpu, seconds):
    return replace(Pod.parse(m.pod("other", m.container("app", cpu))), unschedulable=Unschedulable(NOW - seconds, True))


def test_a_need_over_every_eligible_node_caps_the_whole_pod():
    web = m.deployment(
        "web", *(m.container(name, "100m", "1Gi") for name in ("app", "helper")), nodeSelector={"pool": "a"}
    )
    tainted = node("reserved", labels={"pool": "a"}, taints=[{"key": "gpu", "effect": "NoSchedule"}])
    world = World(
        web, m.sizer(), tainted, node("tiny", "1", labels={"pool": "a"}), node("small", "4", labels={"pool": "a"})
    )
    world.change("web-0", node="small").uses("web", 4000, 100).uses("web", 4000, 100, "helper").settle()
    assert [world.size(container=name)[0] for name in ("app", "helper")] == ["2", "2"]
    assert world.status().container()["need"]["requests"]["cpu"] == "4600m"
    assert world.status().caps() == {"cpu Node small"}


def test_a_pod_on_a_node_too_small_takes_what_fits():
    world = World(app(nodeName="small"), m.sizer(), node("small", "1")).uses("web", 2000, 100).settle()
    assert (world.cpu("web-0"), world.status()["Sized"]) == (["1"], "False NodeTooSmall")


@pytest.mark.parametrize(
    "fields", [{}, {"node": None, "phase": "Pending"}], ids=["tainted home", "awaits a larger node"]
)
def test_smaller_nodes_never_cut_a_pod_below_its_size(fields):
    nodes = [node(taints=[{"key": "drain", "effect": "NoSchedule"}]), node("small", "1")]
    world = World(app(cpu="4600m"), m.sizer(), *nodes).change("web-0", **fields).uses("web", 4000, 100)
    assert not world.reconcile_once().resizes


def test_deferred_growth_is_waited_for_and_then_cut_to_what_is_free():
    world = World(app(), m.sizer(), SMALL).uses("web", 1500, 100)
    world.node_loads["node"] = NodeLoad({Resource.CPU: 1200}, {})
    world.reconcile_once(kubelet=False)
    assert not world.change("web-0", resize=ResizeState("Deferred", "full", NOW)).reconcile_once(kubelet=False).resizes
    world.change("web-0", resize=ResizeState("Deferred", "full", NOW - 180)).settle()
    assert (world.cpu("web-0"), world.status()["Sized"]) == (["800m"], "False NodeFull")
    world.node_loads.clear()
    assert (world.settle().cpu("web-0"), world.status()["Sized"]) == (["1725m"], "True AtTarget")


@pytest.mark.parametrize(
    ("cpu", "seconds", "after"), [("1", 180, "1"), ("1", 100, "1725m"), ("1900m", 180, "100m"), ("1950m", 180, "1725m")]
)
def test_growth_is_given_back_for_a_pod_that_has_waited_if_that_makes_it_fit(cpu, seconds, after):
    world = World(app(), m.sizer(), SMALL).uses("web", 1500, 100).settle()
    world.fields["pending_elsewhere"] = (waiting(cpu, seconds),)
    assert world.settle().cpu("web-0") == [after]


@pytest.mark.parametrize("mode", ["InPlace", "Initial"])
def test_a_pod_that_we_made_too_large_to_schedule_goes_back_to_its_template(mode):
    world = World(app(), m.sizer(mode=mode), SMALL, webhook=True).uses("web", 1000, 100).settle()
    world.scale("web", 2).create("web-1")
    assert world.cpu("web-1") == ["1150m"]
    world.change("web-1", node=None, phase="Pending", reported={}, unschedulable=Unschedulable(NOW - 60, True))
    world.reconcile_once(kubelet=False)
    assert world.cpu("web-1") == ["100m"]


def filled(*objects, size=("100m/400m", "115Mi/200Mi"), replicas=1, **spec):
    world = World(app("web", *size, replicas=replicas), m.sizer(**FILL, **spec), SMALL, *objects, webhook=True)
    return world.uses("web", 200, 100).settle(60)


def test_each_round_adds_one_step_to_requests_and_limits():
    world = World(app("web", "230m/400m", "115Mi/200Mi"), m.sizer(**FILL), SMALL).uses("web", 200, 100)
    seen = [world.size() for _ in range(2) if world.reconcile_once()]
    assert seen == [("253m/440m", "127Mi/220Mi"), ("279m/485m", "140Mi/243Mi")]


@pytest.mark.parametrize(
    ("reason", "seconds", "after"), [("", 1, "230m"), ("", 180, "253m"), ("Deferred", 1, "253m"), ("Error", 1, "253m")]
)
def test_a_pod_loses_its_turn_only_if_its_resize_is_refused_or_hangs(reason, seconds, after):
    world = World(app("web", "230m", replicas=2), m.sizer(**FILL), SMALL).uses("web", 200, 100)
    world.change("web-1", resize=ResizeState(reason, "", NOW - seconds)).reconcile_once()
    assert world.cpu("web-0", "web-1") == [after, "230m"]


@pytest.mark.parametrize(("step", "rounds"), [(100, 0), (100, 1), (10, 0), (10, 7)])
def test_a_pod_whose_write_was_lost_makes_up_its_step(step, rounds):
    world = World(app("web", "230m", replicas=2), m.sizer(fillNode={"stepPercent": step}), SMALL).uses("web", 200, 100)
    for _ in range(rounds + 1):
        before = world.pods["web-1"]
        world.reconcile_once()
    world.pods["web-1"] = before
    assert [world.settle(60).size(pod) for pod in world.pods] == [("1", "512Mi")] * 2


def test_filling_ends_with_a_full_node_shared_evenly_and_an_ordinary_target():
    world = filled(replicas=2)
    assert [world.size(pod) for pod in world.pods] == [("1/1739m", "512Mi/890Mi")] * 2
    assert (world.status().target(), world.status()["Sized"]) == (("230m/400m", "115Mi/200Mi"), "True AtTarget")
    assert world.create("web-1").size("web-1") == ("230m/400m", "115Mi/200Mi")


STOPS = {
    "Guaranteed stays so": ({"size": ("1/1", "1Gi/1Gi")}, [], ("2/2", "1Gi/1Gi")),
    "maxAllowed, and Burstable stays so": (
        {"cpu": {"maxAllowed": "500m"}, "memory": {"maxAllowed": "300Mi"}},
        [],
        ("499m/500m", "300Mi/300Mi"),
    ),
    "a quota": ({"size": ("100m", "100Mi")}, [m.quota("q", {"cpu": "700m"})], ("700m", "1Gi")),
    "a LimitRange on the pod": ({}, [m.limit_range("a", "Pod", max={"cpu": "600m"})], ("600m/600m", "1Gi/1780Mi")),
    "a limit that is to be removed": ({"cpu": {"limitPolicy": "Remove"}}, [], ("2/2", "1Gi/1780Mi")),
    "a kept limit": ({"cpu": {"limitPolicy": "Keep"}}, [], ("400m/400m", "1Gi/1780Mi")),
}


@pytest.mark.parametrize(("options", "objects", "after"), STOPS.values(), ids=STOPS)
def test_what_stops_filling(options, objects, after):
    assert filled(*objects, **options).size() == after


def test_the_surplus_is_given_up_at_once_for_a_waiting_pod():
    world = filled(size=("100m", "100Mi"))
    world.fields["pending_elsewhere"] = (waiting("1500m", 0),)
    world.reconcile_once()
    assert world.size() == ("500m", "1Gi")


def test_the_surplus_is_given_up_for_a_neighbours_growth():
    world = filled(size=("100m", "100Mi"))
    world.node_loads["node"] = NodeLoad({Resource.CPU: 300}, {})
    assert world.settle().cpu("web-0") == ["1700m"]


def test_an_outage_takes_no_surplus_away():
    world = filled()
    world.outage = True
    assert not world.reconcile_once().resizes


def test_no_container_is_restarted_for_a_surplus():
    web = m.deployment("web", m.container("app", "230m", "115Mi", **m.restarts_on("memory")), replicas=2)
    world = World(web, m.sizer(mode="InPlaceOrRecreate", **FILL), SMALL, webhook=True).uses("web", 200, 100).settle(60)
    assert (world.size(), world.status()["Sized"]) == (("1", "115Mi"), "True AtTarget")


def test_guaranteed_memory_is_given_up_in_an_outage_too():
    world = filled(size=("1/1", "200Mi/200Mi"))
    world.outage = True
    world.fields["pending_elsewhere"] = (
        replace(waiting("0", 180), sizes=Pod.parse(m.pod("", m.container(memory="128Mi"))).sizes),
    )
    assert world.settle().size()[1] == "896Mi/896Mi"
