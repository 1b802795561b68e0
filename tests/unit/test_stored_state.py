"""A status that an earlier or a later release wrote is read as far as it makes sense to this one."""

import pytest

from tests.support import manifests as m
from tests.support.world import World
from verticalsizer.api.sizer import Sizer
from verticalsizer.guards.registry import read_guard_states, write_guard_states
from verticalsizer.kube.sizes import format_resources
from verticalsizer.kube.workload_kinds import Ref

KILL = {"container": "app", "cause": "OOMKill", "time": "2027-01-01T00:00:00Z", "limit": "300Mi"}
TARGET = {"requests": {"cpu": "200m", "memory": "64Mi"}}
WEB = Ref("Deployment", "web")


def stored(container=(), **workload):
    entry = {"kind": "Deployment", "name": "web", "containers": [{"name": "app", "target": TARGET, **dict(container)}]}
    status = {"observedGeneration": 1, "workloads": [entry | workload], "somethingNew": {"a": 1}}
    return Sizer.parse(m.sizer() | {"status": status}).stored[WEB]


def test_a_value_from_a_later_release_drops_only_its_own_record():
    guards = {"raises": [KILL | {"cause": "Solar"}, KILL | {"weather": "fine"}], "somethingNew": [1]}
    states = read_guard_states(stored(guards=guards, somethingNew=True).guards)
    assert write_guard_states(states.values()) == {"raises": [KILL]}


def test_a_size_with_one_damaged_quantity_is_dropped_as_a_whole():
    state = stored({"template": {"requests": {"cpu": "1"}, "limits": {"memory": "lots"}}})
    assert (state.template, format_resources("app", state.target)) == ({}, TARGET)


@pytest.mark.parametrize(
    "container",
    [{"heldByQuota": ["cpu"]}, {"cappedBy": [{"resource": "cpu", "reason": "ResourceQuota", "name": "q"}]}],
    ids=["this release", "0.1.0"],
)
def test_a_target_that_a_quota_holds_back_is_known_as_such(container):
    assert format_resources("app", stored(container).target_free_of_quota) == {"requests": {"memory": "64Mi"}}


def test_decisions_do_not_change_when_a_large_status_drops_its_displayed_fields(monkeypatch):
    def state():
        world = World(m.deployment("web", m.container("app", "100m", "1Gi")), m.sizer(), m.quota("q", {"cpu": "200m"}))
        return world.uses("web", 900, 100).settle().status().container(), world.sizers()[0].stored[WEB]

    whole, before = state()
    monkeypatch.setattr("verticalsizer.status.size_limit._MAX_WORKLOAD_BYTES", 650)
    slim, after = state()
    assert whole.keys() - slim.keys() == {"usage", "current", "cappedBy"}
    assert after == before
    assert after.measured_images
    assert after.target_free_of_quota != after.target


def test_a_spec_from_a_later_release_keeps_its_pods_and_says_what_is_unknown():
    world = World(m.deployment("web", m.container("app", "1", "1Gi")), m.sizer("a", mode="Teleport"), m.sizer("b"))
    assert not world.uses("web", 200, 100).reconcile_once().resizes
    assert world.status("a")["Ready"] == "False InvalidSpec"
    assert world.status("a").message("Ready").startswith("spec.mode: it should be 'Recommend', ")
