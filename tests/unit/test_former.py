"""Tests that a workload which disappears for a while gets its stored state back when it returns."""

import json

import pytest

from tests.support import manifests as m
from tests.support.usage import DAY
from tests.support.world import World
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.workload_kinds import Ref


def start(world, cpu, memory, name="web-0"):
    """Start the only pod of an owner whose template we cannot read."""
    pod = Pod.parse(m.pod(name, m.container("app", cpu, memory)))
    world.start(name, pod, Ref("Database", name.removesuffix("-0")))
    return world


def without_pods(world, seconds=5):
    world.pods.clear()
    return world.settle().wait(seconds).settle()


def test_a_rescue_outlasts_the_pod():
    world = start(World(m.sizer()), "100m", "230Mi/345Mi").uses("web", 80, 200).settle().oom_kill().settle()
    assert without_pods(world).status().body["workloads"] == []
    assert start(world, "100m", "230Mi/345Mi").settle().limit() == "518Mi"
    assert world.status().body["formerWorkloads"] == []


def test_a_raise_in_the_unseen_template_wins():
    world = start(World(m.sizer(qosClass="Guaranteed")), "1/1", "8Gi/8Gi").uses("web", 200, 1000).settle()
    assert start(without_pods(world), "1/1", "16Gi/16Gi").settle().limit() == "16Gi"


@pytest.mark.parametrize(("days", "limit"), [(34, "4000Mi"), (36, "200Mi")])
def test_a_peak_is_remembered_for_five_weeks(days, limit):
    world = start(World(m.sizer(**m.FIT)), "1", "1Gi/8Gi").uses("web", 200, 100, peak=(200, 2000)).settle()
    without_pods(world, days * DAY).uses("web", 200, 100)
    assert start(world, "1", "1Gi/8Gi").settle().limit() == limit


def test_a_kill_that_ends_the_pod_restores_the_next_ones_limit():
    world = start(World(m.sizer(**m.FIT)), "1", "1Gi/2Gi").uses("web", 200, 100).settle()
    assert world.limit() == "200Mi"
    world.wait(2 * DAY).oom_kill().change("web-0", phase="Failed").settle()
    assert start(without_pods(world), "1", "1Gi/2Gi").settle().limit() == "2Gi"


def test_names_that_never_come_back_neither_fill_status_nor_push_out_a_rescue():
    world = without_pods(start(World(m.sizer()), "100m", "230Mi/345Mi").oom_kill().settle())
    for index in range(400):
        start(world, "100m", "100Mi", f"run{index}-0")
    former = without_pods(world.settle()).status().body["formerWorkloads"]
    assert (former[0]["name"], len(former) < 400, len(json.dumps(former)) < 60_000) == ("web", True, True)
