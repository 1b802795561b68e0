"""Tests that a failure under a limit that we lowered restores the template's, and that status reports crashes."""

import pytest

from tests.support import manifests as m
from tests.support.usage import DAY
from tests.support.world import World
from verticalsizer.kube.container_state import ContainerState
from verticalsizer.kube.times import format_time

TEMPLATE = ("1/2", "1Gi/2Gi")
LOWERED, BOTH, MEMORY, CPU = ("230m", "200Mi"), ("2", "2Gi"), ("230m", "2Gi"), ("2", "200Mi")


def fitted(kind="Deployment", fields=None, **spec):
    """Return a world with two replicas whose limits were lowered two days ago, so the canary period is long over."""
    web = m.workload(kind, "web", m.container("app", *TEMPLATE, **fields or {}), replicas=2)
    world = World(web, m.sizer(**m.FIT | spec), webhook=True).uses("web", 200, 100).settle()
    return world.wait(2 * DAY).settle()


def limits(world):
    (same,) = {(world.limit(pod, "cpu"), world.limit(pod)) for pod in world.pods if world.pods[pod].is_active}
    return same


def new_limits(world):
    return tuple(size.split("/")[1] for size in world.new_size())


def starts(world, seconds):
    world.create("web-0")
    return world.change("web-0", ready_since=None, states={"app": ContainerState(0, world.now, ready=False)}).wait(
        seconds
    )


TROUBLES = {
    "an OOM kill": (lambda world: world.oom_kill(), MEMORY),
    "a kill that is reported as exit code 137": (lambda world: world.crash(exit_code=137), BOTH),
    "a JVM's OutOfMemoryError": (lambda world: world.crash(exit_code=1), BOTH),
    "a new pod's crash": (lambda world: world.create("web-0").crash(ran_for=2), BOTH),
    "a probe's kill that exits with 0": (lambda world: world.create("web-0").crash(exit_code=0, ran_for=14), BOTH),
    "a start that does not become ready": (lambda world: starts(world, 200), BOTH),
    "throttling": (lambda world: world.uses("web", 200, 100, throttled_now={"web-0": 0.1}), CPU),
    "severe throttling": (lambda world: world.uses("web", 200, 100, throttled_now={"web-0": 0.9}), CPU),
}


@pytest.mark.parametrize("edit", [{}, {"suspend": True}, {"mode": "Initial"}], ids=str)
@pytest.mark.parametrize(("trouble", "after"), TROUBLES.values(), ids=TROUBLES)
def test_trouble_restores_the_templates_limit_in_one_step(trouble, after, edit):
    world = fitted()
    trouble(world).edit_sizer(**edit).reconcile_once()
    assert limits(world) == after


@pytest.mark.parametrize(("trouble", "after"), TROUBLES.values(), ids=TROUBLES)
def test_what_was_restored_stays_so_for_new_pods_too(trouble, after):
    world = trouble(fitted()).settle()
    world.create("web-0").uses("web", 200, 100).wait(60 * DAY).settle()
    assert (limits(world), new_limits(world)) == (after, after)
    assert "keeps its template's" in world.status().message("Sized")


HARMLESS = {
    "a clean exit after a long run": lambda world: world.crash(exit_code=0),
    "a start that is still young": lambda world: starts(world, 60),
    "the end of an evicted pod": lambda world: world.crash(exit_code=137).change(
        "web-0", disrupted=True, phase="Failed"
    ),
    "the end of a deleted pod": lambda world: world.crash(exit_code=137).change(
        "web-0", deletion_time=1, phase="Failed"
    ),
    "a crash in mode Recommend": lambda world: world.edit_sizer(mode="Recommend").crash(),
}


@pytest.mark.parametrize("event", HARMLESS.values(), ids=HARMLESS)
def test_what_restores_nothing(event):
    assert limits(event(fitted()).settle()) == LOWERED


def test_a_crash_from_before_the_limit_was_lowered_does_not_count():
    world = World(m.deployment("web", m.container("app", *TEMPLATE)), m.sizer(**m.FIT)).crash().wait(60)
    assert limits(world.uses("web", 200, 100).settle()) == LOWERED


def test_a_restart_that_our_own_resize_asked_for_does_not_count():
    web = m.deployment("web", m.container("app", *TEMPLATE), replicas=2)
    world = World(web, m.sizer(**m.FIT)).uses("web", 200, 100).settle()
    restarting = world.pods["web-1"].containers[0]._replace(restarts_on=frozenset(["memory"]))
    assert limits(world.change("web-1", containers=(restarting,)).crash("web-1", exit_code=143).settle()) == LOWERED


