"""Tests how entries are shared out between a status and its slices, and that an interrupted write loses none."""

import json
import random
from itertools import count

import pytest

from tests.support import manifests as m
from tests.support.world import NOW, World
from verticalsizer.api.sizer import Sizer
from verticalsizer.api.slice import Slice
from verticalsizer.api.status import WorkloadStatus
from verticalsizer.kube.times import HOUR
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.timing import Timing
from verticalsizer.planner.plan import plan
from verticalsizer.planner.select import select
from verticalsizer.reasons import Cause, Reason
from verticalsizer.status.former_workloads import former_workloads
from verticalsizer.status.sizer_status import failed_status, planned_status
from verticalsizer.status.slices import SliceDeletion, SliceWrite, StatusPatch, is_write_unfinished, status_writes

SIZE = {"requests": {"cpu": "200m", "memory": "64Mi"}, "limits": {"memory": "1Gi"}}


@pytest.fixture
def small_objects(monkeypatch):
    """About twelve entries fit in a status, and three in a slice."""
    monkeypatch.setattr("verticalsizer.status.size_limit._MAX_WORKLOAD_BYTES", 4000)
    monkeypatch.setattr("verticalsizer.status.slices._FULL_BYTES", 1200)
    monkeypatch.setattr("verticalsizer.status.slices._OVERFULL_BYTES", 1500)


def entry(name, image="app:1", containers=1):
    each = [{"name": f"c{index}", "image": image, "template": SIZE, "target": SIZE} for index in range(containers)]
    return WorkloadStatus.model_validate({"kind": "Deployment", "name": str(name), "pods": 2, "containers": each})


class Store:
    """One sizer and its slices, which takes writes as the API server does."""

    def __init__(self, uid="1", name="sizer"):
        self.body = m.sizer() | {"metadata": {"name": name, "uid": uid, "generation": 1}, "status": {}}
        self.slices, self.versions = {}, count()

    def sizer(self):
        return Sizer.parse(self.body).with_slices(map(Slice.parse, self.slices.values()))

    def writes_for(self, entries):
        sizer = self.sizer()
        former = former_workloads(sizer.status, {each.ref for each in entries}, NOW)
        fields = {"workloads": list(entries), "former_workloads": former, "observed_generation": sizer.generation}
        return status_writes(sizer, sizer.status.changed(**fields))

    def apply(self, writes):
        for write in writes:
            match write:
                case StatusPatch(patch):
                    merged = self.body["status"] | patch
                    self.body["status"] = {key: value for key, value in merged.items() if value is not None}
                case SliceWrite(name, body):
                    present = self.slices.get(name, {"metadata": {}})
                    assert body["metadata"].get("resourceVersion") == present["metadata"].get("resourceVersion")
                    metadata = body["metadata"] | {"resourceVersion": str(next(self.versions))}
                    self.slices[name] = body | {"metadata": metadata}
                case SliceDeletion(name):
                    del self.slices[name]
        return self

    def write(self, entries):
        return self.apply(self.writes_for(entries))

    def entries(self):
        return {each.ref: each for each in self.sizer().status.workloads}

    def parts(self):
        return [each["workloads"] for each in (self.body["status"], *self.slices.values())]


def kinds(writes):
    return [type(each) for each in writes]


def test_entries_that_fit_are_one_patch_of_the_whole_status():
    sizer = Store().sizer()
    status = sizer.status.changed(workloads=[entry(index) for index in range(1000)])
    assert status_writes(sizer, status) == [StatusPatch(status.to_json())]


def test_ten_thousand_workloads_are_all_stored_in_small_objects():
    model = entry("", containers=3)
    store = Store().write([model.changed(name=f"app-{index}") for index in range(10_000)])
    assert len({each["name"] for part in store.parts() for each in part}) == 10_000
    assert max(len(json.dumps(part, separators=(",", ":"))) for part in store.parts()) < 205_000
    assert store.body["status"]["slices"] == len(store.slices)


