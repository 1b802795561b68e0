"""Tests shrinks that are tried on a canary pod first, and resizes that the kubelet does not carry out."""

import pytest

from tests.support import manifests as m
from tests.support.world import NOW, World
from verticalsizer.kube.container_state import ContainerState
from verticalsizer.kube.pod import ResizeState

LARGE, SMALL = ("900m/900m", "1Gi/1Gi"), ("230m/230m", "115Mi/115Mi")


def fitted():
    return m.sizer(qosClass="Guaranteed", memory={"headroomPercent": 15})


def on_trial(replicas=3):
    world = World(m.deployment("web", m.container("app", *LARGE), replicas=replicas), fitted(), webhook=True)
    for _ in range(2):
        world.uses("web", 200, 100).reconcile_once()
    return world


def sizes(world):
    return [world.size(pod) for pod in world.pods]


def test_one_pod_goes_first_and_the_others_follow_once_it_has_stayed_healthy():
    world = on_trial()
    world.wait(290).reconcile_once()
    assert (sizes(world), world.new_size(), world.status()["Sized"]) == (
        [SMALL, LARGE, LARGE],
        LARGE,
        "False ShrinkOnTrial",
    )
    world.wait(20).reconcile_once()
    assert (sizes(world), world.new_size()) == ([SMALL] * 3, SMALL)


def test_the_watch_starts_when_the_kubelet_has_made_the_shrink():
    world = World(m.deployment("web", m.container("app", *LARGE), replicas=2), fitted()).uses("web", 200, 100)
    for _ in range(3):
        world.wait(400).reconcile_once(kubelet=False)
    assert sizes(world) == [SMALL, LARGE]


def test_growth_does_not_wait():
    world = on_trial().uses("web", 2000, 100)
    world.reconcile_once()
    assert sizes(world) == [("2300m/2300m", "115Mi/115Mi")] + [("2300m/2300m", "1Gi/1Gi")] * 2


@pytest.mark.parametrize(("millicores", "cpu"), {400: "460m/460m", 2000: "2300m/2300m"}.items())
def test_a_target_that_rises_during_the_trial_does_not_prolong_it(millicores, cpu):
    world = on_trial().wait(100).uses("web", millicores, 100)
    for seconds in (0, 190):
        world.wait(seconds).reconcile_once()
    assert world.status()["Sized"] == "False ShrinkOnTrial"
    world.wait(20).reconcile_once()
    assert sizes(world) == [(cpu, "115Mi/115Mi")] * 3


@pytest.mark.parametrize("has_passed", [False, True])
def test_a_shrink_after_growth_gets_a_trial_of_its_own(has_passed):
    world = on_trial().settle() if has_passed else on_trial()
    for millicores in (600, 600, 400, 400):
        world.wait(60).uses("web", millicores, 100).reconcile_once()
    world.wait(290).reconcile_once()
    assert [cpu == "460m/460m" for cpu in world.cpu(*world.pods)] == [True, False, False]
    world.wait(20).reconcile_once()
    assert world.cpu(*world.pods) == ["460m/460m"] * 3


HARMS = {
    "OOMKill": lambda world: world.oom_kill(),
    "Restart": lambda world: world.change("web-0", states={"app": ContainerState(1)}),
    "NotReady": lambda world: world.wait(20).change("web-0", ready_since=world.now - 5),
    "Throttling": lambda world: world.uses("web", 200, 100, throttled_now={"web-0": 0.1}),
}


@pytest.mark.parametrize("operator_down_for", [0, 1800])
@pytest.mark.parametrize(("cause", "harm"), HARMS.items(), ids=HARMS)
def test_harm_undoes_the_shrink_before_the_others_see_it_and_it_is_not_retried_soon(cause, harm, operator_down_for):
    world = harm(on_trial()).wait(operator_down_for)
    world.reconcile_once()
    assert sizes(world) == [LARGE] * 3
    assert world.status().body["workloads"][0]["guards"]["undone"]["cause"] == cause
    assert sizes(world.uses("web", 200, 100).wait(3600).settle()) == [LARGE] * 3


def test_an_undone_shrink_is_tried_again_a_day_later():
    world = HARMS["Restart"](on_trial()).settle()
    assert sizes(world.wait(86500).settle()) == [SMALL] * 3


@pytest.mark.parametrize("replicas", [1, 3])
def test_a_kill_hours_after_the_shrink_brings_the_old_size_back_everywhere(replicas):
    world = on_trial(replicas).settle().wait(7200).oom_kill(f"web-{replicas - 1}")
    world.reconcile_once()
    assert {memory for _, memory in sizes(world)} == {"1Gi/1Gi"}


def test_another_pod_takes_over_from_one_that_is_gone():
    world = on_trial()
    del world.pods["web-0"]
    world.scale("web", 2).wait(400).reconcile_once()
    assert sizes(world) == [SMALL, LARGE]


