"""Tests that a value which a user raises is kept, whether in the template or on a running pod."""

from dataclasses import replace

import pytest

from tests.support import manifests as m
from tests.support.usage import DAY
from tests.support.world import NOW, World
from verticalsizer.kube.pod import ResizeState
from verticalsizer.kube.quantity import parse_quantity
from verticalsizer.kube.times import format_time
from verticalsizer.kube.workload_kinds import Ref


def web(cpu, memory, kind="Deployment"):
    return m.workload(kind, "web", m.container("app", cpu, memory), replicas=2)


def sized(body=None, *objects, **spec):
    world = World(body or web("1", "4Gi/8Gi"), m.sizer(**spec), *objects, webhook=True)
    return world.uses("web", 200, 100).settle()


def sizes(world):
    return [world.size(pod) for pod in world.pods]


TEMPLATES = {
    "both values": ({}, web("1", "16Gi/16Gi"), ("230m", "16Gi/16Gi"), ("230m", "115Mi/16Gi")),
    "only the one that was raised": ({}, web("2", "4Gi/8Gi"), ("2", "115Mi/8Gi"), ("230m", "115Mi/8Gi")),
    "under Fit": (m.FIT, web("1", "4Gi/16Gi"), ("230m", "115Mi/16Gi"), ("230m", "115Mi/200Mi")),
    "over maxAllowed": ({"cpu": {"maxAllowed": 1}}, web("2", "4Gi/8Gi"), ("2", "115Mi/8Gi"), ("230m", "115Mi/8Gi")),
}


@pytest.mark.parametrize(("spec", "raised", "meanwhile", "after"), TEMPLATES.values(), ids=TEMPLATES)
def test_a_raise_in_the_template_is_a_floor_for_min_history(spec, raised, meanwhile, after):
    world = sized(**spec).wait(DAY).roll_out(raised)
    assert sizes(world) == [meanwhile] * 2
    until = format_time(world.now + DAY)
    assert (sizes(world.settle().wait(DAY - 60).settle()), world.new_size()) == ([meanwhile] * 2, meanwhile)
    assert f"raised until {until}" in world.status().message("Sized")
    assert sizes(world.wait(120).settle()) == [after] * 2
    assert "raised" not in world.status().message("Sized")


def test_a_guaranteed_database_restarts_at_its_raised_size():
    world = sized(web("1500m/1500m", "8Gi/8Gi", "StatefulSet"), qosClass="Guaranteed")
    assert (
        sizes(world.roll_out(web("1500m/1500m", "16Gi/16Gi", "StatefulSet")).settle())
        == [("230m/230m", "16Gi/16Gi")] * 2
    )


def test_the_time_counts_only_once_a_pod_has_run_with_the_raise():
    world = sized()
    world.pods.clear()
    world.put(web("2", "4Gi/8Gi")).scale("web", 0).settle().wait(30 * DAY).settle()
    assert (world.new_size()[0], "until a pod has run" in world.status().message("Sized")) == ("2", True)


def test_a_raise_that_is_rolled_back_holds_nothing():
    world = sized().roll_out(web("2", "4Gi/8Gi")).settle().roll_out(web("1", "4Gi/8Gi")).settle()
    assert world.cpu(*world.pods) == ["230m"] * 2


@pytest.mark.parametrize(("age", "cpu"), {3600: 2000, 2 * DAY: 230}.items())
def test_a_new_sizer_sees_a_recent_raise_in_the_replica_sets(age, cpu):
    world = World(web("2", "4Gi/8Gi"), m.sizer()).uses("web", 200, 100)
    snapshot, ours = world.snapshot(), Ref("ReplicaSet", "web")
    earlier = replace(World(web("1", "4Gi/8Gi")).snapshot().owners[ours], ref=Ref("ReplicaSet", "old"), replicas=0)
    owners = {**snapshot.owners, ours: replace(snapshot.owners[ours], created=NOW - age), earlier.ref: earlier}
    snapshot = replace(snapshot, owners=owners)
    world.snapshot = lambda: snapshot
    world.reconcile_once()
    assert parse_quantity(world.status().target()[0]) == cpu


def test_a_raise_by_hand_holds_on_its_pod_alone_and_then_ends():
    world = sized(web("230m", "460Mi/800Mi")).resize_by_hand("web-1", m.container("app", "2", "4Gi/4Gi"))
    usual = ("230m", "115Mi/800Mi")
    assert (sizes(world.settle().wait(DAY - 60).settle()), world.new_size()) == ([usual, ("2", "4Gi/4Gi")], usual)
    assert (world.status()["Sized"], "raised until" in world.status().message("Sized")) == ("True AtTarget", True)
    assert sizes(world.lose_status().settle())[1] == ("2", "4Gi/4Gi")
    assert sizes(world.wait(120).settle().wait(9 * DAY).settle()) == [usual] * 2


def test_a_raise_by_hand_is_not_given_back_for_a_missing_replica_nor_withdrawn_while_it_waits_for_room():
    world = sized(web("230m", "115Mi"), m.quota("q", {"cpu": "2300m"})).resize_by_hand("web-1", m.container("app", "2"))
    assert world.scale("web", 3).settle().cpu("web-1") == ["2"]
    world = sized(web("230m", "115Mi"))
    before = world.pods["web-1"].sizes
    world.resize_by_hand("web-1", m.container("app", "2"))
    world.change("web-1", reported=before, resize=ResizeState("Deferred", "full", world.now)).wait(600)
    assert not world.reconcile_once().resizes


def test_a_kill_that_someone_has_answered_by_hand_raises_nothing_more():
    world = (
        sized(web("230m", "115Mi/200Mi")).oom_kill().wait(5).resize_by_hand("web-0", m.container("app", None, "/500Mi"))
    )
    assert [world.settle().limit(pod) for pod in world.pods] == ["500Mi", "200Mi"]
