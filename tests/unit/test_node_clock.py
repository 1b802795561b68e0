"""Tests rescues on a node whose clock is wrong. Its kubelet stamps each start and kill with that clock."""

from dataclasses import replace

import pytest

from tests.support import manifests as m
from tests.support.world import World
from verticalsizer.kube.container_state import ContainerState, Run
from verticalsizer.kube.node_clock import on_our_clock
from verticalsizer.kube.times import HOUR, MINUTE
from verticalsizer.reasons import Cause, Reason

SMALL, LARGE = ("100m", "100Mi/200Mi"), ("1/2", "1Gi/2Gi")
behind = pytest.mark.parametrize("skew", [0, -3 * MINUTE, -10 * MINUTE, -30 * MINUTE])
behind_or_ahead = pytest.mark.parametrize("skew", [sign * n * MINUTE for sign in (-1, 1) for n in (3, 10, 30)])


def world_of(skew, size=SMALL, replicas=1, fields=None, **spec):
    world = World(m.deployment("web", m.container("app", *size, **fields or {}), replicas=replicas), m.sizer(**spec))
    world.clock_skew = skew
    return world


@behind
def test_each_kill_raises_the_limit_once(skew):
    world = world_of(skew).settle()
    limits = [world.oom_kill().settle().wait(MINUTE).settle().limit() for _ in range(3)]
    assert (limits, world.wait(2 * HOUR).settle().limit()) == (["300Mi", "450Mi", "675Mi"], "675Mi")


@behind
def test_a_kill_just_after_growth_is_not_taken_for_its_cause(skew):
    world = world_of(skew).uses("web", 100, 200).settle()
    assert (world.limit(), world.oom_kill().settle().limit()) == ("230Mi", "345Mi")


@behind
def test_a_kill_just_after_a_raise_by_hand_counts(skew):
    world = world_of(skew).resize_by_hand("web-0", m.container("app", "100m", "100Mi/400Mi")).settle()
    assert world.oom_kill().settle().limit() == "600Mi"


@behind
@pytest.mark.parametrize("is_oom", [True, False])
def test_a_failure_just_after_a_shrink_restores_the_templates_limit(skew, is_oom):
    world = world_of(skew, LARGE, replicas=2, **m.FIT).uses("web", 100, 100).settle()
    assert world.limit("web-1") != "2Gi"
    world.crash("web-1", is_oom=is_oom).settle()
    assert (world.limit("web-1"), "memory Restored" in world.status().caps()) == ("2Gi", True)


@behind
def test_a_kill_rolls_back_the_canarys_shrink(skew):
    world = world_of(skew, ("100m", "1Gi"), replicas=2).uses("web", 87, 100)
    world.reconcile_once()
    assert world.size()[1] == "115Mi"
    world.oom_kill().settle()
    assert (world.size()[1], world.status().body["workloads"][0]["guards"]["undone"]["cause"]) == ("1Gi", "OOMKill")


@behind
def test_a_container_that_a_resize_restarts_is_rescued(skew):
    assert world_of(skew, fields=m.restarts_on("memory")).settle().oom_kill().settle().limit() == "300Mi"


@behind
def test_a_rescue_waits_for_neither_history_nor_back_off(skew):
    world = world_of(skew).settle()
    world.backoff.record(
        world.pods["web-0"], world.sizers()[0], {}, Cause(Reason.RESIZE_REVERTED, "it was refused"), world.timing()
    )
    world.usage_fields["web"] = {"loading": True}
    world.oom_kill().reconcile(waits_for_history=True)
    assert world.limit() == "300Mi"


@behind
def test_a_start_gets_its_full_time_under_a_lowered_limit(skew):
    world = world_of(skew, LARGE, **m.FIT).uses("web", 100, 100).settle()
    lowered = world.limit()
    world.report("web-0", ContainerState(started=world.now + skew, ready=False))
    assert (world.wait(MINUTE).settle().limit(), world.wait(3 * MINUTE).settle().limit()) == (lowered, "2Gi")


@behind_or_ahead
@pytest.mark.parametrize("kills", [1, 2])
@pytest.mark.parametrize("later", [5, 40 * MINUTE])
@pytest.mark.parametrize("loses_status", [False, True])
def test_no_rescue_is_repeated_after_a_restart_of_ours(skew, kills, later, loses_status):
    world = world_of(skew).settle()
    for _ in range(kills):
        world.oom_kill().settle()
    limit = world.limit()
    world.change("web-0", states={"app": world.pods["web-0"].states["app"].as_reported()}).wait(later)
    if loses_status:
        world.lose_status()
    assert (limit, world.settle().wait(HOUR).settle().limit()) == (["300Mi", "450Mi"][kills - 1], limit)


def test_a_kill_in_the_future_is_not_counted_again_without_status():
    world = world_of(10 * MINUTE).crash().crash().oom_kill().settle()
    assert world.lose_status().settle().wait(HOUR).settle().limit() == "300Mi"


def test_a_second_kill_is_answered_even_if_status_was_lost_just_then():
    assert world_of(0).oom_kill().settle().lose_status().oom_kill().settle().limit() == "450Mi"


def killed(time, restarts=1, started=0):
    return ContainerState(restarts, started, time, Run(time - 100, time, 137))


RUNNING = ContainerState(started=1000)
# The earlier state, the new one, when that arrived, and the time of the kill that we go by.
KILL_TIMES = {
    "a prompt report keeps its time": (RUNNING, killed(9990), 10_000, 9990),
    "a late one happened just now": (RUNNING, killed(9400), 10_000.7, 10_000),
    "one from the future keeps its time": (RUNNING, killed(10_600), 10_000, 10_600),
    "a node that was cut off for hours is believed": (RUNNING, killed(2000), 10_000, 2000),
    "a listing does not say when it happened": (RUNNING, killed(9400), None, 9400),
    "a known kill is not moved": (killed(9400), killed(9400, 2, started=9990), 10_000, 9400),
    "nor is one from before the present run": (ContainerState(1, 9500), killed(9400, started=9500), 10_000, 9400),
}


@pytest.mark.parametrize(("earlier", "state", "arrived", "time"), KILL_TIMES.values(), ids=KILL_TIMES)
def test_the_time_of_a_kill(earlier, state, arrived, time):
    before, after = (replace(world_of(0).pods["web-0"], states={"app": each}) for each in (earlier, state))
    corrected = on_our_clock(after, before, arrived)
    assert (corrected.states["app"].oom_killed, corrected.states["app"].last_run) == (time, Run(time - 100, time, 137))
    assert on_our_clock(after, corrected, 10_060) == on_our_clock(after, corrected, None) == corrected
    assert on_our_clock(after, replace(before, uid="another"), arrived) == after
