"""Tests what keeps a pod from being resized, and what status then reports."""

import numpy as np
import pytest

from tests.support import manifests as m
from tests.support.world import NOW, World
from verticalsizer.api.sizer import Sizer
from verticalsizer.kube.pod import ResizeState
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.workload_kinds import Ref

LARGE = m.container("app", "1", "1Gi/2Gi")


def world_of(*objects, usage=None, **spec):
    return World(m.deployment("web", LARGE), m.sizer(**spec), *objects).uses("web", 200, 100, **usage or {})


def samples(world, resource):
    return world.samples["web"]["app"].samples[resource].values


ADVICE_ONLY = {
    "RecommendOnly": lambda: world_of(mode="Recommend"),
    "Suspended": lambda: world_of(suspend=True),
    "ManagedByKueue": lambda: world_of(m.deployment("web", LARGE, labels={"kueue.x-k8s.io/managed": "true"})),
    "ResizeUnsupported": lambda: world_of(m.deployment("web", LARGE, resources={"requests": {"cpu": "2"}})),
}


@pytest.mark.parametrize(("reason", "make"), ADVICE_ONLY.items())
def test_advice_is_given_and_no_pod_is_written(reason, make):
    world = make()
    assert not world.reconcile_once().resizes
    assert (world.status()["Sized"], world.status().target()) == (f"False {reason}", ("230m", "115Mi/2Gi"))


def test_a_resize_that_would_restart_is_left_out():
    world = world_of(m.deployment("web", LARGE | m.restarts_on("memory"))).settle()
    assert (world.size(), world.status().target()) == (("230m", "1Gi/2Gi"), ("230m", "115Mi/2Gi"))
    assert world.status()["Sized"] == "False RestartRequired"


def test_a_best_effort_pod_stays_so_and_its_need_is_shown():
    status = world_of(m.deployment("web", m.container())).settle().status()
    assert (status.target(), m.size_of(status.container()["need"])) == ((None, None), ("230m", "115Mi"))


def test_another_class_is_explained_and_the_resize_keeps_the_old_one():
    world = world_of(qosClass="Guaranteed").settle()
    assert (world.size(), world.status().target()) == (("230m", "115Mi/2Gi"), ("230m/230m", "200Mi/200Mi"))
    assert world.status()["QoSSatisfied"] == "False NewPodRequired"
    assert "limits.cpu none -> 230m, limits.memory 2Gi -> 200Mi" in world.status().message("QoSSatisfied")


def test_an_unmanaged_sidecar_in_the_way_of_guaranteed_is_named():
    web = m.deployment("web", LARGE, inits=[m.sidecar("istio-proxy", "10m")])
    status = (
        world_of(web, qosClass="Guaranteed", containers=[{"name": "istio-proxy", "managed": False}]).settle().status()
    )
    assert status["QoSSatisfied"] == "False ClassUnreachable"
    assert "container istio-proxy is not managed" in status.message("QoSSatisfied")


@pytest.mark.parametrize("reason", ["Deferred", "Error"])
def test_the_kubelets_answers_are_told_apart(reason):
    world = world_of()
    world.reconcile_once(kubelet=False)
    world.change("web-0", resize=ResizeState(reason, "its own words", NOW)).reconcile_once(kubelet=False)
    assert world.status()["Sized"] == f"False Resize{reason}"
    assert "its own words" in world.status().message("Sized")


def test_sized_waits_for_the_kubelet():
    world = world_of()
    for _ in range(2):
        world.reconcile_once(kubelet=False)
    assert world.status()["Sized"] == "False Resizing"


def test_a_pod_with_no_node_shrinks_but_does_not_grow():
    world = world_of().uses("web", 2000, 100).change("web-0", node=None, phase="Pending").settle()
    assert (world.size(), world.status()["Sized"]) == (("1", "115Mi/2Gi"), "False PodPending")


def without_memory(world):
    del world.samples["web"]["app"].samples[Resource.MEMORY]


def gone_quiet(world):
    samples(world, Resource.CPU)[-5:] = np.nan


def mostly_gaps(world):
    samples(world, Resource.CPU)[1:-50] = np.nan


NO_TARGET = {
    "no series": (lambda world: world.samples.clear(), "NoMetrics"),
    "one resource only": (without_memory, "NoMetrics"),
    "too short": (lambda world: world.uses("web", 200, 100, days=0.9), "InsufficientHistory"),
    "long but mostly gaps": (mostly_gaps, "InsufficientHistory"),
    "no recent sample": (gone_quiet, "StaleHistory"),
}


