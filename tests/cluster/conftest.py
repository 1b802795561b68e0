"""One sandbox for the whole run, with a real kubelet where this machine allows one."""

import functools
import os
import re
import shutil
from pathlib import Path

import pytest

from sandbox import Sandbox
from tests.support import manifests as m
from tests.support.stage import ROOT, Operators, Stage

SIMULATED = {"key": "simulated", "effect": "NoSchedule"}


@pytest.fixture(scope="session")
def box():
    with Sandbox(real_node=not Sandbox.real_node_obstacle()) as box:
        box.kubectl("apply", "-f", ROOT / "crds", "-f", ROOT / "deploy")
        # The tests start the operator themselves, as the Deployment's ServiceAccount.
        box.kubectl("scale", "-n", "verticalsizer", "deployment/verticalsizer", "--replicas=0")
        box.kubectl("wait", "--for=condition=Established", "-f", ROOT / "crds")
        for priority_class in m.priority_classes():
            box.api.create("/apis/scheduling.k8s.io/v1/priorityclasses", priority_class)
        box.add_simulated_node("large", cpu="100k", memory="1000Ti", labels={"pool": "large"}, taints=[SIMULATED])
        if not box.real_node:
            box.add_simulated_node("stand-in", cpu="2", memory="16Gi")
        yield box


@pytest.fixture
def real_kubelet(box):
    if not box.real_node:
        # CI exists to run these, so there a machine that cannot is a failure.
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no real kubelet: {Sandbox.real_node_obstacle()}")


@pytest.fixture(scope="session")
def shared_prometheus(box):
    return box.start_prometheus()


@pytest.fixture(scope="session")
def operators(box):
    return Operators(box)


@pytest.fixture
def stage(box, shared_prometheus, operators, request):
    name = re.sub("[^a-z0-9]+", "-", request.node.name.lower().removeprefix("test_"))[:50].strip("-")
    stage = Stage(box, shared_prometheus, operators, f"{name}-")
    yield stage
    stage.close()


@pytest.fixture
def own_prometheus(stage):
    """Starts a Prometheus that this test may break, and makes it the stage's."""
    started = []

    def start(*flags, **options):
        stage.prometheus = stage.box.start_prometheus(*flags, **options)
        started.append(stage.prometheus)
        return stage.prometheus

    yield start
    stage.operators.stop()
    for prometheus in started:
        prometheus.stop()


@pytest.fixture
def debian():
    if not shutil.which("apt-get"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("VictoriaMetrics comes from Debian, which needs apt-get")


@pytest.fixture(scope="session")
def victoria_metrics(box):
    return functools.cache(box.start_victoria_metrics)


@pytest.fixture(params=["Prometheus", "VictoriaMetrics"])
def either_server(request, stage, victoria_metrics):
    if request.param == "VictoriaMetrics":
        request.getfixturevalue("debian")
        stage.prometheus = victoria_metrics()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    # These start sandboxes of their own, so they run before the shared one takes its share of the machine.
    alone = ("test_sandbox.py", "test_demo.py")
    items.sort(key=lambda item: "VictoriaMetrics" in item.name)  # each change of server restarts the operator
    items.sort(key=lambda item: (Path(__file__).parent in item.path.parents, item.path.name not in alone))
