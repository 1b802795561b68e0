"""Tests an upgrade from release 0.1.0. That release's own code and CRDs create the stored state."""

import os
import sys
from contextlib import ExitStack

import pytest

from benchmarks.release import MissingReleaseError, released_source
from sandbox import wait_until
from tests.support import manifests as m
from tests.support.stage import ON_LARGE_NODE, ROOT, minutes
from tests.support.versions import lowers_a_memory_limit
from verticalsizer.kube.size_origin import TEMPLATE_ANNOTATION


@pytest.fixture
def release(stage):
    with ExitStack() as stack:
        try:
            source = stack.enter_context(released_source())
        except MissingReleaseError as error:
            (pytest.fail if os.environ.get("NO_SKIPS") else pytest.skip)(str(error))
        stage.operators.stop()
        stage.box.kubectl("apply", "-f", source.parent / "crds")
        yield ("env", f"PYTHONPATH={source}", sys.executable, "-m", "verticalsizer")
        stage.box.kubectl("apply", "-f", ROOT / "crds")


def holds(whole, part):
    """Return whether every value of `part` is also in `whole`."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    return whole == part


@lowers_a_memory_limit
def test_nothing_stored_is_lost_no_rescue_is_repeated_and_lowered_limits_come_back(stage, release):
    templates = {
        "web": ("1/2", "1Gi/2Gi"),
        "guaranteed": ("900m/900m", "1Gi/1Gi"),
        "killed": ("230m", "115Mi/200Mi"),
        "kept": ("230m", "1Gi/2Gi"),
    }
    for app, size in templates.items():
        stage.start(m.deployment(app, m.container("app", *size), **ON_LARGE_NODE), 200, 100, times=minutes(8))
    others = {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["kept"]}]}
    sizer = m.sizer(selector=others, minHistory="36h", containers=[{"name": "proxy", "cpu": {"percentile": 99}}])
    stage.operate(sizer, m.sizer("kept", app="kept"), command=release, webhook=True)
    stage.await_sized()
    stage.await_canary("kept")
    stage.kubectl("scale", "deployment/web", "--replicas=2")
    stage.report_kill(stage.pods("killed")[0])
    wait_until("the rescue", lambda: stage.sizes("killed") == [("230m", "200Mi/300Mi")])
    stage.running(count=2)
    stage.await_sized(where=lambda _: stage.sizes() == [("230m/2", "115Mi/200Mi")] * 2)
    assert any(TEMPLATE_ANNOTATION in pod["metadata"].get("annotations", {}) for pod in stage.pods())
    assert stage.sizes("guaranteed") == [("230m/230m", "115Mi/115Mi")]
    stage.operators.stop()
    stored, pods = stage.sizer(), {pod["metadata"]["uid"] for app in templates for pod in stage.pods(app)}

    stage.box.kubectl("apply", "-f", ROOT / "crds")
    wait_until("the new CRD", lambda: "headroomPercent" in stage.sizer()["spec"]["memory"])
    assert holds(stage.sizer(), {key: stored[key] for key in ("spec", "status")})
    # This is the upgrade step that the changelog describes.
    stage.apply(m.sizer("kept", app="kept", memory={"limitPolicy": "Fit"}))
    stage.operate(webhook=True)

    status = stage.await_sized(where=lambda _: stage.sizes() == [("230m/2", "115Mi/2Gi")] * 2)
    stage.await_sized("kept")
    assert [stage.sizes(app) for app in ("guaranteed", "killed", "kept")] == [
        [templates["guaranteed"]],
        [("230m", "200Mi/300Mi")],
        [("230m", "115Mi/200Mi")],
    ]
    assert {pod["metadata"]["uid"] for app in templates for pod in stage.pods(app)} == pods
    assert holds(stage.sizer()["spec"], stored["spec"])
    for before, after in zip(stored["status"]["workloads"], status.body["workloads"], strict=True):
        assert before.get("guards", {}).get("raises") == after.get("guards", {}).get("raises")
        assert before["containers"][0]["template"] == after["containers"][0]["template"]
