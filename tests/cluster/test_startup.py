"""Tests installing and starting the operator."""

import json
import os
import subprocess
import sys

import pytest

from sandbox import free_port, wait_until
from tests.support import manifests as m
from tests.support.stage import COMMAND, ROOT
from verticalsizer.client import permissions


def failure_with(kubeconfig, *flags):
    environment = {**os.environ, "KUBECONFIG": str(kubeconfig), "VERTICALSIZER_PROMETHEUS_URL": "http://127.0.0.1:1"}
    result = subprocess.run([*COMMAND, "run", *flags], env=environment, capture_output=True, text=True, timeout=60)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    return line


@pytest.mark.parametrize("content", [None, "", "a: [", "just text"])
def test_a_missing_or_broken_kubeconfig_is_one_line(tmp_path, content):
    if content is not None:
        (tmp_path / "config").write_text(content)
    assert f"no usable kubeconfig at {tmp_path}/config" in failure_with(tmp_path / "config")


def test_an_unreachable_server_is_one_line(box, tmp_path):
    (tmp_path / "config").write_text(box.kubeconfig.read_text().replace(f":{box.api_port}", f":{free_port()}"))
    assert "cannot reach the API server at https://127.0.0.1" in failure_with(tmp_path / "config")


@pytest.mark.parametrize("flag", ["--health-address=", "--webhook-url=https://"])
def test_a_port_in_use_is_one_line(box, flag):
    address = f"127.0.0.1:{box.api_port}"
    assert f"cannot listen on {address}" in failure_with(box.kubeconfig, flag + address)


def test_a_missing_permission_is_one_line(box):
    assert "patch pods/resize" in failure_with(box.kubeconfig_for("default", "default"))


def test_a_missing_crd_is_one_line_at_the_start_and_while_running(stage):
    stage.start(m.deployment("web", m.container("app", "50m", "115Mi")), 200, 100)
    stage.operate(m.sizer())
    stage.await_sized()
    logged = len(stage.operators.log())
    stage.kubectl("delete", "-f", ROOT / "crds/verticalsizers.yaml")
    try:
        wait_until("the operator to notice", lambda: "CRD" in stage.operators.log()[logged:])
        assert "CRD is not installed" in failure_with(stage.operators.kubeconfig)
    finally:
        stage.kubectl("apply", "-f", ROOT / "crds")
        stage.kubectl("wait", "--for=condition=Established", "-f", ROOT / "crds")
    (line,) = stage.operators.log()[logged:].splitlines()
    assert line.endswith("the verticalsizers CRD is not installed. Run: kubectl apply -f crds/")
    stage.apply(m.sizer(cpu={"paddingPercent": 100}))
    wait_until("the same process to go on", lambda: stage.cpu() == ["400m"])


ROLES = {
    "clusterrole/verticalsizer": permissions.IN_NAMESPACES,
    "clusterrole/verticalsizer-cluster": (*permissions.FOR_NODES, *permissions.FOR_WEBHOOK),
    "clusterrole/verticalsizer-fleet": permissions.FOR_CLUSTER_SIZERS,
    "role/verticalsizer": permissions.FOR_LEASE,
}


@pytest.mark.parametrize(("role", "used"), ROLES.items(), ids=ROLES)
def test_each_role_grants_what_the_code_uses_and_no_more(box, role, used):
    rules = json.loads(box.kubectl("get", role, "-n=verticalsizer", "-o=json").stdout)["rules"]
    granted = {(v, g, r) for rule in rules for v in rule["verbs"] for g in rule["apiGroups"] for r in rule["resources"]}
    assert granted == {(verb, resource.group, resource.plural) for verb, resource in used}


def test_a_wheel_and_a_git_install_outside_the_checkout_size_a_pod(stage, tmp_path):
    def run(*argv):
        with stage.box.host_network():
            subprocess.run(argv, cwd=tmp_path, check=True, capture_output=True)

    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    install = (sys.executable, "-m", "pip", "--python", "venv", "install", "--no-compile")
    command = ["env", "--chdir", tmp_path, "--unset=PYTHONDONTWRITEBYTECODE", tmp_path / "venv/bin/verticalsizer"]
    stage.start(m.deployment("web", m.container("app", "50m", "115Mi")), 200, 100)
    sources = {
        50: ("--constraint", ROOT / "constraints.txt", *tmp_path.glob("*.whl")),
        100: ("--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}"),
    }
    for padding, source in sources.items():
        stage.operators.stop()
        run(*install, *source)
        stage.operate(m.sizer(cpu={"paddingPercent": padding}), command=command)
        stage.await_sized()
        assert stage.cpu() == [f"{200 + 2 * padding}m"]
