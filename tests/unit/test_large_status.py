"""Tests that the cost of a large sizer's status follows the size of the change."""

import copy
import pickle
from dataclasses import replace

import pytest

from tests.support import manifests as m
from tests.support.world import World
from verticalsizer.api.sizer import Sizer
from verticalsizer.api.slice import Slice
from verticalsizer.kube.pod import Unschedulable
from verticalsizer.kube.times import HOUR, MINUTE
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.status import workload_reports
from verticalsizer.status.sizer_status import planned_status
from verticalsizer.status.workload_reports import EntryCache

AT_TARGET = m.container("app", "23m", "115Mi/200Mi")
FIRST, SECOND = Ref("Deployment", "app0"), Ref("Deployment", "app1")


def settled(workloads, **spec):
    """Each workload has an image of its own, and runs at its target under a quota."""
    names = [f"app{index}" for index in range(workloads)]
    apps = (m.deployment(name, AT_TARGET | {"image": name}) for name in names)
    world = World(*apps, m.sizer(**spec), m.quota("q", {"requests.cpu": "50", "requests.memory": "200Gi"}))
    for name in names:
        world.uses(name, 20, 100, days=2)
    world.reconcile_once()
    return world


def writes(world):
    world.reconcile_once()
    return world.status_writes


def with_pending_pod(world, **fields):
    world.scale("app0", 2).create("app0-1")
    return world.change("app0-1", phase="Pending", created=world.now, ready_since=None, reported={}, **fields)


def test_one_more_replica_among_a_thousand_workloads_writes_nothing():
    world = settled(1000)
    assert world.status()["Sized"] == "True AtTarget"
    assert writes(world.scale("app0", 2)) == 0
    assert writes(with_pending_pod(world)) == 0
    assert writes(world.create("app0-1")) == 0


def test_a_small_sizer_shows_one_more_replica_at_once():
    world = with_pending_pod(settled(100))
    assert (writes(world), world.status()["Sized"]) == (1, "False PodPending")


def test_a_large_sizer_shows_its_replicas_within_the_hour():
    world = settled(101).scale("app0", 2).create("app0-1")
    assert writes(world) == 0
    assert (writes(world.wait(HOUR + 1)), world.status().body["workloads"][0]["pods"]) == (1, 2)


def test_one_more_replica_in_a_message_writes_nothing():
    world = settled(101, mode="Recommend", cpu={"paddingPercent": 100})
    assert "Deployment app0, pod app0-0:" in world.status().message("Sized")
    assert writes(world.scale("app0", 2).create("app0-1")) == 0


def test_each_turn_of_the_rate_limit_does_not_rewrite_a_large_status_but_the_end_does():
    world = settled(101).edit_sizer(cpu={"paddingPercent": 100})
    resize = world.resize
    world.resize = lambda resizes, _: resize(resizes[:40])
    assert [writes(world) for _ in range(4)] == [1, 0, 0, 1]
    assert world.status()["Sized"] == "True AtTarget"


NEWS = {
    "a pod that stays pending": (lambda world: with_pending_pod(world).wait(3 * MINUTE), "False PodPending"),
    "a pod with no node": (
        lambda world: with_pending_pod(world, node=None, unschedulable=Unschedulable(world.now, False)),
        "False PodPending",
    ),
    "an OOM kill in a new pod": (lambda world: world.create("app0-1").oom_kill("app0-1"), "False Resizing"),
    "a new target": (lambda world: world.uses("app7", 200, 100, days=2), "False Resizing"),
}


@pytest.mark.parametrize(("change", "sized"), NEWS.values(), ids=NEWS)
def test_a_large_sizer_writes_news_at_once(change, sized):
    world = change(settled(101))
    assert (writes(world), world.status()["Sized"]) == (1, sized)


@pytest.mark.parametrize(("workloads", "rendered_again"), [(49, 49), (50, 1)])
def test_the_cache_renders_only_what_changed_and_gives_the_same_status(monkeypatch, workloads, rendered_again):
    world, cache, rendered = settled(workloads), EntryCache(), []
    sizer, real = world.sizers()[0], workload_reports.workload_entry
    monkeypatch.setattr(workload_reports, "workload_entry", lambda *given: rendered.append(1) or real(*given))

    def status(result, **options):
        rendered.clear()
        return planned_status(
            sizer, result.plan, result.selection, world.now, has_webhook=False, outage=None, **options
        )

    assert status(world.reconcile(), entry_cache=cache) is None
    result = world.uses("app7", 200, 100, days=2).reconcile()
    assert status(result).to_json() == status(result, entry_cache=cache).to_json()
    assert len(rendered) == rendered_again
    cache.keep_only([])
    assert not cache.reports(sizer.name)


@pytest.fixture
def body():
    return settled(2).objects["VerticalSizer", "sizer"]


def test_parsing_again_reuses_what_has_not_changed(body):
    earlier, body = Sizer.parse(body), copy.deepcopy(body)
    body["status"]["workloads"][1]["containers"][0]["target"]["requests"]["cpu"] = "1"
    sizer = Sizer.parse(body, earlier)
    assert sizer == Sizer.parse(body)
    assert sizer.spec is earlier.spec
    assert sizer.status.workloads[0] is earlier.status.workloads[0]
    assert sizer.stored[FIRST] is earlier.stored[FIRST]
    assert sizer.stored[SECOND] != earlier.stored[SECOND]


def test_an_edit_hides_the_targets_until_status_is_written_for_it(body):
    before = Sizer.parse(body)
    body["metadata"]["generation"], body["spec"]["mode"] = 2, "Recommend"
    edited = Sizer.parse(body, before)
    assert (edited.spec.mode, edited.stored[FIRST]) == ("Recommend", before.stored[FIRST].baseline())
    assert Sizer.parse(body, edited).stored[FIRST] is edited.stored[FIRST]
    body["status"]["observedGeneration"] = 2
    assert Sizer.parse(body, edited).stored[FIRST] is before.stored[FIRST]


def test_a_slice_keeps_its_readable_entries_and_a_sizer_with_slices_can_be_pickled(body):
    moved = body["status"]["workloads"].pop()
    metadata = {"name": "slice", "ownerReferences": [{"uid": "1"}]}
    written = {
        "metadata": metadata,
        "index": "first",
        "observedGeneration": 1,
        "workloads": [{"kind": "Job"}, 3, moved],
    }
    slice_ = Slice.parse(written)
    assert Slice.parse(written, slice_).entries[0] is slice_.entries[0]
    sizer = replace(Sizer.parse(body), uid="1").with_slices([slice_])
    assert [ref for ref, state in sizer.stored.items() if state.target] == [FIRST, SECOND]
    assert pickle.loads(pickle.dumps(sizer)) == sizer
    assert list(sizer.with_slices([]).stored) == [FIRST]
