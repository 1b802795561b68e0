"""Runs `plan`, `explain`, `backtest`, `export` and `doctor` as a user would."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import yaml

from sandbox import free_port
from tests.support import manifests as m
from tests.support.autoscalers import CASES, vpa
from tests.support.proxy import gateway
from tests.support.stage import COMMAND, ON_LARGE_NODE, ROOT, minutes
from verticalsizer.client.api import Api
from verticalsizer.client.single_workload import narrowed_to
from verticalsizer.kube.quantity import parse_quantity
from verticalsizer.kube.selector import parse_selector_text


def app(name, cpu="1", memory="1Gi/1Gi", **fields):
    return m.deployment(name, m.container("app", cpu, memory), **ON_LARGE_NODE, **fields)


@pytest.fixture
def run(stage):
    def run(*arguments, succeeds=True, command=COMMAND, **variables):
        environment = stage.box.environment({"VERTICALSIZER_PROMETHEUS_URL": stage.prometheus.url})
        argv = [*command, arguments[0], "-n", stage.namespace, *map(str, arguments[1:])]
        result = subprocess.run(argv, env=environment | variables, capture_output=True, text=True, timeout=120)
        assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        assert "\x1b" not in result.stdout
        return result

    return run


def test_plan_prints_exactly_what_the_operator_then_does(stage, run, tmp_path):
    stage.apply(m.quota("cpu", {"requests.cpu": "2"}))
    stage.start(app("high", "100m", "256Mi/512Mi", replicas=2, priorityClassName="high"), 500, 100)
    stage.start(app("low", "100m", "256Mi/512Mi", replicas=2, priorityClassName="low"), 500, 300)
    stage.start(app("web", "600m", "256Mi/512Mi"), 100, 100)
    sizers = [m.sizer("a", app="web", strategy="Adaptive"), m.sizer("b", app="high"), m.sizer("c", app="low")]
    (file := tmp_path / "sizers.yaml").write_text(yaml.safe_dump_all(sizers))
    before = stage.versions()

    planned = json.loads(run("plan", "-f", file, "-o", "json").stdout)
    table = run("plan", "-f", file).stdout

    assert stage.versions() == before
    stage.operators.stop()
    stage.apply(*sizers)
    stage.operate()
    for name in "abc":
        stage.await_sized(name)
    for workload in planned["workloads"]:
        target = m.size_of(workload["containers"][0]["target"])
        assert stage.sizes(workload["name"]) == [target] * workload["pods"]
        assert f"-> {target[0]}" in table
    assert [(each["name"], each["after"]) for each in planned["quotas"][0]["priorityClasses"]][1] == ("high", "1150m")
    assert planned["requests"]["cpu"] == {"before": "1", "after": stage.quota("cpu")["status"]["used"]["requests.cpu"]}
    assert "->" not in run("plan").stdout


@pytest.mark.parametrize(("mode", "cpu"), {"InPlace": "230m", "Recommend": "100m"}.items())
def test_a_class_that_quota_cannot_hold_is_neither_planned_nor_exported(stage, run, tmp_path, mode, cpu):
    stage.apply(m.quota("memory", {"requests.memory": "300Mi"}))
    stage.start(app("web", "100m", "100Mi", replicas=2), 200, 400)
    sizer = m.sizer(mode=mode, qosClass="Guaranteed", containers=[{"name": "ap", "managed": False}])
    (file := tmp_path / "sizer.yaml").write_text(yaml.safe_dump(sizer))

    planned, exported = run("plan", "-f", file, "-o=json"), run("export", "-f", file, "--all")

    (workload,), (quota,) = (json.loads(planned.stdout)[key] for key in ("workloads", "quotas"))
    target = workload["containers"][0]["target"]
    assert (workload["targetQosClass"], target["requests"]["cpu"]) == ("Burstable", cpu)
    assert parse_quantity(quota["priorityClasses"][0]["after"]) <= parse_quantity("300Mi")
    (container,) = yaml.safe_load(exported.stdout)["spec"]["template"]["spec"]["containers"]
    assert container["resources"]["requests"] == target["requests"]
    assert "It cannot be Guaranteed: ResourceQuota memory" in exported.stderr
    assert "no selected pod has a container named ap" in planned.stderr.lower()


def test_it_works_as_a_kubectl_plugin_with_no_crd_and_only_the_view_role(stage, run):
    stage.start(app("web"), 200, 100)
    stage.apply(app("other"))
    stage.kubectl("create", "rolebinding", "view", "--clusterrole=view", f"--serviceaccount={stage.namespace}:default")
    viewer = {"KUBECONFIG": str(stage.box.kubeconfig_for(stage.namespace, "default"))}
    viewer["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    kubectl = stage.box.bin_dir / "kubectl"
    stage.operators.stop()
    stage.box.kubectl("delete", "-f", ROOT / "crds")
    try:
        result = run(
            "plan",
            "-l",
            "app in (web)",
            "--qos-class=guaranteed",
            "-o=yaml",
            command=[kubectl, "verticalsizer"],
            **viewer,
        )
        assert "The CRD is not installed" in run("doctor").stdout
    finally:
        stage.box.kubectl("apply", "-f", ROOT / "crds")
        stage.box.kubectl("wait", "--for=condition=Established", "-f", ROOT / "crds")
    (workload,) = yaml.safe_load(result.stdout)["workloads"]
    assert (workload["name"], workload["targetQosClass"]) == ("web", "Guaranteed")
    assert "You may not list nodes" in result.stderr
    completed = subprocess.run(
        [kubectl, "__complete", "verticalsizer", "ex"], env=viewer, capture_output=True, text=True
    )
    assert {"explain", "export"} <= set(completed.stdout.split())


def test_explain_shows_a_chart_each_step_and_the_adaptive_choice(stage, run):
    stage.apply(m.quota("cpu", {"cpu": "220m"}))
    (pod,) = stage.start(app("web", "100m"), 200, 100)
    lines = [" ".join(line.split()) for line in run("explain", "deploy/web").stdout.splitlines()]
    assert any("█" in line for line in lines)
    start = lines.index("request 200m p95 of 5-minute rates over 8d")
    assert lines[start + 1 : start + 4] == [
        "request 230m plus 15% padding",
        "request 220m held back by ResourceQuota cpu",
        "request 220m the target; now 100m",
    ]
    assert "padding, which Adaptive chose" in run("explain", pod["metadata"]["name"], "--strategy=Adaptive").stdout


@pytest.mark.parametrize(
    ("hard", "target", "reads_others"), [("10", "230m", False), ("400m", "200m", True)], ids=["roomy", "tight"]
)
def test_others_are_read_only_if_they_compete_for_quota(stage, run, hard, target, reads_others):
    stage.apply(m.quota("cpu", {"requests.cpu": hard}), m.sizer())
    stage.start(app("web", "100m"), 200, 100)
    stage.start(app("other", "100m"), 200, 100)

    for arguments in (["explain", "web"], ["plan", "-l", "app=web"]):
        with gateway(stage.prometheus.url) as proxy:
            result = run(*arguments, "-o=json", f"--prometheus-url={proxy.url}")
        answer = json.loads(result.stdout)
        (workload,) = answer.get("workloads", [answer])
        assert workload["containers"][0]["target"]["requests"]["cpu"] == target
        assert any('pod=~"(web-).*"' not in each["query"] for each in proxy.queries) == reads_others
        assert ("their history was not read" in result.stderr) != reads_others


def test_status_stands_in_for_the_history_of_the_others(stage, run):
    stage.apply(m.quota("cpu", {"requests.cpu": "600m"}))
    stage.start(app("web", "100m"), 200, 100)
    stage.start(app("other", "100m"), 200, 100)
    stage.operate(m.sizer())
    stage.await_sized()
    with gateway(stage.prometheus.url) as proxy:
        explained = run("explain", "web", f"--prometheus-url={proxy.url}")
        planned = run("plan", "-l", "app=web", "-o=json", f"--prometheus-url={proxy.url}")
    assert all('pod=~"(web-).*"' in each["query"] for each in proxy.queries)
    assert ("the target; now 230m" in explained.stdout, explained.stderr) == (True, "")
    assert json.loads(planned.stdout)["quotas"] == json.loads(run("plan", "-o=json").stdout)["quotas"]


def test_explain_reads_only_the_objects_around_its_workload_and_agrees_with_plan(stage, run):
    stage.start(app("web"), 200, 100)
    stage.start(m.workload("StatefulSet", "db", m.container("app", "1", "1Gi"), **ON_LARGE_NODE), 300, 100)
    stage.start(m.pod("db-7", m.container("app", "1", "1Gi"), **ON_LARGE_NODE), 900, 100)  # It is no replica of db.
    stage.start(m.deployment("new", m.container("app"), **ON_LARGE_NODE), 1, 1, times=minutes(0.01))
    api = Api.connect(str(stage.box.kubeconfig))

    assert {ref.name for ref in narrowed_to(api, stage.namespace, "db-0").refs} == {"db", "db-0", "db-7"}
    assert sorted(ref.kind for ref in narrowed_to(api, stage.namespace, "web").refs) == [
        "Deployment",
        "Pod",
        "ReplicaSet",
    ]
    for planned in json.loads(run("plan", "-o=json").stdout)["workloads"]:
        (explained,) = json.loads(run("explain", planned["name"], "-o=json").stdout)["containers"]
        assert explained["target"] == planned["containers"][0]["target"]


def test_progress_shows_on_a_terminal_and_not_in_a_pipe(stage, run, tmp_path):
    stage.start(app("web"), 200, 100)
    (tmp_path / "web.yaml").write_text(yaml.safe_dump(app("web")))
    assert run("export", tmp_path).stderr == ""

    ours, theirs = pty.openpty()
    environment = stage.box.environment({"VERTICALSIZER_PROMETHEUS_URL": stage.prometheus.url, "TERM": "xterm"})
    with subprocess.Popen([*COMMAND, "export", "-n", stage.namespace, tmp_path], env=environment, stderr=theirs):
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):  # Linux ends a terminal with an error.
            while chunk := terminal.read(4096):
                shown += chunk
    assert b": planning" in shown
    assert b"Reading manifests" in shown


def test_backtest_compares_with_today_and_writes_one_page(stage, run, tmp_path):
    times = minutes(4, until=0)
    spike = np.where(abs(times - times[-1440]) < 200, 500, 100)
    stage.start(app("web", "100m"), 200, spike, times=times)
    result = json.loads(run("backtest", "--period=2d", "--html", tmp_path / "page.html", "-o=json").stdout)
    (score,) = result["containers"]
    assert (score["today"]["cpuOverPercent"], score["today"]["oomDays"]) == (100, 0)
    assert (score["sized"]["cpuReserved"], score["sized"]["cpuOverPercent"], score["resizes"]) == (0.23, 0, 0)
    assert score["sized"]["oomDays"] == 0  # The replay cannot foresee the spike, but the template's limit covers it.
    page = (tmp_path / "page.html").read_text()
    assert (page.count("<svg"), "http" in page, "<script" in page) == (2, False, False)


def test_a_name_stays_text_on_the_page(stage, run, tmp_path):
    owner = {
        "apiVersion": "example.org/v1",
        "kind": "Runner",
        "name": "<img src=x>[red]",
        "uid": "1",
        "controller": True,
    }
    body = m.pod("web", m.container("app", "1", "1Gi"), **ON_LARGE_NODE)
    body["metadata"]["ownerReferences"] = [owner]
    stage.start(body, 200, 100)
    assert "<img src=x>[red]" in run("backtest", "--html", tmp_path / "page.html").stdout
    assert "<img" not in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("way", ["kustomize", "edit"])
def test_after_an_export_is_rolled_out_the_next_is_empty(stage, run, tmp_path, way):
    web = app("web", inits=[m.sidecar("proxy", "1/2")], replicas=2)
    web["metadata"]["namespace"] = stage.namespace
    for pod in stage.start(web, 200, 100):
        stage.write_usage(pod["metadata"]["name"], 20, 40, "proxy")
    (manifest := tmp_path / "web.yaml").write_text(f"# ours\n{yaml.safe_dump(web)}")
    (sizer := tmp_path / "sizer.yml").write_text(yaml.safe_dump(m.sizer(cpu={"limitPolicy": "Remove"})))
    (chart := tmp_path / "chart.yaml").write_text("kind: Deployment\n{{- if .Values.x }}\n")
    if way == "kustomize":
        (tmp_path / "sizes.yaml").write_text(run("export", "-f", sizer).stdout)
        (tmp_path / "kustomization.yaml").write_text("resources: [web.yaml]\npatches: [{path: sizes.yaml}]\n")
        stage.kubectl("apply", "-k", tmp_path)
    else:
        assert f"{chart}: it is a template" in run("export", "-f", sizer, tmp_path).stderr
        stage.kubectl("apply", "-f", manifest)
    stage.kubectl("rollout", "status", "deployment/web")

    assert (stage.sizes(), stage.sizes(container="proxy")) == ([("230m", "115Mi/1Gi")] * 2, [("23m", "46Mi")] * 2)
    assert run("export", "-f", sizer, *[manifest] * (way == "edit")).stdout == ""


def test_each_bad_input_is_one_line_and_changes_no_file(stage, run, tmp_path):
    stage.start(app("web"), 200, 100)
    stage.start(app("new"), 200, 100, times=minutes(0.1))
    (good := tmp_path / "a.yaml").write_text(text := yaml.safe_dump(app("web")))
    (bad := tmp_path / "b.yaml").write_text("a: [")
    (nowhere := tmp_path / "config").write_text(
        stage.box.kubeconfig.read_text().replace(f":{stage.box.api_port}", f":{free_port()}")
    )
    for arguments, words in [
        (["plan", f"--kubeconfig={nowhere}"], "cannot reach the API server"),
        (["plan", "--context=other"], "no usable kubeconfig"),
        (["backtest", f"--prometheus-url=http://127.0.0.1:{free_port()}"], "cannot be reached"),
        (["plan", "-l", "app=none"], "no pod matches app=none"),
        (["explain", "new"], "minHistory is 24h"),
        (["explain", "wbe"], "There are: deployment/new, deployment/web"),
        (["plan", "-f", bad], "b.yaml: line 1"),
        (["export", tmp_path], "b.yaml: line 1"),
    ]:
        (line,) = run(*arguments, succeeds=False).stderr.splitlines()
        assert words in line
    assert good.read_text() == text


def test_doctor_passes_a_good_install_and_gives_the_fix_for_each_failure(stage, run):
    def problems(**options):
        findings = json.loads(run("doctor", "-o=json", **options).stdout)["findings"]
        return {each["check"]: each["fix"] for each in findings if each["result"] == "failed"}, findings

    stage.apply(app("web"))
    name = stage.running()[0]["metadata"]["name"]
    process = stage.operate(webhook=True)
    assert "/metrics/cadvisor" in problems(succeeds=False)[0]["labels"]
    stage.write_usage(name, 200, 100, times=minutes(9))
    assert {"webhook", "retention", "operator's permissions"} <= {
        f["check"] for f in problems()[1] if f["result"] == "ok"
    }
    stage.write_usage(name, 200, 100, cluster="other")
    process.stop(9)
    failures, _ = problems(succeeds=False)
    assert (set(failures), "--prometheus-matcher" in failures["labels"]) == ({"webhook", "labels"}, True)


def test_imported_sizers_are_accepted_advise_beside_vpa_and_take_over_when_it_is_off(stage, run, vpa_crd):
    assert "found no VerticalPodAutoscaler" in run("import-vpa", succeeds=False).stderr
    stage.start(app("web", "50m", "115Mi"), 200, 100)
    # We can read this kind only through its scale subresource, like the kinds of third-party controllers.
    spec = {"replicas": 0, "template": app("legacy")["spec"]["template"]}
    stage.apply({"apiVersion": "v1", "kind": "ReplicationController", "metadata": {"name": "legacy"}, "spec": spec})
    for index, (written, _, _) in enumerate(CASES.values()):
        stage.apply(vpa("legacy", "ReplicationController", "v1", **written) | {"metadata": {"name": f"case-{index}"}})
    stage.apply(vpa())

    stage.operators.stop()
    stage.kubectl("apply", "-f", "-", stdin=run("import-vpa").stdout)

    stage.operate()
    assert stage.sizer("case-0")["spec"]["selector"] == parse_selector_text("app=legacy")
    assert stage.await_status("web", Sized="False ManagedByVPA").target() == ("230m", "115Mi")
    stage.apply(vpa(updatePolicy={"updateMode": "Off"}))
    stage.await_sized("web")
    assert stage.cpu() == ["230m"]
