"""What `reconcile` does across workloads and calls: shared headroom, back-off, waiting, and the order of writes."""

import pytest

from tests.support import manifests as m
from tests.support.world import NOW, World
from verticalsizer.kube.times import DAY
from verticalsizer.reasons import Cause, Reason
from verticalsizer.reconciler.interfaces import StatusWrite

SMALL = m.container("app", "100m", "115Mi/200Mi")
REFUSED = Cause(Reason.RESIZE_REFUSED, "a policy denies it")


def growing(*objects, **spec):
    return World(m.deployment("web", SMALL), m.sizer(**spec), *objects, webhook=True).uses("web", 400, 100)


def test_two_workloads_do_not_spend_the_same_headroom():
    """Both get their share of what the third will free, but what is free already is enough for only one of them."""
    apps = [m.deployment("a", SMALL), m.deployment("b", SMALL), m.pod("large", m.container("app", "1", "115Mi"))]
    world = World(*apps, m.sizer(), m.quota("q", {"cpu": "1600m"}))
    world.uses("a", 400, 100).uses("b", 400, 100).uses("large", 100, 100).reconcile_once(kubelet=False)
    assert world.cpu("a-0", "b-0", "large") == ["460m", "100m", "115m"]
    assert world.change("large", reported=world.pods["large"].sizes).settle().cpu("a-0", "b-0") == ["460m", "460m"]


@pytest.mark.parametrize(
    ("quotas", "evictions"), [([], 2), ([m.quota("q", {"cpu": "9"})], 1)], ids=["no quota", "quota"]
)
def test_two_evictions_do_not_count_on_the_same_quota(quotas, evictions):
    apps = (m.deployment(name, m.container("app", "230m", "115Mi"), replicas=2) for name in "ab")
    world = World(*apps, m.sizer(mode="InPlaceOrRecreate", qosClass="Guaranteed"), *quotas, webhook=True)
    world.uses("a", 200, 100).uses("b", 200, 100)
    while not world.disruptions and world.now < NOW + 600:
        world.wait(61).reconcile_once()
    assert len(world.disruptions) == evictions


def test_a_refused_resize_is_not_sent_again_until_its_back_off_ends():
    world = growing()
    world.refusal = REFUSED
    assert [len(world.wait(50).reconcile_once().resizes) for _ in range(4)] == [1, 0, 0, 1]
    assert world.status()["Sized"] == "False ResizeRefused"


def test_a_new_oom_kill_cuts_a_back_off_short():
    world = growing()
    world.refusal = REFUSED
    world.reconcile_once()
    world.refusal = None
    world.oom_kill().reconcile_once()
    assert world.limit() == "300Mi"


def with_canary():
    world = World(m.deployment("web", m.container("app", "1", "115Mi")), m.sizer()).uses("web", 200, 100)
    world.reconcile_once()
    return world


def with_slow_kubelet():
    world = growing()
    world.reconcile_once(kubelet=False)
    return world


SETTLED = {
    "pods at their target": (lambda: growing().settle(), True),
    "advice that nobody applies": (lambda: growing(mode="Recommend"), True),
    "a resize to send": (growing, False),
    "a resize that the kubelet has yet to apply": (with_slow_kubelet, False),
    "a canary that has yet to pass": (with_canary, False),
    "a container that keeps crashing": (lambda: growing().settle().crash(ran_for=5, is_down=True), False),
    "fillNode at its bound": (
        lambda: growing(fillNode={}, cpu={"maxAllowed": "460m"}, memory={"managed": False}).settle(),
        False,
    ),
}


@pytest.mark.parametrize(("make", "is_settled"), SETTLED.values(), ids=SETTLED)
def test_a_namespace_is_settled_only_if_time_alone_brings_no_work(make, is_settled):
    assert make().reconcile().is_settled is is_settled


def test_a_namespace_is_not_settled_while_its_status_cannot_be_written():
    world = growing(mode="Recommend")
    world.write_status = lambda sizer, status: StatusWrite.FAILED
    assert not world.reconcile().is_settled


def loading():
    world = growing()
    world.usage_fields["web"] = {"loading": True}
    return world


def test_history_that_is_still_loading_changes_no_pod_and_is_not_reported_as_missing():
    world = loading()
    assert not world.reconcile_once().resizes
    assert world.status()["RecommendationAvailable"] == "False InsufficientHistory"
    assert "still being read" in world.status().message("RecommendationAvailable")


def test_a_reconcile_waits_for_history_but_a_rescue_does_not():
    world = loading()
    assert (world.reconcile(waits_for_history=True).plan, world.status_writes) == (None, 0)
    world.oom_kill().reconcile(waits_for_history=True)
    assert world.limit() == "300Mi"


def with_a_killed_replica():
    return World(m.deployment("web", SMALL, replicas=2), m.sizer()).uses("web", 87, 100).settle().oom_kill()


UNSAVED_STATE = {
    "a shrink waits for its canary to be stored": (lambda: growing().uses("web", 10, 100), StatusWrite.FAILED, []),
    "a rescue can be read back from a pod": (with_a_killed_replica, StatusWrite.FAILED, ["web-0", "web-1"]),
    "only the killed pod does not wait for the write": (with_a_killed_replica, StatusWrite.CONFLICT, ["web-0"]),
}


@pytest.mark.parametrize(("make", "write", "resized"), UNSAVED_STATE.values(), ids=UNSAVED_STATE)
def test_guard_state_is_stored_before_it_is_acted_on(make, write, resized):
    world = make()
    world.write_status = lambda sizer, status: write
    assert world.reconcile_once().resizes
    assert [each.pod.name for each in world.sent] == resized


@pytest.mark.parametrize(("earlier_kills", "limit"), [(0, "300Mi"), (1, "450Mi")])
def test_a_rescue_whose_status_write_is_lost_is_neither_repeated_nor_undone(earlier_kills, limit):
    world = World(m.deployment("web", SMALL, replicas=2), m.sizer()).uses("web", 87, 100).settle()
    for _ in range(earlier_kills):
        world.oom_kill().settle()
    world.write_status = lambda sizer, status: StatusWrite.CONFLICT
    world.wait(60).oom_kill().reconcile_once()
    del world.write_status
    assert [world.wait(1).settle().limit(pod) for pod in ("web-0", "web-1")] == [limit] * 2


def test_a_limit_that_we_lowered_stays_restored_after_a_kill_even_if_a_status_write_is_lost():
    web = m.deployment("web", m.container("app", "100m", "115Mi/2Gi"))
    world = World(web, m.sizer(memory={"limitPolicy": "Fit"})).uses("web", 87, 100).settle()
    assert world.wait(3600).uses("web", 87, 100).settle().limit() == "200Mi"
    world.write_status = lambda sizer, status: StatusWrite.CONFLICT
    world.wait(60).oom_kill().reconcile_once()
    del world.write_status
    assert world.wait(1).settle().wait(10 * DAY).uses("web", 87, 100).settle().limit() == "2Gi"


def test_no_pod_is_evicted_unless_status_has_counted_it():
    web = m.deployment("web", m.container("app", "230m", "115Mi"), replicas=2)
    world = World(web, m.sizer(mode="InPlaceOrRecreate", qosClass="Guaranteed"), webhook=True).uses("web", 200, 100)
    world.reconcile_once()
    world.write_status = lambda sizer, status: StatusWrite.FAILED
    (update,) = world.wait(61).reconcile_once().updates.values()
    assert update.disruption
    assert not world.disruptions
