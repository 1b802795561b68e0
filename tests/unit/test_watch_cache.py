"""Tests what the watch cache keeps, which changes it reports, and what reaches the webhook's process."""

import asyncio
import copy
import itertools
import subprocess
import sys
import threading
import time

import pytest

from tests.support import manifests as m
from tests.support.world import World, node
from verticalsizer.api.slice import with_sliced_entries
from verticalsizer.client.api_resources import HORIZONTAL_SCALERS, LIMIT_RANGES, NODES, OWNERS, PODS, QUOTAS, SIZERS
from verticalsizer.client.install_scope import Install
from verticalsizer.client.watch_cache import WatchCache
from verticalsizer.controller.admission_feed import AdmissionFeed
from verticalsizer.controller.triggers import is_cleanup, is_new_kill
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.times import format_time
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.webhook.cluster_view import ClusterView
from verticalsizer.webhook.load_shedding import WaitingLine
from verticalsizer.webhook.messages import LENGTH, Identity, SizersUpdate, Synced, decode, encode

APP = m.container("app", "100m", "64Mi/128Mi")


class Cluster:
    """Hands objects to a cache as its watches would."""

    def __init__(self):
        self.cache, self.changes, self._versions = WatchCache(None, Install()), [], itertools.count(1)
        self.cache.on_change.append(self.changes.append)
        self.cache.wait_until_listed = lambda: None

    def put(self, resource, body, *, owner=None, **options):
        body, version = copy.deepcopy(body), next(self._versions)
        body["metadata"] |= {"uid": body["metadata"]["name"], "resourceVersion": str(version)}
        body["metadata"] |= {} if resource == NODES else {"namespace": "shop"}
        body["metadata"].setdefault("creationTimestamp", format_time(version))
        if owner:
            body["metadata"]["ownerReferences"] = [{"kind": owner[0], "name": owner[1], "controller": True}]
        self.cache.note(resource, body, **options)
        return body

    def snapshot(self):
        return self.cache.snapshot("shop")


def pod(name, phase="Running", ended=None, restarts=0):
    state = {"lastState": {"terminated": {"finishedAt": format_time(1), **ended}}} if ended else {}
    status = {"phase": phase, "containerStatuses": [{"name": "app", "restartCount": restarts, **state}]}
    return m.pod(name, APP, nodeName="node") | {"status": status}


def finished_job(name):
    return m.workload("Job", name, APP) | {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}


KILLED = {"reason": "OOMKilled", "exitCode": 137}
IRRELEVANT = {
    "a pod's annotation": (PODS, pod("web"), lambda body: body["metadata"].update(annotations={"a": "b"})),
    "a pod's address": (PODS, pod("web"), lambda body: body["status"].update(podIP="10.0.0.1")),
    "a sizer's label": (SIZERS, m.sizer(), lambda body: body["metadata"].update(labels={"a": "b"})),
    "a quota's count of Secrets": (
        QUOTAS,
        m.quota("q", {"cpu": "1", "secrets": "9"}),
        lambda body: body.update(status={"used": {"secrets": "2"}}),
    ),
    "an autoscaler's reading": (HORIZONTAL_SCALERS, m.hpa("web"), lambda b: b.update(status={"currentMetrics": [{}]})),
    "a node's heartbeat": (NODES, node(), lambda body: body["status"].update(images=[{"names": ["a"]}])),
}


@pytest.mark.parametrize(("resource", "body", "edit"), IRRELEVANT.values(), ids=IRRELEVANT)
def test_a_change_that_sizing_does_not_read_is_not_reported(resource, body, edit):
    cluster = Cluster()
    edit(stored := cluster.put(resource, body))
    cluster.put(resource, stored)
    assert len(cluster.changes) == 1


def test_a_change_in_a_quotas_use_is_reported():
    cluster = Cluster()
    stored = cluster.put(QUOTAS, m.quota("q", {"cpu": "1"}))
    cluster.put(QUOTAS, stored | {"status": {"used": {"cpu": "200m"}}})
    assert (len(cluster.changes), cluster.snapshot().quotas[0].used) == (2, 200)