@pytest.mark.parametrize(("damage", "reason"), NO_TARGET.values(), ids=NO_TARGET)
def test_without_enough_history_nothing_changes_and_the_sizer_is_ready(damage, reason):
    world = world_of()
    damage(world)
    assert not world.reconcile_once().resizes
    status = world.status()
    assert (status["RecommendationAvailable"], status["Sized"]) == (f"False {reason}", "False NoRecommendation")
    assert (status["Ready"], "target" in status.container()) == ("True Reconciled", False)


def test_exactly_min_history_is_enough():
    assert world_of(usage={"days": 1}).settle().status()["Sized"] == "True AtTarget"


def test_when_samples_stop_the_last_advice_stays_marked_stale():
    world = world_of(mode="Recommend").settle()
    gone_quiet(world)
    assert (world.settle().status().target()[0], world.status().container()["stale"]) == ("230m", True)


def absurd_rates(world):
    samples(world, Resource.CPU)[:400] = 500


PARTIAL = {
    "AmbiguousHistory": lambda world: world.usage_fields.update(web={"ambiguous_with": Ref("Job", "web")}),
    "ImplausibleHistory": absurd_rates,
    "ReplicaNotMeasured": lambda world: world.change("web-0", created=NOW - 3600).usage_fields.update(
        web={"last_seen": {}}
    ),
}


@pytest.mark.parametrize(("reason", "damage"), PARTIAL.items())
def test_partial_history_grows_but_never_shrinks(reason, damage):
    world = world_of().uses("web", 2000, 100)
    damage(world)
    assert world.settle().size() == ("2300m", "1Gi/2Gi")
    assert world.status()["RecommendationAvailable"] == f"False {reason}"


def test_a_rate_above_any_node_is_dropped():
    status = world_of(usage={"peak": (500_000, 100)}).settle().status()
    assert (status.container()["usage"]["cpu"]["peak"], status["RecommendationAvailable"]) == (
        "200m",
        "True EnoughHistory",
    )


def test_a_cron_job_between_runs_is_sized_from_its_runs_and_gaps_are_not_zero():
    world = World(m.workload("CronJob", "web", LARGE), m.sizer()).uses("web", 200, 100)
    for resource in Resource:
        values = samples(world, resource)
        values[np.arange(len(values)) % 288 != 0] = np.nan
    assert world.settle().status().target() == ("230m", "115Mi/2Gi")


def test_the_older_sizer_owns_a_pod_and_the_other_says_so():
    older = m.sizer("zebra", mode="Recommend")
    world = world_of(older)
    world.objects["VerticalSizer", "sizer"]["metadata"]["creationTimestamp"] = "2026-01-01T00:00:00Z"
    assert not world.reconcile_once().resizes
    assert (world.status()["Ready"], world.status("zebra")["Ready"]) == ("False SelectorOverlap", "True Reconciled")
    assert "older VerticalSizer zebra" in world.status().message("Ready")
    assert world.status()["Sized"] == "False SelectorOverlap"


def test_bounds_that_cross_after_an_override_are_named_in_the_users_units():
    wrong = m.sizer(memory={"minAllowed": "0.5Gi"}, containers=[{"name": "app", "memory": {"maxAllowed": "1e8"}}])
    assert Sizer.parse(wrong).spec_error.startswith(
        "spec.containers[app].memory: minAllowed 0.5Gi is above maxAllowed 1e8"
    )


@pytest.mark.parametrize(
    ("override", "problem"),
    [
        ({"memory": {"maxAllowed": 512}}, "memory.maxAllowed: 512 is not a memory size"),
        ({"memory": {"minAllowed": "512m"}}, "memory.minAllowed: '512m' is not a memory size"),
        ({"cpu": {"minAllowed": "100Mi"}}, "cpu.minAllowed: '100Mi' is not a cpu size"),
        ({"cpu": {"minAllowed": 0, "maxAllowed": "0m"}}, "cpu.maxAllowed: 0m must be above zero"),
    ],
)
def test_a_wrong_bound_in_an_override_is_named_and_changes_no_pod(override, problem):
    world = world_of(m.sizer(containers=[{"name": "app", **override}]))
    assert not world.reconcile_once().resizes
    assert world.status()["Ready"] == "False InvalidSpec"
    assert f"spec.containers[app].{problem}" in world.status().message("Ready")


@pytest.mark.parametrize("mode", ["InPlace", "Recommend"])
def test_drifting_usage_costs_no_resize_and_one_status_write_an_hour(mode):
    world = world_of(mode=mode).settle()
    transitions = [c["lastTransitionTime"] for c in world.status().conditions.values()]
    writes = 0
    for step in range(36):
        world.now += 300
        assert not world.uses("web", 201 + step % 15, 100).change("web-0", created=world.now).reconcile_once().resizes
        writes += world.status_writes
    assert writes == 2
    assert [c["lastTransitionTime"] for c in world.status().conditions.values()] == transitions