@pytest.mark.usefixtures("small_objects")
class TestWithSmallObjects:
    def test_a_change_rewrites_one_slice_after_a_patch_without_entries(self):
        entries = [entry(index) for index in range(30)]
        store = Store().write(entries)
        entries[20] = entry(20, "app:2")
        patch, write = store.writes_for(entries)
        assert "workloads" not in patch.status_json
        assert entries[20].to_json() in write.body["workloads"]
        assert (store.sizer().workload_count, store.sizer().pod_count) == (30, 60)

    def test_entries_return_to_status_only_with_a_margin(self):
        entries = [entry(index) for index in range(10, 40)]
        most = 4000 // entries[0].json_size
        assert not Store().write(entries[:most]).slices
        store = Store().write(entries).write(entries[:most])
        assert store.slices
        assert not store.write(entries[:8]).slices
        assert ("slices" in store.body["status"], len(store.body["status"]["workloads"])) == (False, 8)

    def test_a_recreated_sizer_neither_reads_nor_overwrites_the_old_slices(self):
        entries = [entry(index) for index in range(30)]
        old, new = Store("1").write(entries), Store("2")
        new.slices = dict(old.slices)
        assert not new.sizer().stored
        assert len(new.write(entries).slices) == 2 * len(old.slices)

    def test_a_slice_of_a_sizer_with_the_longest_name_has_a_valid_name(self):
        store = Store(name="a" * 229 + "." + "b" * 23).write([entry(index) for index in range(30)])
        assert store.slices
        assert all(len(name) <= 253 and ".-" not in name for name in store.slices)

    def test_a_slices_targets_count_only_for_its_own_generation(self):
        entries = [entry(index) for index in range(30)]
        store = Store().write(entries)
        store.body["metadata"]["generation"] = 2
        patch, first, *_ = store.writes_for(entries)
        sizer = store.apply([patch, first]).sizer()
        current = {each["name"] for each in (*store.body["status"]["workloads"], *first.body["workloads"])}
        assert {ref.name for ref, state in sizer.stored.items() if state.target} == current
        assert all(state.template for state in sizer.stored.values())
        assert is_write_unfinished(sizer)

    def test_a_patch_that_keeps_failing_piles_up_no_slices(self):
        entries = [entry(index) for index in range(30)]
        store, numbers = Store().write(entries[:12]), set()
        for _ in range(4):
            writes = store.writes_for(entries)
            numbers.add(len(store.apply(writes[: kinds(writes).index(StatusPatch)]).slices))
        assert len(numbers) == 1
        assert store.slices

    def test_a_failed_reconcile_marks_the_entries_in_slices_stale_once(self):
        store, cause = Store().write([entry(index) for index in range(30)]), Cause(Reason.CLUSTER_ERROR, "No answer")
        store.apply(status_writes(store.sizer(), failed_status(store.sizer(), cause, NOW)))
        assert [state.stale for state in store.sizer().stored.values()] == [{"c0"}] * 30
        assert failed_status(store.sizer(), cause, NOW + 60) is None

    @pytest.mark.parametrize("seed", range(15))
    def test_interrupted_writes_lose_no_entry_and_converge(self, seed):
        rng, store, wanted, versions = random.Random(seed), Store(), {}, {}
        for step in range(15):
            share_kept = rng.choice([1, 0.9, 0.9, 0.3])
            wanted = {ref: each for ref, each in wanted.items() if rng.random() < share_kept}
            for name in rng.sample(range(40), rng.choice([0, 1, 3, 20])):
                wanted[Ref("Deployment", str(name))] = entry(name, str(step) * rng.choice([1, 1, 1, 300, 900]))
            store.body["metadata"]["generation"] += rng.random() < 0.1
            for ref, each in wanted.items():
                versions.setdefault(ref, []).append(each)

            writes, before = store.writes_for(wanted.values()), store.sizer()
            assert kinds(writes).count(StatusPatch) == 1
            made = rng.choice([len(writes), rng.randrange(len(writes))])
            for write in writes[:made]:
                sizer = store.apply([write]).sizer()
                assert sizer.stored.keys() >= before.stored.keys()
                assert all(each in versions[each.ref] for each in sizer.status.workloads)
                assert {each.ref for each in before.status.workloads} & wanted.keys() <= store.entries().keys()
            if made == len(writes):
                assert store.entries() == wanted
                assert not is_write_unfinished(store.sizer())
                assert kinds(store.writes_for(wanted.values())) == [StatusPatch]
                former = [each["name"] for each in store.body["status"]["formerWorkloads"]]
                assert len(former) == len(set(former))
                versions = {ref: [each] for ref, each in wanted.items()}  # No older copy may come back from now on.

    def test_drifted_usage_reaches_the_slices_in_the_next_hour_and_not_with_every_write(self):
        names = [f"app{index}" for index in range(12)]
        world = World(*(m.deployment(name, m.container("app", "230m", "115Mi")) for name in names))
        store = Store()

        def write(millicores):
            for name in names:
                world.uses(name, millicores, 100, days=2)
            sizer, snapshot = store.sizer(), world.snapshot()
            selection = select([sizer], snapshot)
            made = plan(selection, snapshot, world.usage(snapshot, selection.usage_query), Timing(world.now), {})
            status = planned_status(sizer, made, selection, world.now, has_webhook=False, outage=None)
            writes = status_writes(sizer, status) if status else []
            store.apply(writes)
            return kinds(writes).count(SliceWrite)

        assert write(200) == len(store.slices) > 3
        assert write(201) == 0
        world.wait(HOUR - 300).roll_out(m.deployment("app9", m.container("app", "230m", "115Mi", image="app:2")))
        assert write(202) == 1
        world.wait(300)
        assert write(203) == len(store.slices)
        assert {each.containers[0].usage.cpu.percentile for each in store.entries().values()} == {"203m"}
