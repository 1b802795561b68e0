"""Tests that the template's limit is kept, and restored after a failure, with real containers under real limits."""

from pathlib import Path

import pytest

from sandbox import programs, wait_until
from sandbox.processes import run
from tests.support import manifests as m
from tests.support.stage import minutes
from tests.support.versions import lowers_a_memory_limit

pytestmark = pytest.mark.usefixtures("real_kubelet")


def child_survives(stage, app, mib):
    """Return whether a second process in the container can allocate this much memory."""
    script = f"load 0 {mib} & until [ $(awk '/VmRSS/ {{print $2}}' /proc/$!/status) -gt {mib * 1024} ]; do "
    script += "kill -0 $! && ! grep -q zombie /proc/$!/status || exit 1; sleep 0.2; done; kill $!"
    pod = stage.pods(app)[0]["metadata"]["name"]
    return not stage.kubectl("exec", pod, "--", "sh", "-c", script, check=False).returncode


def test_a_child_process_and_a_rare_peak_get_what_the_template_allows(stage):
    stage.start(m.deployment("child", m.container("app", "23m", "128Mi/256Mi", load=(0, 5))), 20, 20)
    stage.start(m.deployment("monthly", m.container("app", "50m", "256Mi/1Gi")), 50, 60, times=minutes(8))
    stage.operate(m.sizer())
    stage.await_sized()
    assert (child_survives(stage, "child", 120), child_survives(stage, "monthly", 700)) == (True, True)
    assert not child_survives(stage, "child", 300)
    assert [stage.sizes(app)[0][1] for app in ("child", "monthly")] == ["32Mi/256Mi", "69Mi/1Gi"]


def test_a_release_that_needs_more_gets_what_its_template_says(stage):
    stage.start(m.deployment("web", m.container("app", "23m", "37Mi/64Mi", load=(0, 30))), 20, 32)
    stage.operate(m.sizer(), webhook=True)
    stage.await_sized()
    stage.apply(m.deployment("web", m.container("app", "23m", "450Mi/600Mi", load=(0, 400))))
    status = stage.await_sized(where=lambda status: "raisedUntil" in status.body["workloads"][0])
    assert stage.stays_up()
    assert (stage.sizes(), stage.restarts()) == ([("23m", "450Mi/600Mi")], [0])
    assert status.body["workloads"][0]["raisedUntil"] in status.message("Sized")


def slow_to_start(name):
    """Return a Deployment that starts in 4 s under a limit of 700m, and in 30 s under 100m. Its probe allows 14 s."""
    script = "sleep $((300000 / $(cat /sys/fs/cgroup/cpu/cpu.cfs_quota_us))); touch /tmp/up; exec load"
    probe = {"exec": {"command": ["test", "-e", "/tmp/up"]}, "periodSeconds": 2, "timeoutSeconds": 5}
    fields = {"command": ["sh", "-c", script], "startupProbe": probe | {"failureThreshold": 7}}
    return m.deployment(name, m.container("app", "700m/700m", "46Mi/46Mi", **fields))


def test_a_cold_start_keeps_its_cpu_and_a_failed_one_under_fit_gets_it_back(stage):
    apps = {"plain": {}, "fitted": {"cpu": m.FIT["cpu"]}}
    stage.apply(*map(slow_to_start, apps))
    for app in apps:
        stage.write_usage(stage.running(app)[0]["metadata"]["name"], 5, 40, times=minutes(9))
    stage.operate(*(m.sizer(app, app=app, **spec) for app, spec in apps.items()), webhook=True)
    assert "qosClass: Burstable would save 690m cpu" in stage.await_sized("plain").message("Sized")
    stage.await_canary("fitted")
    assert (stage.cpu("plain"), stage.cpu("fitted")) == (["700m/700m"], ["100m/100m"])

    for app in apps:
        stage.replace_pods(app)
    for app in apps:
        stage.running(app)

    assert (stage.cpu("plain"), stage.restarts("plain")) == (["700m/700m"], [0])
    stage.await_sized("fitted", where=lambda status: "cpu Restored" in status.caps("fitted"))
    assert stage.cpu("fitted") == ["700m/700m"]