def test_a_size_that_has_passed_needs_no_new_trial():
    world = on_trial().settle().wait(90000).settle()
    for pod in world.pods:
        world.run_at(pod, m.container("app", *LARGE)).change(pod, created=world.now - 100)
    world.reconcile_once()
    assert sizes(world) == [SMALL] * 3


def test_an_outage_ends_no_trial():
    world = on_trial()
    world.outage = True
    world.reconcile_once()
    world.oom_kill().reconcile_once()
    assert [memory for _, memory in sizes(world)] == ["1Gi/1Gi"] * 3


def stuck(reason, millicores, mib):
    world = World(m.deployment("web", m.container("app", "500m/500m", "500Mi/500Mi")), fitted())
    world.uses("web", millicores, mib).reconcile_once(kubelet=False)
    return world.change("web-0", resize=ResizeState(reason, "no", NOW)).wait(0 if reason == "Infeasible" else 180)


@pytest.mark.parametrize(
    ("reason", "usage"), {"Deferred": (2000, 430), "Infeasible": (2000, 430), "Error": (430, 100)}.items()
)
def test_a_stuck_resize_is_withdrawn_and_tried_again_later(reason, usage):
    world = stuck(reason, *usage).settle()
    assert (world.size(), world.status()["Sized"]) == (("500m/500m", "500Mi/500Mi"), f"False Resize{reason}")
    assert world.wait(600).settle().status()["Sized"] == "True AtTarget"


@pytest.mark.parametrize(
    ("before", "after"),
    [(("500m", "100Mi/200Mi"), ("500m", "100Mi/800Mi")), (("1/1", "300Mi/300Mi"), ("1/1", "1150Mi/1150Mi"))],
)
def test_on_kubernetes_1_33_a_withdrawal_leaves_the_memory_limit(before, after):
    world = World(m.deployment("web", m.container("app", *before)), m.sizer())
    world.fields["lowers_memory_limits"] = False
    world.uses("web", 2000, 1000).reconcile_once(kubelet=False)
    world.change("web-0", resize=ResizeState("Infeasible", "no", NOW)).settle()
    assert (world.size(), world.status()["Sized"]) == (after, "False ResizeInfeasible")


def test_an_error_over_a_memory_limit_does_not_block_growth():
    assert stuck("Error", 430, 100).settle().uses("web", 1000, 100).settle().size() == ("1150m/1150m", "500Mi/500Mi")


@pytest.mark.parametrize(("cause", "restarts"), {"Restart": 3, "NotReady": 0}.items())
def test_a_pod_that_breaks_before_it_is_seen_at_its_new_size_gets_the_old_one_back(cause, restarts):
    world = World(m.deployment("web", m.container("app", *LARGE), replicas=3), fitted()).uses("web", 200, 100)
    world.reconcile_once()
    assert sizes(world) == [SMALL, LARGE, LARGE]
    world.wait(30).change("web-0", ready_since=None, states={"app": ContainerState(restarts)}).reconcile_once()
    assert sizes(world) == [LARGE] * 3
    assert world.status().body["workloads"][0]["guards"]["undone"]["cause"] == cause


def test_a_shrink_is_undone_under_an_autoscaler_too():
    web = m.deployment("web", m.container("app", "2", "115Mi"), replicas=3)
    world = World(web, m.sizer(), m.hpa("web", least=3), webhook=True).uses("web", 100, 100)
    for _ in range(2):
        world.reconcile_once()
    assert world.cpu(*world.pods) == ["143m", "2", "2"]
    assert world.wait(30).change("web-0", ready_since=None).settle().cpu(*world.pods) == ["2"] * 3


def test_a_pod_whose_kubelet_refuses_the_shrink_does_not_hold_up_the_others():
    world = World(m.deployment("web", m.container("app", *LARGE), replicas=3), fitted()).uses("web", 200, 100)
    for _ in range(20):
        world.wait(60).reconcile_once(kubelet=False)
        for name, pod in world.pods.items():
            if name == "web-0" and world.size(name)[1] != LARGE[1]:
                world.change(name, resize=pod.resize or ResizeState("Error", "no", world.now))
            else:
                world.change(name, resize=None, reported=pod.sizes)
    assert sizes(world)[1:] == [SMALL] * 2


def test_a_running_canary_does_not_lift_a_pod_of_a_smaller_template_past_the_growth_cap():
    def web(cpu):
        return m.deployment("web", m.container("app", cpu, "1Gi/2Gi"), replicas=2)

    world = World(web("3/4"), m.sizer(**m.FIT), webhook=True).uses("web", 200, 100)
    world.reconcile_once()
    assert world.new_size()[0] == "3/4"
    assert world.put(web("100m/400m")).new_size()[0] == "1600m/1600m"
