"""Tests that a reconcile reuses the results of unchanged workloads, and that this changes no decision."""

import copy
import random
from dataclasses import fields

import pytest

from tests.support import manifests as m
from tests.support.simulation import Simulation
from tests.support.world import World
from verticalsizer.kube.container_state import ContainerState, Run
from verticalsizer.kube.owner import CreateFailure
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.times import HOUR
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.workload_inputs import WorkloadObjects
from verticalsizer.reconciler.interfaces import StatusWrite
from verticalsizer.reconciler.plan_cache import PlanCache

NAMES = ("a", "b", "c")
APP = m.container("app", "100m/1", "100Mi/200Mi")


def cached_world(*objects, max_renewals=150, replicas=1, **spec):
    apps = (m.deployment(name, APP, replicas=replicas) for name in NAMES)
    world = World(*apps, m.sizer(**spec), *objects, webhook=True)
    world.plan_cache = PlanCache(min_workloads=len(NAMES), max_renewals=max_renewals)
    for name in NAMES:
        world.uses(name, 87, 87)
    return world


def planned_anew(world, change):
    """Return the workloads for which a reconcile after the change has any new result."""

    def results(plan):
        return {
            w.ref.name: (w, plan.stats[w.key], plan.findings[w.key], plan.recommendations[plan.main_set(w).key])
            for w in plan.workloads
        }

    before = results(world.reconcile_once())
    change(world)
    after = results(world.reconcile_once())
    return "".join(name for name in after if list(map(id, after[name])) != list(map(id, before[name])))


def quota(cpu):
    return m.quota("quota", {"requests.cpu": cpu, "requests.memory": "100Gi"})


CHANGES = {
    "time and samples": (lambda world: world.wait(HOUR).uses("a", 500, 87), ""),
    "one more replica, which changes what the quota has used": (lambda world: world.scale("b", 2).create("b-1"), "b"),
    "a stored need that has drifted": (lambda world: world.status().container("a").update(need={}), ""),
    "a stored target": (lambda world: world.status().container("a").update(target={}), "a"),
    "a kill": (lambda world: world.oom_kill("c-0"), "c"),
    "an autoscaler": (lambda world: world.put(m.hpa("a", "cpu")), "a"),
    "history that is loaded again": (lambda world: world.usage_fields.update(b={"loading": True}), "b"),
    "an edit of the sizer": (lambda world: world.edit_sizer(minHistory="2h"), "abc"),
    "an edit of the quota": (lambda world: world.put(quota("20")), "abc"),
    "an outage": (lambda world: setattr(world, "outage", True), "abc"),
    "expiry of one": (lambda world: world.plan_cache.expire([Ref("Deployment", "b")]), "b"),
    "expiry of the unsettled": (lambda world: world.plan_cache.expire_unsettled(), ""),
    "expiry of all": (lambda world: world.plan_cache.expire_all(), "abc"),
}


@pytest.mark.parametrize(("change", "names"), CHANGES.values(), ids=CHANGES)
def test_only_the_workloads_that_a_change_concerns_are_planned_anew(change, names):
    assert planned_anew(cached_world(quota("10")).settle(), change) == names


def test_a_small_namespace_keeps_nothing():
    world = cached_world()
    world.plan_cache = PlanCache(min_workloads=len(NAMES) + 1)
    assert (planned_anew(world.settle(), lambda _: None), world.plan_cache.selection) == ("abc", None)


def test_each_field_of_a_snapshot_is_compared_or_hidden_from_the_guards():
    """A new field needs a place in `planner/split_snapshot.py`."""
    shared = {"namespace", "quotas", "pod_counts", "limit_rules", "webhook_serving", "lowers_memory_limits"}
    until_expiry, hidden = {"nodes", "taken_at"}, {"node_loads", "pending_elsewhere"}
    assert {each.name for each in fields(Snapshot)} == {*WorkloadObjects._fields, *shared, *until_expiry, *hidden}


def resized(result):
    return "".join(resize.workload.ref.name for resize in result.plan.resizes)


def waiting_for_the_rate_limit():
    world = cached_world()
    for name in NAMES:
        world.uses(name, 500, 87)
    world.resize = lambda *_: ()
    world.reconcile()
    return world


def test_after_a_write_of_new_targets_the_workloads_are_planned_again_in_turn():
    world = waiting_for_the_rate_limit()
    world.plan_cache.max_renewals = 1
    results = [world.reconcile() for _ in NAMES]
    assert [(resized(each), each.has_more_to_plan) for each in results] == [("a", True), ("ab", True), ("abc", False)]


def test_expired_results_are_renewed_in_turn_and_nothing_is_sent_from_them():
    world = waiting_for_the_rate_limit()
    assert resized(world.reconcile()) == "abc"

    world.plan_cache.max_renewals = 1
    world.plan_cache.expire([Ref("Deployment", "c")])
    world.plan_cache.expire_unsettled()
    results = [world.reconcile() for _ in NAMES]
    assert [(resized(each), each.has_more_to_plan) for each in results] == [("c", True), ("ac", True), ("abc", False)]


def test_a_rescue_does_not_wait_for_its_turn():
    world = cached_world().settle()
    world.plan_cache.max_renewals = 0
    world.plan_cache.expire_all()
    result = world.oom_kill("c-0").reconcile()
    assert (world.limit("c-0"), result.has_more_to_plan, result.is_settled) == ("300Mi", True, False)


