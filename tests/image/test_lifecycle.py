"""Builds the Dockerfile, then installs, upgrades and uninstalls the chart on a real kubelet."""

import json
import shutil

import pytest

from sandbox import NODE_IP, Sandbox, helm, programs, wait_until
from sandbox.processes import run
from tests.support import manifests as m
from tests.support.stage import CHART, ROOT, Stage

IMAGE, HOME = "localhost/verticalsizer", "sizing"
SIZED = ("230m", "115Mi")


@pytest.fixture
def archive(tmp_path):
    assert not Sandbox.real_node_obstacle()
    assert all(map(shutil.which, ("buildah", "debootstrap"))), "run: apt-get install buildah debootstrap"

    def buildah(*args):
        storage = (f"--root={tmp_path / 'root'}", f"--runroot={tmp_path / 'run'}", "--storage-driver=vfs")
        return run(["buildah", *storage, *args]).stdout.strip()

    programs.helm(print)
    base = buildah("from", "scratch")
    buildah("add", base, programs.debian_with_python(print), "/")
    buildah("commit", base, "localhost/base:1")
    trust = "--volume=/etc/ssl/certs:/etc/ssl/certs:ro"  # pip may need the machine's own CA certificates.
    buildah("bud", "--isolation=chroot", "--pull-never", trust, "--build-arg=BASE=localhost/base:1", "-t", IMAGE, ROOT)
    buildah("push", IMAGE, f"docker-archive:{tmp_path / 'image.tar'}:{IMAGE}:0.1.0")
    shutil.rmtree(tmp_path / "root")
    print("built the image")
    yield tmp_path / "image.tar"
    (tmp_path / "image.tar").unlink()


def test_install_upgrade_and_uninstall(archive):
    with Sandbox(real_node=True) as box:
        box.load_image(archive)
        stage = Stage(box, box.start_prometheus(), None, "shop-")
        stage.start(m.deployment("web", m.container("app", "50m", "64Mi")), 200, 100)
        box.kubectl("create", "namespace", HOME)
        box.kubectl("label", "namespace", HOME, "pod-security.kubernetes.io/enforce=restricted")
        box.kubectl("create", "secret", "generic", "access", "-n", HOME, "--from-literal=token=generated")
        # The sandbox has no kube-proxy, so the pods are given the API server's own address.
        server = {"KUBERNETES_SERVICE_HOST": NODE_IP, "KUBERNETES_SERVICE_PORT": str(box.api_port)}
        values = {
            "image": {"repository": IMAGE},
            "prometheus": {"url": stage.prometheus.url, "secret": {"name": "access", "tokenKey": "token"}},
            "extraEnv": [{"name": name, "value": value} for name, value in server.items()],
        }
        (file := box.directory / "values.json").write_text(json.dumps(values))

        def release(verb, *args):
            result = helm(
                verb, "sizer", *args, "-n", HOME, "--wait", "--timeout=3m", kubeconfig=box.kubeconfig, check=False
            )
            assert not result.returncode, result.stderr + box.kubectl("describe", "pods", "-n", HOME).stdout + logs()

        def logs():
            return box.kubectl("logs", "-n", HOME, "-l=app.kubernetes.io/name", "--tail=-1", check=False).stdout

        def runs():
            return {pod["status"]["containerStatuses"][0]["containerID"] for pod in stage.pods()}

        def size_of_a_new_pod(count):
            stage.kubectl("scale", "deployment/web", f"--replicas={count}")
            pod = max(stage.running(count=count), key=lambda pod: pod["metadata"]["creationTimestamp"])
            assert pod["metadata"]["generation"] == 1
            return m.size_of(pod["spec"]["containers"][0]["resources"])

        first = runs()
        release("install", CHART, "--values", file)
        stage.apply(m.sizer())
        stage.kubectl("wait", "--for=condition=Sized", "vsz/sizer", "--timeout=90s")
        assert (stage.sizes(), runs()) == ([SIZED], first)
        assert size_of_a_new_pod(2) == SIZED
        assert "Traceback" not in logs()
        print("installed: a running pod was resized, and a new one created at its target")

        before = runs()
        release("upgrade", CHART, "--values", file, "--set=logFormat=json")
        wait_until("the old replicas to go", lambda: len(box.api.get(f"/api/v1/namespaces/{HOME}/pods")["items"]) == 2)
        assert size_of_a_new_pod(3) == SIZED
        stage.apply(m.sizer(cpu={"paddingPercent": 50}))
        wait_until("the new leader to resize", lambda: stage.cpu() == ["300m"] * 3)
        assert {json.loads(line)["level"] for line in logs().splitlines()} <= {"INFO", "WARNING"}
        print("upgraded: the new replicas resize and admit")

        release("uninstall")
        wait_until("the replicas to go", lambda: not box.api.get(f"/api/v1/namespaces/{HOME}/pods")["items"])
        left = box.kubectl("get", "mutatingwebhookconfigurations,clusterroles,clusterrolebindings", "-o=name").stdout
        assert "sizer" not in left
        assert (before <= runs(), stage.cpu(), stage.sizer()["kind"]) == (True, ["300m"] * 3, "VerticalSizer")
        assert size_of_a_new_pod(4) == ("50m", "64Mi")
        print("uninstalled: no webhook is left, and the workload never restarted")