def test_a_write_gets_the_latest_precondition_only_while_its_plan_saw_the_pod_as_it_is():
    cluster = Cluster()
    stored = cluster.put(PODS, pod("web"))
    (planned,) = cluster.snapshot().pods
    cluster.put(PODS, stored | {"status": stored["status"] | {"podIP": "10.0.0.1"}})
    assert (cluster.snapshot().pods[0] is planned, cluster.cache.latest_version("shop", planned)) == (True, "2")
    cluster.put(PODS, pod("web", ended=KILLED))
    assert cluster.cache.latest_version("shop", planned) is None


def test_an_event_that_is_older_than_the_answer_to_our_write_is_ignored():
    cluster = Cluster()
    older = cluster.put(PODS, pod("web", "Pending"))
    cluster.put(PODS, pod("web"))
    cluster.cache.note(PODS, older)
    assert [each.phase for each in cluster.snapshot().pods] == ["Running"]


def test_what_a_new_listing_lacks_is_gone_and_frees_its_node():
    cluster = Cluster()
    for name in ("a", "b"):
        cluster.put(PODS, pod(name))
    cluster.cache.keep_only(PODS, None, {("shop", "a")})
    assert [each.name for each in cluster.snapshot().pods] == ["a"]
    assert cluster.cache.node_loads.requests_on("node")[Resource.CPU] == 100
    cluster.cache.keep_only(PODS, None, set())
    assert (cluster.cache.namespaces(), cluster.cache.node_loads.requests_on("node")) == ([], {})


def test_of_many_finished_pods_the_snapshot_has_the_latest_and_those_that_were_killed():
    cluster = Cluster()
    cluster.put(OWNERS["CronJob"], m.workload("CronJob", "nightly", APP))
    for run in range(200):
        ended = KILLED if run == 0 else {"exitCode": 1} if run < 100 else None
        cluster.put(OWNERS["Job"], finished_job(f"nightly-{run}"), owner=("CronJob", "nightly"))
        cluster.put(PODS, pod(f"run-{run}", "Failed" if ended else "Succeeded", ended), owner=("Job", f"nightly-{run}"))
        cluster.put(OWNERS["Job"], finished_job(f"once-{run}"))
        cluster.put(PODS, pod(f"once-{run}", "Succeeded"), owner=("Job", f"once-{run}"))
        cluster.put(PODS, pod(f"bare-{run}", "Succeeded"))
    snapshot = cluster.snapshot()
    assert {each.name for each in snapshot.pods} == {f"run-{n}" for n in (0, *range(50, 100), *range(190, 200))}
    assert set(map(snapshot.workload_of, snapshot.pods)) == {Ref("CronJob", "nightly")}
    assert len(snapshot.owners) == 1 + len(snapshot.pods)


def test_of_old_replica_sets_the_snapshot_has_those_that_changed_the_size_or_still_have_a_pod():
    cluster = Cluster()
    cluster.put(OWNERS["Deployment"], m.deployment("web", APP))
    for number, cpu in enumerate(["1", "1", "2", "2", "2", "2"]):
        body = m.workload("ReplicaSet", f"web-{number}", m.container("app", cpu), replicas=int(number == 5))
        cluster.put(OWNERS["ReplicaSet"], body, owner=("Deployment", "web"))
    cluster.put(PODS, pod("last"), owner=("ReplicaSet", "web-4"))
    assert sorted(ref.name for ref in cluster.snapshot().owners) == ["web", "web-0", "web-2", "web-4", "web-5"]


def test_a_kill_and_the_restart_after_it_are_urgent_by_any_clock_and_a_cleanup_is_nothing():
    cluster = Cluster()
    relabelled = pod("web", ended=KILLED, restarts=1)
    relabelled["metadata"]["labels"] = {"a": "b"}
    for body in (pod("web"), pod("web", ended=KILLED), pod("web", ended=KILLED, restarts=1), relabelled):
        cluster.put(PODS, body)
    cluster.put(PODS, cluster.put(PODS, pod("web", "Succeeded")), deleted=True)
    assert [is_new_kill(each, 10**9) for each in cluster.changes] == [False, True, True, False, False, False]
    assert [is_cleanup(each) for each in cluster.changes] == [False] * 5 + [True]


