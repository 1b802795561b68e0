"""The work of a plan follows the size of the namespace, and what is indexed or remembered is never out of date."""

import pickle
import random
import sys
from dataclasses import replace

import pytest

from benchmarks import plan_shapes, plan_timer
from benchmarks.plan_shapes import NOW
from tests.support import manifests as m
from tests.support.world import World, node
from verticalsizer.allocator import future_pods as future_pods_module
from verticalsizer.allocator.future_pods import future_pods
from verticalsizer.allocator.node_sharing import share_nodes
from verticalsizer.kube.node import Node, NodeLoad, Placement, roomiest
from verticalsizer.kube.owner import Owner
from verticalsizer.kube.pod_spec_hints import Heap
from verticalsizer.kube.quantity import MI, Resource
from verticalsizer.kube.resource_quota import Ledger
from verticalsizer.kube.selector import Selector, SelectorIndex
from verticalsizer.kube.sizes import REQUESTS, Side, Slot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.recommendation import Range
from verticalsizer.model.timing import Timing
from verticalsizer.new_pod_sizing.size_new_pod import size_new_pod
from verticalsizer.recommender.partial_growth import Growth

CPU = Slot("app", Side.REQUEST, Resource.CPU)
WEB = Ref("Deployment", "web")


def calls_to_plan(namespace):
    sizers, snapshot = plan_timer.parse(namespace.objects, NOW)
    usage, calls = plan_timer.steady_usage(namespace.usage, snapshot, NOW), 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event == "call"

    sys.setprofile(count)
    try:
        planned = plan_timer.time_checkout(sizers, snapshot, usage, NOW)
    finally:
        sys.setprofile(None)
    assert planned.resizes or planned.evictions
    return calls


@pytest.mark.parametrize("name", plan_shapes.SHAPES)
def test_four_times_the_input_takes_about_four_times_the_calls(name):
    generate, _ = plan_shapes.SHAPES[name]
    small = calls_to_plan(generate(30))
    assert calls_to_plan(generate(120)) < 4.5 * small


def shrunk_under_a_quota():
    world = World(
        m.deployment("web", m.container("app", "1", "1Gi"), replicas=2, surge=1),
        m.quota("compute", {"requests.cpu": "10"}),
        m.sizer(),
        webhook=True,
    )
    return world.uses("web", 200, 200).settle()


def surge_cpu(sizers, snapshot):
    (surge,) = future_pods(sizers, snapshot).surges
    return surge.costs[0][snapshot.quotas[0]]


def test_the_cost_of_a_surge_is_not_worked_out_again_when_only_the_quota_changes(monkeypatch):
    world, calls, choose_sizes = shrunk_under_a_quota(), [], future_pods_module.choose_sizes
    monkeypatch.setattr(future_pods_module, "choose_sizes", lambda *each: calls.append(each) or choose_sizes(*each))
    sizers, snapshot = world.sizers(), world.snapshot()
    fuller = replace(snapshot, quotas=(snapshot.quotas[0]._replace(used=700),), taken_at=NOW + 1000)
    assert (surge_cpu(sizers, snapshot), surge_cpu(sizers, fuller), len(calls)) == (230, 230, 1)


CHANGES = {
    "a new target": (lambda world: world.uses("web", 400, 200).settle(), 460),
    "a suspended sizer": (lambda world: world.edit_sizer(suspend=True), 1000),
    "a lost status": (lambda world: world.lose_status(), 1000),
    "a webhook that is down": (lambda world: world.fields.update(webhook_serving=False), 1000),
    "a LimitRange that rules the target out": (lambda world: world.put(m.limit_range("r", min={"cpu": "500m"})), 1000),
    "overhead on the newest pod": (lambda world: world.change("web-1", overhead={Resource.CPU: 50}), 280),
    "a VPA": (lambda world: world.put(VPA), 1000),
}
VPA = {"kind": "VerticalPodAutoscaler", "metadata": {"name": "v"}, "spec": {"targetRef": WEB._asdict()}}


@pytest.mark.parametrize(("change", "expected"), CHANGES.values(), ids=CHANGES)
def test_the_remembered_cost_of_a_surge_follows(change, expected):
    world = shrunk_under_a_quota()
    before = world.snapshot()
    assert surge_cpu(world.sizers(), before) == 230
    change(world)
    assert surge_cpu(world.sizers(), replace(world.snapshot(), owners=before.owners)) == expected


def test_what_an_owner_remembers_is_no_part_of_its_value():
    body = m.deployment("web", m.container("app", "1", "1Gi"))
    owner = Owner.parse("Deployment", body)
    owner.memo.call(abs, -1)
    assert pickle.loads(pickle.dumps(owner)) == owner == Owner.parse("Deployment", body)


