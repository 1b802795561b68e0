"""Tests how node capacity limits sizes, with the real scheduler, and the real kubelet if there is one."""

import pytest

from sandbox import wait_until
from tests.support import manifests as m
from tests.support.stage import Stage
from verticalsizer.kube.quantity import parse_quantity


def app(name, cpu, **fields):
    return m.deployment(name, m.container("app", cpu, "115Mi"), **fields)


@pytest.fixture
def neighbour(stage):
    other = Stage(stage.box, stage.prometheus, stage.operators, "neighbour-")
    yield other
    other.close()


def node_of(stage, pod):
    allocatable = stage.box.api.get(f"/api/v1/nodes/{pod['spec']['nodeName']}")["status"]["allocatable"]
    return [parse_quantity(allocatable[resource]) for resource in ("cpu", "memory")]


def requested(stage):
    sizes = stage.sizes("a") + stage.sizes("b")
    return [sum(parse_quantity(size[index].split("/")[0]) for size in sizes) for index in (0, 1)]


def test_fill_node_ends_with_a_full_node_and_gives_room_back(stage, neighbour):
    (pod,) = stage.start(app("a", "100m"), 200, 100)
    stage.start(m.deployment("b", m.container("app", "100m/100m", "115Mi/115Mi")), 200, 100)
    cpu, memory = node_of(stage, pod)
    stage.operate(m.sizer(fillNode={"stepPercent": 100}), webhook=True)

    wait_until("a full node", lambda: requested(stage)[0] == cpu and memory - requested(stage)[1] < 2**20 * 1000, 120)
    assert stage.await_sized().target("a") == ("230m", "115Mi")
    stage.assert_quiet()
    assert abs(parse_quantity(stage.cpu("a")[0]) - cpu / 2) <= 0.1 * cpu
    assert stage.classes("a") + stage.classes("b") == ["Burstable", "Guaranteed"]
    conditions = {c["type"] for name in "ab" for c in stage.pods(name)[0]["status"]["conditions"]}
    assert not {"PodResizePending", "PodResizeInProgress"} & conditions

    neighbour.apply(app("web", "1"))
    neighbour.running()
    wait_until("a full node again", lambda: requested(stage)[0] == cpu - 1000)


def test_a_new_pod_is_not_grown_into_preempting_another(stage):
    (victim,) = stage.start(app("low", "900m", priorityClassName="low"), 780, 100)
    cpu, _ = node_of(stage, victim)
    stage.start(app("web", "100m", priorityClassName="high"), (cpu - 1100) / 1.15, 100)
    stage.operate(m.sizer(), webhook=True)
    stage.await_sized()
    stage.kubectl("scale", "deployment/web", "--replicas=2")
    stage.running(count=2)
    assert stage.pods("low")[0]["metadata"]["uid"] == victim["metadata"]["uid"]


def test_growth_is_given_back_for_a_replica_that_finds_no_node(stage):
    stage.apply(app("web", "100m"))
    (pod,) = stage.running()
    cpu, _ = node_of(stage, pod)
    stage.write_usage(pod["metadata"]["name"], cpu, 100)
    stage.operate(m.sizer(), webhook=True)
    stage.await_sized()
    stage.kubectl("scale", "deployment/web", "--replicas=2")
    stage.running(count=2)
    stage.await_status(Sized="False NodeFull")
    assert sum(map(parse_quantity, stage.cpu())) <= cpu
    stage.assert_quiet()
