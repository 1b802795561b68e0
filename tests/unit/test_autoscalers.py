"""Tests how the operator works alongside other autoscalers."""

import math

import numpy as np
import pytest

from tests.support import manifests as m
from tests.support.world import World
from verticalsizer.kube.quantity import Resource, parse_quantity

APP = m.container("app", "500m", "500Mi")
SIZED, HELD = ("230m", "115Mi"), ("500m", "500Mi")


def world_of(scaler, replicas=3):
    return World(m.deployment("web", APP, replicas=replicas), m.sizer(), scaler, webhook=True).uses("web", 200, 100)


RECOGNISED = {
    "CPU utilization": (m.hpa("web"), (HELD[0], SIZED[1])),
    "memory utilization": (m.hpa("web", "memory"), (SIZED[0], HELD[1])),
    "ContainerResource": (m.hpa("web", container="app"), (HELD[0], SIZED[1])),
    "ContainerResource of another container": (m.hpa("web", container="proxy"), SIZED),
    "KEDA's": (m.hpa("web", name="keda-hpa-web", external=True), (HELD[0], SIZED[1])),
    "AverageValue": (m.hpa("web", target={"type": "AverageValue", "averageValue": "1"}), SIZED),
    "another workload's": (m.hpa("other"), SIZED),
    "one that cannot scale": (m.hpa("web", least=3, most=3), SIZED),
}


@pytest.mark.parametrize(("scaler", "after"), RECOGNISED.values(), ids=RECOGNISED)
def test_only_a_resource_scaled_by_utilization_is_held(scaler, after):
    assert world_of(scaler).settle().size() == after


def test_new_replicas_match_the_held_size_until_the_template_is_edited():
    world = world_of(m.hpa("web"), replicas=2).settle()
    assert world.scale("web", 3).create("web-2").settle().cpu("web-0", "web-2") == ["287m"] * 2
    assert world.status().caps() == {"cpu HorizontalPodAutoscaler web"}
    world.put(m.deployment("web", m.container("app", "700m", "500Mi"), replicas=3))
    assert world.settle().cpu("web-0") == ["700m"]


def closed_loop(loads, request, mode="InPlace"):
    """Simulate the operator and an HPA together, for one hour at each load.

    The HPA follows Kubernetes' rule: it scales by the ratio of utilization to its target, unless that is within a
    tolerance of 10%.
    """
    web = m.deployment("web", m.container("app", request, "115Mi"), replicas=2)
    world = World(web, m.sizer(mode=mode, minHistory="24h"), m.hpa("web"), webhook=True).uses("web", 0, 100)
    history, seen = np.full(8 * 288, np.nan, np.float32), []
    for load in loads:
        replicas, requested = len(world.pods), np.mean([parse_quantity(cpu) for cpu in world.cpu(*world.pods)])
        ratio = load / replicas / requested / 0.8
        wanted = replicas if abs(ratio - 1) <= 0.1 else min(max(math.ceil(replicas * ratio), 2), 10)
        for index in range(replicas, wanted):
            world.create(f"web-{index}")
        world.pods = dict(list(world.scale("web", wanted).pods.items())[:wanted])
        history = np.append(history[12:], [load / wanted / 1000] * 12)
        world.wait(3600).samples["web"]["app"].samples[Resource.CPU].values[:] = history
        seen.append((wanted, world.settle().cpu("web-0")[0]))
    return seen


@pytest.mark.parametrize("load", [100, 2000, 20000], ids=["at the minimum", "between", "at the maximum"])
def test_constant_load_converges(load):
    seen = closed_loop([load] * 44, "500m")
    replicas, request = seen[-1]
    assert set(seen[-15:]) == {seen[-1]}
    assert 0.6 < load / replicas / parse_quantity(request) <= 0.88


@pytest.mark.parametrize("peak", [700, 3500, 9000])
def test_a_new_request_never_raises_the_time_at_the_maximum(peak):
    loads = ([100] * 23 + [peak]) * 4
    sized, alone = (sum(n == 10 for n, _ in closed_loop(loads, "500m", mode)) for mode in ("InPlace", "Recommend"))
    assert sized <= alone


@pytest.mark.parametrize(("policy", "reason"), [({}, "False ManagedByVPA"), ({"updateMode": "Off"}, "True AtTarget")])
def test_pods_of_an_active_vpa_get_advice_only(policy, reason):
    spec = {"targetRef": {"kind": "Deployment", "name": "web"}, "updatePolicy": policy}
    world = world_of({"kind": "VerticalPodAutoscaler", "metadata": {"name": "old"}, "spec": spec}).settle()
    assert (world.status()["Sized"], world.status().target()) == (reason, SIZED)
    assert world.size() == (SIZED if policy else HELD)


def test_an_outage_does_not_let_throttling_raise_a_held_request():
    world = World(m.deployment("web", m.container("app", "200m/500m", "115Mi"), replicas=3), m.sizer(), m.hpa("web"))
    world.uses("web", 490, 100, throttled_now={"web-0": 0.6}, throttled_since=world.now - 300).settle()
    world.outage = True
    assert world.wait(60).settle().cpu("web-0") == ["200m/800m"]


def test_an_autoscaler_of_the_custom_resource_that_owns_a_workload_counts_as_its_own():
    web, database = m.deployment("web", m.container("app", "1", "1Gi"), replicas=3), {"kind": "Database", "name": "db"}
    web["metadata"]["ownerReferences"] = [database | {"controller": True}]
    hpa, vpa = (
        m.hpa("web"),
        {"kind": "VerticalPodAutoscaler", "metadata": {"name": "db"}, "spec": {"targetRef": database}},
    )
    hpa["spec"]["scaleTargetRef"], hpa["status"] = database, {"currentReplicas": 3}
    assert World(web, m.sizer(), hpa).uses("web", 200, 100).settle().size() == ("1", "115Mi")
    assert World(web, m.sizer(), vpa).uses("web", 200, 100).settle().status()["Sized"] == "False ManagedByVPA"