def test_under_suspend_nothing_else_changes():
    world = fitted().edit_sizer(suspend=True).uses("web", 900, 150).oom_kill().settle()
    assert {world.size(pod) for pod in world.pods} == {("230m/230m", "115Mi/2Gi")}


def test_a_job_that_fails_under_a_lowered_limit_is_tried_again_at_its_templates():
    world = fitted("Job").create("web-0").crash(ran_for=30).change("web-0", phase="Failed").settle()
    assert new_limits(world) == BOTH


def test_an_edit_of_the_templates_resources_or_ignore_before_ends_it():
    edited = (
        fitted().crash().settle().roll_out(m.deployment("web", m.container("app", "900m/2", "1Gi/2Gi"), replicas=2))
    )
    assert limits(edited.settle()) == LOWERED
    cleared = fitted().crash().settle()
    assert limits(cleared.edit_sizer(ignoreBefore=format_time(cleared.now + 1)).wait(8 * DAY).settle()) == LOWERED


@pytest.mark.parametrize(("mib", "after"), {190: "300Mi", 100: "200Mi"}.items())
def test_exit_code_137_counts_as_a_kill_near_the_limit(mib, after):
    world = World(m.deployment("web", m.container("app", "1", "100Mi/200Mi")), m.sizer()).uses(
        "web", 200, mib, days=0.1
    )
    assert world.crash(exit_code=137).settle().limit() == after


def crash_loop(world):
    return world.crash(ran_for=5).crash(ran_for=5, is_down=True).settle()


def test_a_workload_that_crashes_is_not_at_target_until_it_stays_up():
    world = World(m.deployment("web", m.container("app", *TEMPLATE)), m.sizer()).uses("web", 200, 100).settle()
    assert crash_loop(world).status()["Sized"] == "False Crashing"
    assert "keeps crashing (exit code 1). No limit of it is lower" in world.status().message("Sized")
    assert world.crash(ran_for=5).settle().status()["Sized"] == "False Crashing"
    assert world.wait(60).settle().status()["Sized"] == "True AtTarget"


def test_a_pod_that_has_yet_to_start_under_a_lowered_limit_is_not_at_target():
    world = starts(fitted(), 20)
    assert not world.reconcile().is_settled
    assert world.status()["Sized"] == "False Starting"


def test_a_crash_loop_under_limits_that_the_template_lacks_gives_new_pods_their_own_class():
    sizer = m.sizer(qosClass="Guaranteed")
    world = World(m.deployment("web", m.container("app", "1", "1Gi")), sizer, webhook=True).uses("web", 200, 100)
    assert crash_loop(world.settle().create("web-0").wait(2 * DAY).settle()).new_size() == ("230m", "200Mi")
    assert "kept crashing under the limits that we gave it" in world.create("web-0").settle().status().message(
        "QoSSatisfied"
    )


def test_a_cpu_limit_that_is_restored_while_the_container_is_down_is_set_again_once_it_runs():
    world = fitted().crash(ran_for=5, is_down=True).settle()
    world.change("web-0", states={"app": world.pods["web-0"].states["app"]._replace(restarts=2, started=world.now)})
    (resize,) = world.reconcile_once().resizes
    assert (resize.pod.name, world.size()[0]) == ("web-0", "229m/2")


def test_a_new_sizer_reads_a_restore_back_from_the_pods():
    world = fitted().create("web-0").crash(ran_for=2).settle().wait(2 * DAY).lose_status().settle()
    assert limits(world) == new_limits(world) == BOTH


@pytest.mark.parametrize(("unready_after", "after"), [(-5, BOTH), (3000, LOWERED)], ids=["never ready", "once ready"])
def test_a_failed_start_counts_however_late_a_pass_sees_it(unready_after, after):
    world = fitted().create("web-0")
    states = {"app": ContainerState(started=world.now, ready=False)}
    world.change("web-0", states=states, ready_since=None, unready_since=world.now + unready_after)
    assert limits(world.wait(3600).settle()) == after


@pytest.mark.parametrize(("exit_code", "cpu"), [(0, "230m/230m"), (1, "2/2")])
def test_an_init_container_that_fails_under_a_lowered_cpu_limit_gets_the_templates(exit_code, cpu):
    web = m.deployment("web", m.container("app", *TEMPLATE), inits=[m.init("migrate", "100m/2", "64Mi/2Gi")])
    world = World(web, m.sizer(qosClass="Guaranteed"), webhook=True).uses("web", 200, 100).settle().create("web-0")
    world.crash(container="migrate", exit_code=exit_code, ran_for=60, is_down=True).settle()
    assert world.new_size(container="migrate") == (cpu, "2Gi/2Gi")
