"""Tests heap settings, annotations, start-up CPU, and special cases such as DaemonSets and Jobs."""

import numpy as np
import pytest

from tests.support import manifests as m
from tests.support.usage import flat_usage
from tests.support.world import NOW, World, node
from verticalsizer.kube.pod_spec_hints import Heap
from verticalsizer.kube.quantity import MI, Resource
from verticalsizer.kube.times import format_time


def env(name, value):
    return {"env": [{"name": name, "value": value}]}


def world_of(size=("1", "4Gi/4Gi"), fields=None, annotations=None, usage=None, objects=(), **spec):
    web = m.deployment("web", m.container("app", *size, **fields or {}), annotations=annotations)
    return World(web, m.sizer(**spec), *objects, webhook=True).uses(
        "web", **{"millicores": 200, "mib": 100} | (usage or {})
    )


HEAPS = {
    "-Xmx in args": ({"args": ["-Xmx2g"]}, 2560),
    "in a shell command": ({"command": ["sh", "-c", "exec java -Xms1G -Xmx2048M -jar a.jar"]}, 2560),
    "in the environment": (env("JAVA_TOOL_OPTIONS", "-XX:MaxHeapSize=262144k"), 384),
    "Go": (env("GOMEMLIMIT", "1000MiB"), 1100),
    "Go with no limit": (env("GOMEMLIMIT", "off"), 0),
    "Node.js": (env("NODE_OPTIONS", "--max-old-space-size=1024"), 1280),
    "Node.js in two words": ({"args": ["--max_old_space_size", "1024"]}, 1280),
    "a variable": ({"args": ["-Xmx$(HEAP)m"]}, 0),
}


@pytest.mark.parametrize(("container", "mib"), HEAPS.values(), ids=HEAPS)
def test_heap_settings(container, mib):
    assert Heap.parse(container, {}).floor == mib * MI


def test_the_limit_stays_above_the_heap_and_a_larger_heap_counts_at_once():
    world = world_of(fields={"args": ["-Xmx2g"]}, usage={"mib": 900}, memory=m.FIT["memory"]).settle()
    assert (world.size()[1], world.status().caps()) == ("1035Mi/2560Mi", {"memory Heap"})
    world.put(m.deployment("web", m.container("app", "1", "4Gi/4Gi", args=["-Xmx3g"])))
    assert world.new_size()[1] == "1035Mi/3840Mi"