def test_the_webhook_is_sent_everything_once_and_then_only_the_workloads_that_changed():
    overrides = [{"name": "app", "cpu": {"maxAllowed": "2"}, "memory": {"limitPolicy": "Keep"}}]
    world = World(*(m.deployment(name, APP) for name in "abc"), m.sizer(containers=overrides))
    for name in "abc":
        world.uses(name, 200, 50)
    cluster, view = Cluster(), ClusterView()
    feed = AdmissionFeed(cluster.cache, Install())
    feed.set_identity(Identity(b"", ""))
    cluster.put(SIZERS, world.settle().of_kind("VerticalSizer")[0])
    messages = (decode(encode(each)[LENGTH.size :]) for each in feed.messages(threading.Event()))
    for message in itertools.takewhile(lambda each: not isinstance(each, Synced), messages):
        view.apply(message)

    del world.objects["Deployment", "c"], world.pods["c-0"]
    body = cluster.put(SIZERS, world.uses("a", 400, 50).settle().of_kind("VerticalSizer")[0])
    view.apply(update := next(messages))
    assert isinstance(update, SizersUpdate)
    assert {ref.name for ref in update.sizers[0].changed} == {"a", "c"}
    targets = [{ref: each.target for ref, each in s.stored.items()} for s in (*view.sizers["shop"], *world.sizers())]
    assert targets[0] == targets[1]

    cluster.put(SIZERS, body, deleted=True)
    view.apply(next(messages))
    assert not view.sizers


def test_the_waiting_line_sheds_what_it_cannot_serve_in_time_and_then_recovers():
    now = [0.0]
    line = WaitingLine(longest_wait=1, clock=lambda: now[0])

    async def admit(arrives_after_turns=0):
        for _ in range(arrives_after_turns):
            await asyncio.sleep(0)
        arrived, is_served = now[0], await line.wait_for_turn()
        waited, now[0] = now[0] - arrived, now[0] + is_served / 8  # An admission takes an eighth of a second.
        return is_served, waited

    async def burst():
        *first, late = await asyncio.gather(*(admit() for _ in range(20)), admit(arrives_after_turns=25))
        return [is_served for is_served, _ in first], late, await admit()

    assert asyncio.run(burst()) == ([True] * 9 + [False] * 11, (False, 0), (True, 0))


def test_a_command_sees_the_entries_of_a_sizers_own_slices():
    sizer = {"metadata": {"uid": "a"}, "status": {"workloads": [1]}}
    slices = [{"metadata": {"ownerReferences": [{"uid": uid}]}, "workloads": [n]} for n, uid in enumerate("aba", 2)]
    assert with_sliced_entries(sizer, slices)["status"]["workloads"] == [1, 2, 4]


def test_a_kill_on_a_node_whose_clock_is_behind_is_as_old_as_its_event():
    cluster = Cluster()
    cluster.put(PODS, pod("web"))
    cluster.put(PODS, pod("web", ended=KILLED | {"finishedAt": format_time(time.time() - 600)}))
    assert cluster.snapshot().pods[0].states["app"].was_just_killed(time.time())


def test_an_event_that_is_delivered_late_is_not_taken_for_a_slow_clock():
    cluster, then = Cluster(), format_time(time.time() - 600)
    killed = pod("web", ended=KILLED | {"finishedAt": then})
    killed["metadata"]["managedFields"] = [{"manager": "kubelet", "subresource": "status", "time": then}]
    for body in (pod("web"), killed):
        cluster.put(PODS, body)
    assert format_time(cluster.snapshot().pods[0].states["app"].oom_killed) == then


def test_a_limit_range_that_sets_nothing_we_use_leaves_no_trace():
    cluster = Cluster()
    stored = cluster.put(LIMIT_RANGES, m.limit_range("claims", "PersistentVolumeClaim"))
    cluster.put(LIMIT_RANGES, stored, deleted=True)
    assert not cluster.cache.namespaces()


def test_the_webhooks_process_loads_neither_numpy_nor_kopf():
    script = "import sys, verticalsizer.webhook.__main__; print(sorted({'numpy', 'kopf'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_records_that_share_their_values_are_equal_to_those_that_were_parsed():
    cluster, expected = Cluster(), []
    for name, cpu, owner in (("a-0", "1", "a"), ("a-1", "1", "a"), ("b-0", "2", "b"), ("a-2", "3", "a")):
        body = m.pod(name, m.container("app", cpu)) | {"status": {"phase": "Running"}}
        expected.append(Pod.parse(cluster.put(PODS, body, owner=("ReplicaSet", owner))))
    first, second, _, other = pods = cluster.snapshot().pods
    assert list(pods) == sorted(expected, key=lambda each: each.name)
    assert first.sizes is second.sizes
    assert first.containers is other.containers