@lowers_a_memory_limit
def test_a_kill_under_a_fitted_limit_restores_the_templates_in_one_step_while_suspended(stage):
    scan = "until [ -e /tmp/scan ]; do sleep 0.5; done; exec load 0 700"
    web = m.deployment("web", m.container("app", "58m", "256Mi/1Gi", command=["sh", "-c", scan]), replicas=2)
    pod, _ = stage.start(web, 50, 60, times=minutes(8))
    stage.operate(m.sizer(**m.FIT))
    stage.await_sized()
    assert stage.sizes() == [("58m", "69Mi/120Mi")] * 2
    stage.apply(m.sizer(suspend=True, **m.FIT))
    stage.await_status(Ready="True Suspended")

    stage.kubectl("exec", pod["metadata"]["name"], "--", "touch", "/tmp/scan")

    wait_until("the template's limit", lambda: [memory.split("/")[1] for _, memory in stage.sizes()] == ["1Gi"] * 2)
    assert sum("limits.memory 120Mi -> 1Gi" in event["message"] for event in stage.events("Resized")) >= 2


HOLDS_200_MIB = """
public class App {
    public static void main(String[] arguments) throws Exception {
        byte[][] held = new byte[200][1 << 20];
        new java.io.File("/tmp/up").createNewFile();
        Thread.sleep(Long.MAX_VALUE);
        System.out.println(held.length);
    }
}
"""


@pytest.fixture
def jvm(box, tmp_path):
    """Provide a Deployment that runs a JVM with no flags. It starts from a script, so its pod spec shows no JVM."""
    with box.host_network():
        jdk = programs.java(print)
    (tmp_path / "App.java").write_text(HOLDS_200_MIB)
    run([jdk / "bin/javac", tmp_path / "App.java"])
    (tmp_path / "start").write_text(f"exec {jdk}/bin/java -cp /app App")
    shared = [str(jdk), *(path for path in ("/lib", "/lib64") if Path(path).exists())]
    mounts = {"/app": str(tmp_path)} | {path: path for path in shared}
    container = m.container(
        "app",
        "100m",
        "1Gi/1200Mi",
        command=["sh", "/app/start"],
        volumeMounts=[{"name": f"v{n}", "mountPath": path, "readOnly": True} for n, path in enumerate(mounts)],
        readinessProbe={"exec": {"command": ["test", "-e", "/tmp/up"]}, "periodSeconds": 1, "timeoutSeconds": 5},
    )
    volumes = [{"name": f"v{n}", "hostPath": {"path": path}} for n, path in enumerate(mounts.values())]
    return lambda name: m.deployment(name, container, volumes=volumes)


@lowers_a_memory_limit
def test_a_jvm_with_no_flags_keeps_its_limit_and_under_fit_gets_it_back(stage, jvm):
    apps = {"plain": {}, "fitted": m.FIT}
    for app in apps:
        stage.start(jvm(app), 87, 250, times=minutes(8))
    stage.operate(*(m.sizer(app, app=app, **spec) for app, spec in apps.items()), webhook=True)
    for app in apps:
        stage.await_canary(app)
    # The default heap is a quarter of this limit, which is too small.
    assert stage.sizes("fitted") == [("100m", "288Mi/500Mi")]

    for app in apps:
        stage.replace_pods(app)
    for app in apps:
        stage.running(app)

    assert (stage.sizes("plain"), stage.restarts("plain")) == ([("100m", "288Mi/1200Mi")], [0])
    status = stage.await_sized("fitted", where=lambda status: "memory Restored" in status.caps("fitted"))
    assert status.body["workloads"][0]["guards"]["restored"][0]["cause"] == "Crash"
    assert stage.sizes("fitted")[0][1].endswith("/1200Mi")
