"""Tests cluster sizers, rate limits, the documented size limits, and several installs in one cluster."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox import wait_until
from tests.support import manifests as m
from tests.support.stage import minutes
from tests.support.status import Status
from verticalsizer.client.api_resources import REPORTS

APP = m.container("app", "50m", "115Mi")


@pytest.fixture
def fleet(box):
    yield "cvsz/fleet"
    box.kubectl("delete", "cvsz", "--all")


def test_one_cluster_sizer_covers_namespaces_and_a_namespaces_own_sizer_wins(stage, other_stage, fleet):
    for each, apps in ((stage, ("web", "own")), (other_stage, ("web",))):
        each.kubectl("label", "namespace", each.namespace, "sized=yes")
        for app in apps:
            each.start(m.deployment(app, APP), 200, 100)
    stage.operate(m.sizer(app="own", cpu={"paddingPercent": 50}), m.cluster_sizer(namespaces={"sized": "yes"}))

    stage.kubectl("wait", "--for=condition=Sized", fleet, "--timeout=60s")

    stage.await_sized(Ready="True Reconciled")
    assert (stage.cpu(), stage.cpu("own"), other_stage.cpu()) == (["230m"], ["300m"], ["230m"])
    summary = json.loads(stage.kubectl("get", fleet, "-o=json").stdout)["status"]
    assert (summary["namespaces"], summary["workloads"], summary["pods"]) == (2, 2, 2)

    stage.kubectl("create", "rolebinding", "team", "--clusterrole=view", "--user=team")
    read = ("get", "vszr/fleet", "-o=json", "--as=team")
    wait_until("the binding", lambda: not stage.kubectl(*read, check=False).returncode)
    assert Status(json.loads(stage.kubectl(*read).stdout)["status"]).target() == ("230m", "115Mi")
    assert "Forbidden" in other_stage.kubectl(*read, check=False).stderr

    other_stage.kubectl("label", "namespace", other_stage.namespace, "sized-")
    wait_until("its report to go", lambda: not stage.box.api.get(REPORTS.path(other_stage.namespace))["items"])
    stage.apply(m.cluster_sizer(namespaces={"sized": "yes"}, cpu={"paddingPercent": 100}))
    wait_until("the edit to take effect", lambda: stage.cpu() == ["400m"])
    assert other_stage.cpu() == ["230m"]
    stage.kubectl("delete", fleet)
    wait_until("the last report to go", lambda: not stage.box.api.get(REPORTS.path(stage.namespace))["items"])


def test_a_thousand_workloads_obey_the_rate_delay_no_other_namespace_and_settle(stage, other_stage):
    per_second, names, times = 50, [f"web-{index}" for index in range(1000)], minutes(0.1)

    def create(name):
        stage.create_pod(m.pod(name, APP, labels={"app": "web"}, nodeName="large"))

    def resizes():
        return stage.operators.log().count(" Resized: ")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create, names))
    for name in names:
        stage.write_usage(name, 200, 100, times=times)
    other_stage.start(m.deployment("web", APP), 200, 100)
    stage.operate(m.sizer(minHistory="1h"), flags=[f"--resizes-per-minute={60 * per_second}"], webhook=True)
    wait_until("the first resize", resizes)

    other_stage.apply(m.sizer())
    other_stage.await_sized()
    assert resizes() < len(names)

    # Wait in stages, so that a stall fails the test but a slow machine does not.
    for count in range(100, len(names) + 1, 100):
        wait_until(f"{count} resizes", lambda count=count: resizes() >= count, 120)
    status = stage.await_sized(timeout=180)
    assert (len(status.body["workloads"]), stage.cpu()) == (len(names), ["230m"] * len(names))
    lines = [line for line in stage.operators.log().splitlines() if " Resized: " in line]
    seconds = [time.mktime(time.strptime(line[:19], "%Y-%m-%d %H:%M:%S")) for line in lines]
    # The rate limit allows a burst of five seconds' worth.
    assert all(done <= per_second * (at - seconds[0] + 1 + 5) for done, at in enumerate(seconds))
    stage.assert_quiet()

    stage.report_kill({"metadata": {"name": names[-1]}})
    wait_until("a rescue among them", lambda: ("230m", "179Mi") in stage.sizes())
    # The review of this edit holds the status twice. A bare fraction is accepted only if the webhook has quoted it.
    stage.kubectl("patch", "vsz/sizer", "--type=merge", '-p={"spec": {"cpu": {"maxAllowed": 0.5}}}', "--dry-run=server")
    stage.operators.stop()
    stage.box.api.delete(f"{stage.core}/pods", {"gracePeriodSeconds": 0})


def test_a_stream_of_new_workloads_does_not_keep_the_others_waiting(stage):
    stage.start(m.deployment("web", APP), 200, 100)
    stage.operate(m.sizer())
    names = (f"runner-{index}" for index in range(600))

    def is_sized_amid_new_pods():
        stage.create_pod(m.pod(next(names), APP, nodeName="large"))
        return stage.cpu() == ["230m"]

    wait_until("web to be sized", is_sized_amid_new_pods, 30)


def test_a_slow_rate_holds_resizes_back_and_says_so(stage):
    stage.start(m.deployment("web", APP, replicas=3), 200, 100)
    stage.operate(m.sizer(), flags=["--resizes-per-minute=1"])
    stage.await_status(Sized="False RateLimited")
    time.sleep(2)
    assert sorted(stage.cpu()) == ["230m", "50m", "50m"]


def test_two_installs_leave_each_others_pods_alone(stage, other_stage, replica):
    own = other_stage.namespace
    stage.operators.stop()
    stage.box.kubectl(
        "apply", "-f", "-", stdin=other_stage.render_chart("team", f"watchNamespaces={{{own}}}", "replicas=0")
    )
    for each in (stage, other_stage):
        each.start(m.deployment("web", APP), 200, 100)
        each.apply(m.sizer())
    flags = ["--install-name=team", f"--own-namespace={own}", f"--watch-namespaces=deleted-since,{own}"]
    team = replica(*flags, kubeconfig=stage.box.kubeconfig_for(own, "team"))
    other_stage.await_sized()
    assert (other_stage.cpu(), stage.cpu(), stage.status()) == (["230m"], ["50m"], None)
    assert stage.kubectl(
        "auth", "can-i", "list", "pods", f"--as=system:serviceaccount:{own}:team", check=False
    ).returncode

    team.stop()
    other_stage.apply(m.sizer(cpu={"paddingPercent": 100}))
    stage.operate(flags=[f"--exclude-namespaces={own}"])
    stage.await_sized()
    assert (other_stage.cpu(), stage.cpu(), other_stage.status()) == (["230m"], ["230m"], None)