def test_admission_follows_a_new_status_of_the_same_sizer():
    world = World(
        m.deployment("web", m.container("app", "100m", "1Gi")),
        m.deployment("db", m.container("app", "1", "1Gi")),
        m.quota("compute", {"requests.cpu": "10"}),
        m.sizer(),
    ).uses("web", 800, 200)

    def size_with_headroom(millicores):
        snapshot, pod = world.snapshot(), replace(world.pods["web-0"], sizes={CPU: 100})
        return size_new_pod(world.sizers(), snapshot, pod, WEB, Ledger({snapshot.quotas[0]: millicores}))[CPU]

    world.uses("db", 200, 200).settle()
    assert size_with_headroom(1000) == 1000 - 770  # It leaves room for `db` to be recreated.
    world.uses("db", 400, 200).settle()
    assert size_with_headroom(1000) == 1000 - 540


@pytest.mark.parametrize("seed", range(20))
def test_the_selector_index_finds_each_match_once(seed):
    pick = random.Random(seed)

    def expression():
        operator = pick.choice(["In", "In", "NotIn", "Exists"])
        return {"key": pick.choice("abc"), "operator": operator, "values": pick.choices("xyz", k=2)}

    selectors = [Selector.parse({"matchExpressions": [expression() for _ in range(n % 3)]}) for n in range(30)]
    labels = {key: pick.choice("xyz") for key in pick.sample("abc", 2)}
    candidates = SelectorIndex((selector, n) for n, selector in enumerate(selectors)).candidates(labels)
    found = sorted(n for n in candidates if selectors[n].matches(labels))
    assert found == [n for n, selector in enumerate(selectors) if selector.matches(labels)]


def test_an_overcommitted_node_is_shared_even_if_no_pod_asks_for_more_than_it_has():
    world = World(m.deployment("web", m.container("app", "1", "1Gi")), m.sizer()).uses("web", 870, 890).settle()
    planned = world.reconcile_once()
    (workload,), (allocation,) = planned.workloads, planned.allocations.pods.values()
    boosted = replace(workload, stored=replace(workload.stored, startup_cpu={"app": 1000}, target={CPU: 200}))
    snapshot = replace(world.snapshot(), node_loads={"node": NodeLoad({Resource.CPU: 63_500}, {})})
    shared, _ = share_nodes([allocation], {workload.key: boosted}, snapshot, Timing(world.now))
    assert (allocation.sizes[CPU], shared["web-0"].sizes[CPU]) == (1000, 500)


def test_only_a_node_that_an_earlier_one_outdoes_is_left_out():
    sizes = {"a": ("4", "8Gi"), "same": ("4", "8Gi"), "cpu": ("8", "4Gi"), "less": ("2", "8Gi"), "b": ("8", "8Gi")}
    nodes = [Node.parse(node(name, *size)) for name, size in sizes.items()]
    assert [each.name for each in roomiest(nodes, lambda each: each.allocatable)] == ["a", "cpu", "b"]


@pytest.mark.parametrize(
    ("operator", "values", "expected"),
    [("In", ["a"], ["a"]), ("In", ["gone"], []), ("In", ["a", "b"], ["a", "b"]), ("NotIn", ["a"], ["node", "b"])],
)
def test_the_nodes_that_an_affinity_by_name_allows(operator, values, expected):
    term = {"matchFields": [{"key": "metadata.name", "operator": operator, "values": values}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    allowed = World(node("a"), node("b")).snapshot().allowed_by(Placement.parse(m.pod_spec(affinity=affinity)))
    assert [each.name for each in allowed.nodes] == expected


@pytest.mark.parametrize("seed", range(20))
def test_the_first_step_of_growth_is_the_first_progress_that_changes_a_size(seed):
    pick = random.Random(seed)
    start = {CPU._replace(container=name): pick.randint(1, 3000) for name in "ab"}
    end = {slot: amount + pick.randint(1, 3000) for slot, amount in start.items()}
    ranges = {slot: Range(0, None, pick.choice([1, 1000])) for slot in start}
    growth = Growth.of(start, end, REQUESTS[Resource.CPU], ranges)
    assert growth.at(growth.first_step - 1) == start != growth.at(growth.first_step)


def test_heap_settings_are_found_anywhere_among_many_variables():
    env = [{"name": f"SETTING_{n}", "value": "x"} for n in range(50)]
    env[40] = {"name": "OPTIONS", "value": "-XX:MaxMetaspaceSize=100m"}
    assert Heap.parse({"args": ["--max_old_space_size", "1000"], "env": env}, {}).floor == 1350 * MI
    assert Heap.parse({"args": ["--max-old-space-size", "1000"], "env": env[:40]}, {}).floor == 1250 * MI