def test_no_pod_is_evicted_for_an_expired_result():
    world = cached_world(replicas=2, mode="InPlaceOrRecreate", qosClass="Guaranteed")
    world.check_disruption = lambda action: action.cause  # A PodDisruptionBudget objects.
    world.settle()
    del world.check_disruption
    world.plan_cache.max_renewals = 0
    world.plan_cache.expire([Ref("Deployment", "b")])
    world.reconcile()
    assert [action.workload.ref.name for action in world.disruptions] == ["a", "c"]


def test_an_old_result_is_renewed_before_it_takes_freed_quota():
    world = cached_world(quota("300m")).uses("a", 500, 87).settle()
    del world.scale("b", 0).wait(HOUR).uses("a", 87, 87).pods["b-0"]
    first, second = world.reconcile(), world.reconcile()
    assert (first.has_more_to_plan, second.has_more_to_plan, world.cpu("a-0")) == (True, False, ["100m/1"])


def test_the_other_replicas_follow_a_canary_once_its_period_has_passed():
    world = cached_world(replicas=2).uses("a", 20, 87)
    for _ in range(4):
        world.reconcile()
    assert world.cpu("a-0", "a-1") == ["23m/1", "100m/1"]
    world.wait(400).plan_cache.expire_unsettled()
    world.reconcile()
    assert world.cpu("a-0", "a-1") == ["23m/1", "23m/1"]


def test_every_workload_that_fills_its_node_takes_its_step():
    world = cached_world(max_renewals=1, fillNode={"stepPercent": 50})
    world.resize = lambda *_: ()
    world.reconcile()
    world.reconcile()
    world.plan_cache.expire_unsettled()
    assert resized(world.reconcile()) == "abc"


def test_guard_state_that_could_not_be_stored_is_stored_before_its_resize():
    world = cached_world(replicas=2).settle().uses("a", 20, 87)
    world.plan_cache.expire_all()
    world.write_status = lambda *_: StatusWrite.FAILED
    for _ in range(2):
        world.reconcile()
        assert not world.sent
    del world.write_status
    world.reconcile()
    assert (world.status().body["workloads"][0]["guards"]["trial"]["pod"], len(world.sent)) == ("a-0", 1)


def test_new_samples_expire_the_workloads_that_borrow_them():
    world = cached_world(m.deployment("new", m.container("app", None, None))).settle()
    assert planned_anew(world, lambda world: world.plan_cache.expire([Ref("Deployment", "a")])) == "anew"


def _something_happens(world, rng):
    """Only a wait or new samples are announced to the cache. It must notice the rest by itself."""
    name = rng.choice(NAMES)
    pod = next((pod.name for pod in world.pods_of(name)), None)

    def toggle(body):
        if not world.objects.pop((body["kind"], body["metadata"]["name"]), None):
            world.put(body)

    def wait():
        world.wait(rng.choice([60, 400, 2 * HOUR])).plan_cache.expire_all()

    def use():
        world.uses(name, rng.choice([20, 200, 900]), rng.choice([30, 150])).plan_cache.expire([Ref("Deployment", name)])

    def refuse():
        failures = [CreateFailure.parse(rng.choice(["denied", "exceeded quota"]))]
        world.fields["create_failures"] = {Ref("ReplicaSet", name): failures}

    def edit():
        world.edit_sizer(mode=rng.choice(["InPlace", "InPlaceOrRecreate", "Initial"]), **rng.choice([{}, m.FIT]))

    killed = ContainerState(1, world.now, world.now, Run(world.now - HOUR, world.now, 137))
    target = {"targetRef": {"kind": "Deployment", "name": name}}
    events = [
        wait,
        use,
        refuse,
        edit,
        lambda: world.scale(name, rng.randint(0, 3)),
        lambda: world.put(m.deployment(name, m.container("app", rng.choice(["50m/1", "1/1"]), "200Mi/200Mi"))),
        lambda: world.put(quota(rng.choice(["1", "2", "100"]))),
        lambda: toggle(m.hpa(name, "cpu")),
        lambda: toggle({"kind": "VerticalPodAutoscaler", "metadata": {"name": name}, "spec": target}),
        lambda: toggle(m.limit_range("range", min={"cpu": "50m"}, max={"memory": "250Mi"})),
        lambda: toggle(m.sizer("older", app=name, mode="Recommend")),
        lambda: pod and world.report(pod, killed),
        lambda: pod and world.change(pod, refused_at=world.now, created=world.now + 1),
        lambda: pod and world.pods.pop(pod),
        lambda: world.objects["VerticalSizer", "sizer"].pop("status", None),
        lambda: world.usage_fields.update({name: {"loading": rng.random() < 0.5}}),
        lambda: world.fields.update(webhook_serving=rng.random() < 0.5, lowers_memory_limits=rng.random() < 0.5),
        lambda: setattr(world, "outage", rng.random() < 0.3),
    ]
    rng.choice(events)()


@pytest.mark.parametrize("seed", range(20))
def test_a_reconcile_writes_the_same_with_and_without_the_cache(seed):
    rng = random.Random(seed)
    plain = Simulation(*(m.deployment(name, APP, replicas=2) for name in NAMES), m.sizer(), quota("2"))
    for name in NAMES:
        plain.uses(name, 200, 100)
    cached = copy.deepcopy(plain)
    plain.plan_cache, cached.plan_cache = PlanCache(min_workloads=len(NAMES) * 10), PlanCache(min_workloads=0)
    for _ in range(40):
        event = rng.random()
        for world in (plain, cached):
            if event < 0.6:
                _something_happens(world, random.Random(event))
            world.run_controllers()
            world.reconcile_once()
        assert (cached.objects, cached.pods) == (plain.objects, plain.pods)
        assert (cached.sent, cached.disruptions) == (plain.sent, plain.disruptions)
