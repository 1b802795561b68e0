"""Tests two operator replicas, of which only the leader writes."""

import os
import signal
import time

import pytest

from sandbox import free_port, wait_until
from tests.support import manifests as m
from tests.support.stage import ON_LARGE_NODE, minutes
from verticalsizer.client.api_resources import WEBHOOKS

PODS = 30


@pytest.fixture
def web(stage):
    body = m.deployment("web", m.container("app", "50m", "115Mi"), replicas=PODS, **ON_LARGE_NODE)
    return stage.start(body, 200, 100, times=minutes(1.1))


def resized(stage):
    return sum(pod["metadata"]["generation"] > 1 for pod in stage.pods())


def signal_at_first_resize(stage, process, number):
    params = {
        "watch": "true",
        "resourceVersion": stage.box.api.get(f"{stage.core}/pods")["metadata"]["resourceVersion"],
    }
    with stage.box.api.session.get(
        f"{stage.box.api.url}{stage.core}/pods", params=params, stream=True, timeout=60
    ) as watch:
        stage.apply(m.sizer())
        next(line for line in watch.iter_lines(chunk_size=None) if b'"230m"' in line)
        os.kill(process.pid, number)


def test_killing_the_leader_mid_resize_loses_and_repeats_nothing(stage, web, replica):
    leader, standby = stage.operate(), replica()
    assert "leading" not in standby.log.read_text()
    signal_at_first_resize(stage, leader, signal.SIGKILL)
    assert 0 < resized(stage) < PODS

    stage.await_sized()

    assert ([pod["metadata"]["generation"] for pod in stage.pods()], stage.cpu()) == ([2] * PODS, ["230m"] * PODS)


def test_a_leader_that_wakes_after_its_lease_drops_its_plan(stage, web, replica):
    leader, standby = stage.operate(), replica()
    signal_at_first_resize(stage, leader, signal.SIGSTOP)
    try:
        stage.apply(m.sizer(suspend=True))
        stage.await_status(Ready="True Suspended")
        before = resized(stage)
    finally:
        os.kill(leader.pid, signal.SIGCONT)
    wait_until("the old leader to notice", lambda: "lost the Lease" in stage.operators.log())
    time.sleep(2)
    assert 0 < before <= resized(stage) <= before + 1 < PODS - 5  # One write may already have been in flight.
    assert "leading" in standby.log.read_text()
    leader.stop()


def test_the_replica_on_standby_sizes_new_pods(stage, replica):
    (pod,) = stage.start(m.deployment("web", m.container("app", "50m", "115Mi"), **ON_LARGE_NODE), 200, 100)
    stage.operate(m.sizer(mode="Initial"))
    url = f"https://127.0.0.1:{free_port()}"
    standby = replica(f"--webhook-url={url}")
    body = m.pod("web", m.container("app", "50m", "115Mi"), **ON_LARGE_NODE)
    body["metadata"] = {key: pod["metadata"][key] for key in ("generateName", "labels", "ownerReferences")}

    def new_size():
        return m.size_of(stage.create_pod(body, dryRun="All")["spec"]["containers"][0]["resources"])

    wait_until("a sized pod", lambda: new_size() == ("230m", "115Mi"))
    assert stage.box.api.get(WEBHOOKS.path(None, "verticalsizer"))["webhooks"][0]["clientConfig"]["url"].startswith(url)
    assert "leading" not in standby.log.read_text()


def test_a_new_replica_takes_over_the_registered_secret(stage, replica):
    def address():
        url = stage.box.api.get(WEBHOOKS.path(None, "verticalsizer"))["webhooks"][0]["clientConfig"]["url"]
        return url.rsplit("/", 2)[:2]

    first = stage.operate(webhook=True)
    _, secret = address()
    first.stop(signal.SIGKILL)
    replica(f"--webhook-url={(url := f'https://127.0.0.1:{free_port()}')}")
    wait_until("the new leader's address", lambda: address()[0] == url)
    assert address()[1] == secret
