"""Tests that the operator works from its watch cache: what causes a reconcile, and a sizer that needs slices."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from sandbox import free_port, wait_until
from sandbox.network import direct_session
from tests.support import manifests as m
from tests.support.stage import ON_LARGE_NODE, minutes
from verticalsizer.client.api import Api
from verticalsizer.client.api_resources import OWNERS, SLICES
from verticalsizer.client.install_scope import Install
from verticalsizer.client.snapshot_reader import SnapshotReader
from verticalsizer.controller.confirmations import has_lost_headroom

APP = m.container("app", "230m", "115Mi")


def test_an_event_that_changes_nothing_we_use_causes_no_reconcile(stage, other_stage):
    address = f"127.0.0.1:{free_port()}"

    def reconciles():
        with direct_session() as session:
            lines = session.get(f"http://{address}", timeout=10).text.splitlines()
        return next(float(line.split()[1]) for line in lines if line.startswith("verticalsizer_pass_seconds_count"))

    (pod,) = stage.start(m.deployment("web", APP, **ON_LARGE_NODE), 200, 100)
    stage.operate(m.sizer(), flags=["--interval=30d", f"--metrics-address={address}"])
    stage.await_sized()
    before = wait_until(
        "a quiet spell", lambda: (count := reconciles(), stage.assert_quiet())[0] == reconciles() and count
    )

    for number in range(5):
        stage.kubectl("annotate", "--overwrite", f"pod/{pod['metadata']['name']}", "vsz/sizer", f"note={number}")
    other_stage.create_pod(m.pod("elsewhere", APP, **ON_LARGE_NODE))
    stage.assert_quiet()
    assert reconciles() == before

    stage.kubectl("label", f"pod/{pod['metadata']['name']}", "tier=front")
    wait_until("a reconcile", lambda: reconciles() > before)


def add_workloads_that_overflow_a_status(stage):
    """Return the StatefulSets. Long image names and many containers fill a status with few of them."""
    containers = [m.container(f"c{n}", "50m", "115Mi", image=f"example/{'x' * 2000}") for n in range(8)]
    names = [f"web{number:02}" for number in range(80)]
    bodies = [m.workload("StatefulSet", name, *containers, replicas=0) for name in names]
    for name in names:
        stage.write_usage(f"{name}-0", 200, 100, "c0", times=minutes(0.1))
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(partial(stage.box.api.create, OWNERS["StatefulSet"].path(stage.namespace)), bodies))


def test_workloads_that_do_not_fit_in_status_are_kept_in_slices_and_sized_at_creation(stage):
    owners = add_workloads_that_overflow_a_status(stage)
    names = [owner["metadata"]["name"] for owner in owners]

    def slices():
        return stage.box.api.get(SLICES.path(stage.namespace))["items"]

    def new_cpu(owner):
        name, template = owner["metadata"]["name"], owner["spec"]["template"]
        reference = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name, "uid": owner["metadata"]["uid"]}
        metadata = template["metadata"] | {"name": f"{name}-0", "ownerReferences": [reference | {"controller": True}]}
        pod = stage.create_pod({"metadata": metadata, "spec": template["spec"]}, dryRun="All")
        return pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]

    stage.operate(m.sizer(minHistory="1h"), webhook=True)
    wait_until("every workload to be sized", lambda: all(new_cpu(owner) == "230m" for owner in reversed(owners)))
    status = stage.await_status(where=lambda status: status.body.get("slices") == len(slices()) > 1).body
    assert sorted(each["name"] for part in (status, *slices()) for each in part["workloads"]) == names

    for name in names[3:]:
        stage.box.api.delete(OWNERS["StatefulSet"].path(stage.namespace, name))
    wait_until("the slices to go", lambda: not slices())
    stage.await_status(where=lambda status: [each["name"] for each in status.body["workloads"]] == names[:3])


def test_status_says_so_when_a_slice_is_refused(stage):
    stage.apply(m.quota("no-slices", {"count/verticalsizerslices.verticalsizer.io": "0"}))
    add_workloads_that_overflow_a_status(stage)
    stage.operate(m.sizer(minHistory="1h"))
    stage.await_status(Ready="False ClusterError", where=lambda status: "no-slices" in str(status.body["conditions"]))
    stage.kubectl("delete", "quota/no-slices")
    stage.await_status(Ready="True Reconciled", where=lambda status: status.body.get("slices"))


def test_room_in_a_quota_that_is_taken_after_the_plan_is_noticed(stage):
    stage.apply(m.quota("cpu", {"requests.cpu": "1"}))
    api = Api.connect(str(stage.operators.kubeconfig))
    planned = SnapshotReader(api, Install(), max_age=60).snapshot(stage.namespace)
    assert not has_lost_headroom(api, planned)
    stage.create_pod(m.pod("newcomer", APP, **ON_LARGE_NODE))
    assert has_lost_headroom(api, planned)
