"""Tests when mode `InPlaceOrRecreate` evicts or restarts a pod, and when it does not."""

import pytest

from tests.support import manifests as m
from tests.support.world import NOW, World, node
from verticalsizer.kube.node import NodeLoad
from verticalsizer.kube.quantity import Resource

APP = m.container("app", "230m", "115Mi")


def world_of(*objects, web=None, **spec):
    sizer = m.sizer(**{"mode": "InPlaceOrRecreate", "qosClass": "Guaranteed"} | spec)
    return World(web or m.deployment("web", APP, replicas=2), sizer, *objects, webhook=True).uses("web", 200, 100)


def disrupted(world, passes=4):
    """Run a few reconciles, and return the first disruption, or None."""
    for _ in range(passes):
        world.wait(61).reconcile_once()
        if world.disruptions:
            return world.disruptions[0]
    return None


def test_pods_are_evicted_oldest_first_and_one_at_a_time():
    world = world_of()
    for name in ("web-0", "web-1"):
        assert disrupted(world).pod.name == name
        assert not disrupted(world.change(name, deletion_time=world.now + 999), 1)
        assert not disrupted(world.create(name).change(name, ready_since=None), 1)
        world.change(name, ready_since=world.now)
    assert not disrupted(world)
    assert world.status()["QoSSatisfied"] == "True InTargetClass"
    assert "recreation" not in world.status().body["workloads"][0]


def without_webhook():
    world = world_of()
    world.fields["webhook_serving"] = False
    return world


def on_a_full_node():
    world = world_of(node(cpu="1"), web=m.deployment("web", m.container(), replicas=2))
    world.node_loads["node"] = NodeLoad({Resource.CPU: 900}, {})
    return world


def with_anti_affinity():
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "hostname"}]}}
    world = world_of(node(cpu="1"), node("other"), web=m.deployment("web", m.container(), replicas=2, affinity=apart))
    world.node_loads["node"] = NodeLoad({Resource.CPU: 900}, {})
    return world


NEVER = {
    "a cordoned node": (lambda: world_of(node() | {"spec": {"unschedulable": True}}), "ReplacementWouldNotFit"),
    "room only where it may not be allowed": (with_anti_affinity, "ReplacementWouldNotFit"),
    "InPlace": (lambda: world_of(mode="InPlace"), "NewPodRequired"),
    "a pod with no controller": (lambda: world_of(web=m.pod("web", APP), evictSoleReplica=True), "NotEvictable"),
    "a Job's pod": (lambda: world_of(web=m.workload("Job", "web", APP), evictSoleReplica=True), "NotEvictable"),
    "a sole replica": (lambda: world_of(web=m.deployment("web", APP)), "SoleReplica"),
    "no webhook": (without_webhook, "WebhookNotServing"),
    "a missing replica": (lambda: world_of().scale("web", 3), "WaitingForReplicas"),
    "an unready replica": (lambda: world_of().change("web-1", ready_since=None), "WaitingForReplicas"),
    "no room on any node": (on_a_full_node, "ReplacementWouldNotFit"),
    "room only for a replacement of the old class": (
        lambda: world_of(
            m.quota("q", {"cpu": "600m"}), web=m.deployment("web", m.container("app", "50m", "115Mi"), replicas=2)
        ),
        "ReplacementWouldNotFit",
    ),
    "an unreachable class": (
        lambda: world_of(m.limit_range("a", defaultRequest={"cpu": "1"}), qosClass="BestEffort"),
        "ClassUnreachable",
    ),
}


@pytest.mark.parametrize(("make", "reason"), NEVER.values(), ids=NEVER)
def test_no_eviction(make, reason):
    world = make()
    assert not disrupted(world)
    assert world.status()["QoSSatisfied"] == f"False {reason}"


def test_no_eviction_where_a_resize_will_do():
    world = world_of(web=m.deployment("web", m.container("app", "1/1", "1Gi/1Gi"), replicas=2))
    assert not disrupted(world, 10)
    assert world.status()["Sized"] == "True AtTarget"


def test_no_eviction_while_the_history_is_in_doubt():
    world = world_of().change("web-0", created=NOW - 3600)
    world.usage_fields["web"] = {"last_seen": {}}
    assert not disrupted(world)


def test_a_sole_replica_goes_with_the_opt_in():
    assert disrupted(world_of(web=m.deployment("web", APP), evictSoleReplica=True))


def test_a_replacement_may_need_the_old_pods_quota():
    assert disrupted(world_of(m.quota("q", {"cpu": "460m"})))


def test_a_lower_class_does_not_take_the_room_that_a_change_of_class_needs():
    database = m.workload("StatefulSet", "web", APP, replicas=2, priorityClassName="high")
    others = [m.deployment("low", APP), m.sizer("a", app="low"), m.quota("q", {"memory": "600Mi"})]
    assert disrupted(world_of(*others, web=database).uses("web", 200, 100, peak=(200, 150)).uses("low", 200, 900))


def test_a_limit_to_remove_and_a_full_node_call_for_eviction():
    limited = m.deployment("web", m.container("app", "230m/1", "115Mi"), replicas=2)
    assert disrupted(world_of(web=limited, qosClass="Burstable", cpu={"limitPolicy": "Remove"}))
    cramped = world_of(node(cpu="1"), node("spare"), qosClass="Burstable").uses("web", 2000, 100)
    assert disrupted(cramped).trigger.reason == "NodeTooSmall"


def test_a_resize_that_restarts_takes_turns_and_evicts_nothing():
    web = m.deployment("web", m.container("app", "1", "1Gi", **m.restarts_on("memory")), replicas=2)
    world = world_of(web=web, qosClass="Burstable")
    restart = disrupted(world)
    assert [world.size(pod) for pod in world.pods] == [("230m", "1Gi"), ("1", "1Gi")]
    assert world.change("web-0", sizes=restart.sizes).size() == ("230m", "115Mi")


def test_evictions_stop_when_replacements_come_back_unchanged():
    world = world_of()
    assert [bool(disrupted(world, 3)) for _ in range(5)] == [True] * 3 + [False] * 2
    assert world.status()["QoSSatisfied"] == "False ReplacementsUnchanged"
