"""Tests mode `InPlaceOrRecreate` on the real control plane."""

import itertools
import signal

from sandbox import wait_until
from tests.support import manifests as m
from tests.support.meddler import meddling
from tests.support.stage import ON_LARGE_NODE

SHAPES = {"Guaranteed": ("20m/20m", "64Mi/64Mi"), "Burstable": ("20m", "40Mi/90Mi"), "BestEffort": (None, None)}
RECREATE = {"mode": "InPlaceOrRecreate", "qosClass": "Guaranteed"}
APP = m.container("app", "100m", "100Mi")


def fewest_ready(stage, since):
    """Return each app's lowest number of ready pods since the pod listing `since`, by replaying every change."""
    fewest, ready = {}, {pod["metadata"]["uid"]: pod["metadata"]["labels"]["app"] for pod in since["items"]}
    for pod in stage.pod_changes(since["metadata"]["resourceVersion"]):
        metadata, status = pod["metadata"], pod["status"]
        app = metadata["labels"]["app"]
        ready.pop(metadata["uid"], None)
        is_ready = any((c["type"], c["status"]) == ("Ready", "True") for c in status.get("conditions", ()))
        if is_ready and "deletionTimestamp" not in metadata:
            ready[metadata["uid"]] = app
        fewest[app] = min(fewest.get(app, 99), list(ready.values()).count(app))
    return fewest


def test_all_six_changes_of_tier_end_in_the_target_class_and_break_no_budget(stage, real_kubelet):
    changes = {f"{old}-to-{new}".lower(): (old, new) for old, new in itertools.permutations(SHAPES, 2)}
    for name, (old, _) in changes.items():
        inits = [m.init("setup", *SHAPES[old])]
        stage.apply(m.deployment(name, m.container("app", *SHAPES[old]), inits=inits, replicas=2))
        stage.apply(m.disruption_budget(name, minAvailable=1))
    for name in changes:
        for pod in stage.running(name, 2):
            stage.write_usage(pod["metadata"]["name"], 20, 40)
    before = stage.box.api.get(f"{stage.core}/pods")

    sizers = (m.sizer(name, app=name, mode="InPlaceOrRecreate", qosClass=new) for name, (_, new) in changes.items())
    stage.operate(*sizers, webhook=True)

    for name, (_, new) in changes.items():
        stage.await_sized(name, QoSSatisfied="True InTargetClass", timeout=120)
        stage.running(name, 2)
        assert stage.classes(name) == [new] * 2
    assert fewest_ready(stage, before) == dict.fromkeys(changes, 1)
    assert stage.evictions() == 12


def test_a_stateful_set_changes_class_under_a_full_quota_with_one_eviction_each(stage):
    stage.apply(m.quota("memory", {"memory": "600Mi"}))
    stage.start(m.workload("StatefulSet", "web", APP, replicas=3, **ON_LARGE_NODE), 200, 100)
    stage.operate(m.sizer(**RECREATE), webhook=True)
    stage.await_sized()
    stage.running(count=3)
    assert (stage.classes(), stage.evictions()) == (["Guaranteed"] * 3, 3)


def test_a_budget_or_a_missing_webhook_stops_evictions_and_status_says_which(stage):
    stage.start(m.deployment("web", APP, replicas=2, **ON_LARGE_NODE), 200, 100)
    stage.apply(m.disruption_budget("web", minAvailable=2))
    stage.operate(m.sizer(**RECREATE))
    stage.await_status(QoSSatisfied="False WebhookNotServing")
    assert "running with no webhook" in stage.operators.log()
    stage.operate(webhook=True)
    stage.await_status(QoSSatisfied="False DisruptionBudget", Sized="False DisruptionBudget")
    stage.assert_quiet()
    assert not stage.events("Evicted")
    stage.apply(m.disruption_budget("web", minAvailable=1))
    stage.await_sized()
    assert stage.classes() == ["Guaranteed"] * 2


def test_evictions_stop_when_another_webhook_restores_the_old_values_even_across_a_restart(stage):
    def restore(pod):
        return [{"op": "add", "path": "/spec/containers/0/resources", "value": APP["resources"]}]

    with meddling(stage, restore):
        stage.start(m.deployment("web", APP, replicas=2, **ON_LARGE_NODE), 200, 100)
        process = stage.operate(m.sizer(**RECREATE), webhook=True)
        wait_until("an eviction", stage.evictions)
        process.stop(signal.SIGKILL)
        stage.operate(webhook=True)
        stage.await_status(QoSSatisfied="False ReplacementsUnchanged")
        assert stage.evictions() == 3


def test_a_resize_that_restarts_needs_the_opt_in_for_a_sole_replica_and_evicts_nothing(stage, real_kubelet):
    (old,) = stage.start(m.deployment("web", m.container("app", "1", "1Gi/1Gi", **m.restarts_on("memory"))), 200, 100)
    stage.operate(m.sizer(mode="InPlaceOrRecreate"), webhook=True)
    stage.await_status(Sized="False SoleReplica")
    assert stage.sizes() == [("230m", "1Gi/1Gi")]
    stage.apply(m.sizer(mode="InPlaceOrRecreate", evictSoleReplica=True))
    stage.await_sized()
    (new,) = stage.pods()
    assert (new["metadata"]["uid"], new["status"]["containerStatuses"][0]["restartCount"]) == (
        old["metadata"]["uid"],
        1,
    )