RELATIVE = [
    {"args": ["-XX:MaxRAMPercentage=75"]},
    {"env": [{"name": "GOMEMLIMIT", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory"}}}]},
]


@pytest.mark.parametrize("fields", RELATIVE)
@pytest.mark.parametrize("share", [0.3, 0.8])
def test_a_heap_that_follows_the_limit_is_not_ratcheted(fields, share):
    world = world_of(("1", "1000Mi/1000Mi"), fields)
    for _ in range(3):
        limit = int(world.size()[1].split("/")[1].removesuffix("Mi"))
        world.uses("web", 200, limit * share).create("web-0").settle()
    assert limit == 1000


SETTINGS = {
    "a minimum": ({"annotations": {"verticalsizer.io/min-cpu": "400m"}}, ("400m", "115Mi/4Gi")),
    "a minimum beats maxAllowed": (
        {"annotations": {"verticalsizer.io/min-memory.app": " 1Gi"}, "memory": {"maxAllowed": "500Mi"}},
        ("230m", "1Gi/1Gi"),
    ),
    "an opt-out": ({"annotations": {"verticalsizer.io/ignore": "True"}}, ("1", "4Gi/4Gi")),
    "memory left alone for one container": (
        {"containers": [{"name": "app", "memory": {"managed": False}}]},
        ("230m", "4Gi/4Gi"),
    ),
    "shrinking off": ({"memory": {"shrink": False}}, ("230m", "4Gi/4Gi")),
    "shrinking off still grows": ({"cpu": {"shrink": False}, "usage": {"millicores": 2000}}, ("2300m", "115Mi/4Gi")),
}


@pytest.mark.parametrize(("options", "after"), SETTINGS.values(), ids=SETTINGS)
def test_running_and_new_pods_follow_the_setting(options, after):
    world = world_of(**options).settle()
    assert (world.size(), world.new_size()) == (after, after)


@pytest.mark.parametrize(
    ("key", "value"),
    [("min-memory", "512m"), ("min-cpu", "1Gi"), ("min-cpu", "250"), ("min-gpu", "1"), ("ignore", "yes")],
)
def test_a_wrong_annotation_is_named_and_changes_nothing(key, value):
    world = world_of(annotations={f"verticalsizer.io/{key}": value}).settle()
    assert (world.size(), world.new_size()) == (("1", "4Gi/4Gi"),) * 2
    assert f"annotation verticalsizer.io/{key}" in world.status().message("Sized")


def test_ignore_before_drops_a_load_test():
    for spec, limit in (({}, "115Mi/1800Mi"), ({"ignoreBefore": format_time(NOW - 7 * 86400)}, "115Mi/200Mi")):
        world = world_of(memory=m.FIT["memory"], **spec)
        world.samples["web"]["app"].samples[Resource.MEMORY].values[100] = 900 * 2**20
        assert world.settle().size()[1] == limit


def test_a_new_workload_gets_an_estimate_from_the_same_image():
    world = world_of(objects=[m.deployment("new", m.container(), replicas=0)], qosClass="Burstable").settle()
    status = world.status()
    assert (status.container("new")["estimatedFrom"], world.new_size("new")) == ("Deployment web", ("230m", "115Mi"))
    assert world.put(m.deployment("newer", m.container())).new_size("newer") == ("230m", "115Mi")
    assert world.put(m.deployment("other", m.container(image="other"))).new_size("other") == (None, None)
    assert world.put(m.deployment("stated", m.container("app", "5m"))).new_size("stated") == ("5m", None)
    assert "estimatedFrom" not in world.uses("new", 400, 100).settle().status().container("new")


def test_each_nodes_pod_of_a_daemon_set_gets_what_it_needs():
    agent = m.workload("DaemonSet", "web", m.container("app", "1", "500Mi"), spec={"replicas": 100})
    world = World(agent, m.sizer(), *(node(f"n{i}") for i in range(100))).uses("web", 200, 900)
    world.usage_fields["web"] = {
        "by_node": {f"n{i}": {"app": flat_usage(NOW, 200, 900 if i < 5 else 100)} for i in range(100)}
    }
    for index in range(100):
        world.change(f"web-{index}", node=f"n{index}")
    assert [world.settle().size(pod)[1] for pod in ("web-0", "web-99")] == ["1035Mi", "115Mi"]
    assert [each["count"] for each in world.status().body["workloads"][0]["perNode"]] == [95, 5]


HEAVY_START = {"millicores": 20, "starts": {NOW - 9000: 1.5}, "first_minutes": {NOW // 300 * 300 - 9000: 0.3}}
STARTS = {
    "Burstable": ({"size": ("2", "115Mi")}, "23m", "1500m"),
    "a limit covers the start for good": ({"size": ("100m/500m", "115Mi")}, "23m/1725m", "1500m/1725m"),
    "Guaranteed": ({"size": ("1900m/1900m", "115Mi/115Mi"), "qosClass": "Guaranteed"}, "100m/100m", "1500m/1500m"),
    "maxAllowed": ({"size": ("2", "115Mi"), "cpu": {"maxAllowed": 1}}, "23m", "1"),
    "a quota": ({"size": ("20m", "115Mi"), "objects": [m.quota("q", {"cpu": "700m"})]}, "23m", "700m"),
}


@pytest.mark.parametrize(("options", "steady", "starting"), STARTS.values(), ids=STARTS)
def test_a_start_gets_the_cpu_of_earlier_ones_and_gives_it_back(options, steady, starting):
    world = world_of(usage=HEAVY_START, **options).settle()
    assert world.cpu("web-0") == [steady]
    del world.pods["web-0"]
    assert world.create("web-0").change("web-0", ready_since=None).cpu("web-0") == [starting]
    assert not world.reconcile_once().resizes
    assert (world.status()["Sized"], world.status().target()[0]) == ("False Starting", steady)
    world.change("web-0", ready_since=world.now).wait(60).reconcile_once()
    assert world.cpu("web-0") == [steady]


def test_without_the_webhook_a_starting_pod_is_raised_in_place():
    world = world_of(("23m", "115Mi"), usage=HEAVY_START).change("web-0", ready_since=None)
    assert world.settle().cpu("web-0") == ["1500m"]


def test_with_no_earlier_start_to_go_by_cpu_is_not_lowered_before_the_pod_is_ready():
    assert world_of().change("web-0", ready_since=None).settle().size() == ("1", "115Mi/4Gi")


def test_a_jobs_first_minutes_are_its_usage():
    world = World(m.workload("CronJob", "web", m.container("app", "1", "1Gi")), m.sizer())
    world.uses("web", 0, 100, first_minutes={NOW // 300 * 300 - day * 86400: 0.4 for day in range(4)})
    world.samples["web"]["app"].samples[Resource.CPU].values[:] = np.nan
    assert world.settle().status().target()[0] == "460m"
