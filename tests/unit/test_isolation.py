"""What cannot be read or planned stops nothing else."""

import pkgutil

import pytest

from tests.support import manifests as m
from tests.support.world import NOW, World
from verticalsizer.client.skip_unreadable import skip_unreadable
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.times import format_time

SMALL = m.container("app", "58m", "100Mi/200Mi")


def rescued():
    apps = (m.deployment(name, SMALL) for name in ("a", "web"))
    return World(*apps, m.sizer(), m.quota("q", {"cpu": "9"}), webhook=True).uses("web", 50, 87).oom_kill().settle()


DAMAGE = {
    "a quantity": lambda status, web: web["containers"][0]["target"]["requests"].update(cpu="some"),
    "a peak": lambda status, web: web["containers"][0]["peaks"]["workingSet"][0].update(memory="lots"),
    "a cause from a later release": lambda status, web: web["guards"]["raises"][0].update(cause="Solar"),
    "a canary with no size before": lambda status, web: web["guards"].update(
        trial={
            "pod": "web-0",
            "restarts": 0,
            "startTime": format_time(NOW),
            "before": [],
            "after": [{"name": "app", "limits": {"memory": "1Gi"}}],
        }
    ),
    "a missing field": lambda status, web: web["guards"].update(trial={"pod": "web-0"}),
    "a time": lambda status, web: web.update(recreation={"lastEvictionTime": "0000-00-00T00:00:00Z"}),
    "the time of the last write": lambda status, web: status.update(lastUpdateTime="0000-01-01T00:00:00Z"),
    "a quota": lambda status, web: status["quotas"][0].update(wanted="more"),
    "another workload's name": lambda status, web: status["workloads"][0].pop("name"),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_status_neither_undoes_a_rescue_nor_stops_the_next(damage):
    world = rescued()
    damage(world.status().body, world.status().body["workloads"][1])
    assert world.settle().size()[1] == "200Mi/300Mi"
    assert (world.oom_kill().settle().limit(), world.oom_kill("a-0").settle().limit("a-0")) == ("450Mi", "300Mi")


def test_a_pod_that_cannot_be_read_is_left_out_and_named(caplog):
    bodies = [m.pod(name, SMALL) for name in ("odd", "web")]
    bodies[0]["status"] = {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "0000-00-00"}]}
    assert [pod.name for pod in skip_unreadable(Pod.parse, bodies)] == ["web"]
    assert "odd cannot be read" in caplog.text


STAGES = {
    "observe": "usage.stats.check_data",
    "recommend": "recommender.recommend.within_pod_bounds",
    "allocate": "allocator.allocate.Demand.for_pod_set",
    "act": "updater.act.next_resizes",
    "report": "planner.workload_stages.collect_findings",
}


@pytest.mark.parametrize("function", STAGES.values(), ids=STAGES)
def test_a_workload_on_which_a_stage_fails_stops_no_other(monkeypatch, function):
    world, real = rescued().oom_kill(), pkgutil.resolve_name(f"verticalsizer.{function}")

    def fails_for_a(*arguments, **options):
        return 1 / 0 if "name='a-0'" in repr(arguments[:2]) else real(*arguments, **options)

    monkeypatch.setattr(f"verticalsizer.{function}", fails_for_a)
    made = world.reconcile().plan
    assert [key.ref.name for key in made.failures] == ["a"]
    assert (world.limit(), world.status()["Ready"]) == ("450Mi", "False InternalError")
    assert world.status().container("a")["template"]
