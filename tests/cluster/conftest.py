"""Fixtures for the cluster tests. They share one sandbox, which has a real kubelet if this machine allows one."""

import functools
import os
import re
import shutil

import pytest

from sandbox import Sandbox, programs
from tests.support import manifests as m
from tests.support.stage import ROOT, Operators, Stage

SIMULATED = {"key": "simulated", "effect": "NoSchedule"}


@pytest.fixture(scope="session")
def box():
    with Sandbox(real_node=not Sandbox.real_node_obstacle()) as box:
        box.install(ROOT)
        with box.host_network():
            programs.helm(print)
        for priority_class in m.priority_classes():
            box.api.create("/apis/scheduling.k8s.io/v1/priorityclasses", priority_class)
        box.add_simulated_node("large", cpu="100k", memory="1000Ti", labels={"pool": "large"}, taints=[SIMULATED])
        if not box.real_node:
            box.add_simulated_node("stand-in", cpu="2", memory="16Gi")
        yield box


@pytest.fixture
def real_kubelet(box):
    if not box.real_node:
        # CI exists to run these tests, so there they fail instead of being skipped.
        (pytest.fail if os.environ.get("NO_SKIPS") else pytest.skip)(f"no real kubelet: {Sandbox.real_node_obstacle()}")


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
def other_stage(box, shared_prometheus, operators):
    stage = Stage(box, shared_prometheus, operators, "other-")
    yield stage
    stage.close()


@pytest.fixture
def replica(stage):
    """Provide a function that starts another operator replica, in addition to the stage's."""
    started = []

    def start(*flags, kubeconfig=None):
        started.append(stage.operators.spawn(f"--prometheus-url={stage.prometheus.url}", *flags, kubeconfig=kubeconfig))
        started[-1].wait_ready(lambda: "started" in started[-1].log.read_text())
        return started[-1]

    yield start
    for process in started:
        process.stop()
        assert "Traceback" not in process.log.read_text(), process.log.read_text()


@pytest.fixture
def own_prometheus(stage):
    """Provide a function that starts a Prometheus which this test may break, and makes the stage use it."""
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
def vpa_crd(stage):
    version = {"name": "v1", "served": True, "storage": True}
    version["schema"] = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    names = {"kind": "VerticalPodAutoscaler", "plural": "verticalpodautoscalers"}
    name = "verticalpodautoscalers.autoscaling.k8s.io"
    metadata = {"name": name, "annotations": {"api-approved.kubernetes.io": "unapproved"}}
    spec = {"group": "autoscaling.k8s.io", "scope": "Namespaced", "names": names, "versions": [version]}
    stage.apply(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": metadata,
            "spec": spec,
        }
    )
    stage.kubectl("wait", "--for=condition=Established", f"crd/{name}")
    yield f"crd/{name}"
    stage.kubectl("delete", f"crd/{name}", "--ignore-not-found")


@pytest.fixture
def debian():
    if not shutil.which("apt-get"):
        (pytest.fail if os.environ.get("NO_SKIPS") else pytest.skip)(
            "VictoriaMetrics comes from Debian, which needs apt-get"
        )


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
    # Each worker takes whole files. Starting with the longest files lets all workers finish at about the same time.
    longest = "guards loop limits history random_run fleet faults api_server_faults webhook quota commands prometheus"
    longest += " agreement qos_classes cache startup nodes refusals operations replicas isolation demo raises"
    ranks = {f"test_{name}.py": rank for rank, name in enumerate(longest.split())}
    # Group the tests by server, because each change of server restarts the operator.
    items.sort(key=lambda item: "VictoriaMetrics" in item.name)
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)) if item.path.parent.name == "cluster" else 99)
