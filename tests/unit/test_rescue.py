"""Tests the response to OOM kills, CPU throttling, and memory usage that fills its limit."""

import pytest

from tests.support import manifests as m
from tests.support.world import World, node
from verticalsizer.kube.container_state import ContainerState

SMALL = ("100m", "100Mi/200Mi")


def world_of(*objects, size=SMALL, replicas=1, fields=None, **spec):
    web = m.deployment("web", m.container("app", *size, **fields or {}), replicas=replicas, surge=1)
    return World(web, m.sizer(**spec), *objects, webhook=True)


def memory(world, pod="web-0"):
    return world.size(pod)[1]


NO_HISTORY = {
    "the limit rises by half, and the request to where it was killed": ([], {}, "200Mi/300Mi"),
    "Guaranteed stays so": ([], {"size": ("1/1", "200Mi/200Mi")}, "300Mi/300Mi"),
    "a small limit rises by 64Mi": ([], {"size": ("1", "32Mi/32Mi")}, "32Mi/96Mi"),
    "with no limit the request rises": ([], {"size": ("1", "200Mi")}, "300Mi"),
    "maxAllowed holds, and the dead band does not": ([], {"memory": {"maxAllowed": "210Mi"}}, "200Mi/210Mi"),
    "a quota holds, and the dead band does not": ([m.quota("q", {"limits.memory": "210Mi"})], {}, "200Mi/210Mi"),
    "it goes before the room for a rollout": ([m.quota("q", {"limits.memory": "400Mi"})], {}, "200Mi/300Mi"),
    "a LimitRange's ratio holds": (
        [m.limit_range("a", maxLimitRequestRatio={"memory": "1.25"})],
        {"size": ("1", "160Mi/200Mi")},
        "240Mi/300Mi",
    ),
    "a container that is being killed may be restarted": ([], {"fields": m.restarts_on("memory")}, "200Mi/300Mi"),
    "Recommend changes nothing": ([], {"mode": "Recommend"}, "100Mi/200Mi"),
    "nor does unmanaged memory": ([], {"memory": {"managed": False}}, "100Mi/200Mi"),
}


@pytest.mark.parametrize(("objects", "options", "after"), NO_HISTORY.values(), ids=NO_HISTORY)
def test_a_kill_before_the_first_sample(objects, options, after):
    world = world_of(*objects, **options).oom_kill()
    world.reconcile_once()
    assert (memory(world), memory(world.settle())) == (after, after)


def test_replicas_killed_together_count_once_and_new_ones_get_the_size():
    world = world_of(replicas=3).oom_kill("web-0").oom_kill("web-1").settle().wait(600).settle()
    assert {memory(world, pod) for pod in world.create("web-3").pods} == {"200Mi/300Mi"}


def test_a_rescue_outlasts_an_edit_of_the_sizer_an_outage_and_low_usage():
    world = world_of().uses("web", 100, 50).oom_kill().settle()
    world.objects["VerticalSizer", "sizer"]["metadata"]["generation"] = 2
    world.outage = True
    world.settle().outage = False
    assert (memory(world.create("web-0").settle()), world.status().caps()) == ("200Mi/300Mi", {"memory OOMKill"})


def killed_and_down(world, restarts):
    return (
        world.wait(70)
        .change("web-0", ready_since=None, states={"app": ContainerState(restarts, 0, world.now)})
        .settle()
    )


def test_a_raise_made_while_the_container_was_down_is_repeated_once_it_runs():
    world = killed_and_down(world_of(), 0)
    world.change("web-0", states={"app": ContainerState(1, world.now + 1, world.now)})
    assert [memory(world) for _ in range(3) if world.reconcile_once()] == ["199Mi/300Mi", "200Mi/300Mi", "200Mi/300Mi"]


@pytest.mark.parametrize(("mode", "reason"), [("InPlace", "OOMKilled"), ("InPlaceOrRecreate", "Recreating")])
def test_a_container_that_is_never_seen_running_needs_a_new_pod(mode, reason):
    world = world_of(replicas=2, mode=mode, memory={"maxAllowed": "300Mi"})
    killed_and_down(killed_and_down(world, 0), 1)
    assert any(update.disruption for update in world.wait(61).reconcile_once().updates.values()) == (
        reason == "Recreating"
    )
    assert "applies a higher limit only to a running container" in world.status().message("Sized")


def test_a_jobs_retry_gets_more_than_the_pod_that_failed():
    world = World(m.workload("Job", "web", m.container("app", *SMALL)), m.sizer(), webhook=True)
    world.oom_kill().change("web-0", phase="Failed").settle()
    assert memory(world.create("web-1"), "web-1") == "200Mi/300Mi"


def test_a_leak_stops_at_four_times_whatever_its_usage_says():
    world, seen = world_of(), []
    for _ in range(20):
        limit = int(memory(world).split("/")[1].removesuffix("Mi"))
        seen.append(memory(world.uses("web", 100, limit).oom_kill().settle()).split("/")[1])
    assert seen == ["300Mi", "450Mi", "675Mi"] + ["800Mi"] * 17
    assert world.status()["Sized"] == "False RescuesExhausted"


def test_twenty_kills_at_max_allowed_give_one_value_and_a_condition():
    world = world_of(memory={"maxAllowed": "250Mi"})
    assert {memory(world.oom_kill().settle()).split("/")[1] for _ in range(20)} == {"250Mi"}
    assert world.status()["Sized"] == "False OOMKilled"
    assert "OOM-killed at 250Mi, and MaxAllowed allows no more" in world.status().message("Sized")


@pytest.mark.parametrize("size", [SMALL, ("1/1", "200Mi/200Mi")])
def test_page_cache_that_follows_the_limit_does_not_grow_it_for_ever(size):
    world = world_of(size=size)
    for _ in range(30):
        limit = int(memory(world).split("/")[1].removesuffix("Mi"))
        world.wait(3 * 3600).uses("web", 100, limit - 1).settle()
    assert (memory(world).split("/")[1], "memory FollowsLimit" in world.status().caps()) == ("800Mi", True)


def test_a_kill_on_one_node_raises_only_that_nodes_pod():
    agent = m.workload("DaemonSet", "web", m.container("app", *SMALL), spec={"replicas": 2})
    world = World(agent, m.sizer(), node("other")).change("web-1", node="other").oom_kill("web-1").settle()
    assert [memory(world, pod) for pod in world.pods] == ["100Mi/200Mi", "200Mi/300Mi"]


def throttled(world, millicores, share, **history):
    signals = {"throttled_share": share, "throttled_now": {"web-0": share}, "throttled_since": world.now - 300}
    return world.uses("web", millicores, 100, **signals, **history).settle()


THROTTLING = {
    "flat at the limit": (("100m/200m", "115Mi"), 200, 0.6, "320m/320m"),
    "Guaranteed": (("200m/200m", "115Mi/115Mi"), 200, 0.6, "320m/320m"),
    "in bursts, only the limit rises": (("58m/200m", "115Mi"), 50, 0.6, "58m/320m"),
    "a little is let be": (("58m/200m", "115Mi"), 50, 0.1, "58m/200m"),
}


@pytest.mark.parametrize(("size", "millicores", "share", "after"), THROTTLING.values(), ids=THROTTLING)
def test_throttling_raises_cpu_and_says_so(size, millicores, share, after):
    world = throttled(world_of(size=size), millicores, share)
    assert (world.size()[0], "cpu Throttled" in world.status().caps()) == (after, share > 0.25)


def test_a_limit_raised_for_throttling_before_there_is_history_is_explained_and_published():
    status = throttled(world_of(size=("58m/200m", "115Mi")), 50, 0.6, days=0.01).status()
    assert (status.target(), status.caps()) == (("58m/320m", "115Mi"), {"cpu Throttled"})


def test_throttling_raises_again_only_on_a_later_reading_and_not_for_ever():
    world = throttled(world_of(size=("58m/200m", "115Mi")), 50, 1)
    assert throttled(world.wait(200), 50, 1).size()[0] == "58m/400m"
    assert [throttled(world.wait(400), 50, 1).size()[0] for _ in range(3)] == ["58m/800m"] * 3


def test_a_kill_with_no_limit_does_not_hold_the_request_under_known_usage():
    assert memory(world_of(size=("100m", "128Mi")).uses("web", 80, 2000).oom_kill().settle()) == "2300Mi"


def test_a_larger_limit_in_the_template_starts_the_count_again():
    world, larger = world_of().oom_kill().settle(), m.container("app", "100m", "2Gi/2Gi")
    world.put(m.deployment("web", larger)).run_at("web-0", larger).settle()
    assert memory(world.oom_kill().settle()) == "2Gi/3Gi"
