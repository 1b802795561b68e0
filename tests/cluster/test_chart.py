"""Tests the chart and the generated files. tests/image installs the chart with a real image."""

import json
import re
import tomllib

import pytest
import yaml
from typer.main import get_command

from deploy.render import rendered
from sandbox import helm, wait_until
from tests.support import manifests as m
from tests.support.stage import CHART, ROOT
from verticalsizer.cli.main import app

URL = "--set=prometheus.url=http://prometheus:9090"
EVERYTHING = {
    "prometheus": {
        "url": "https://prometheus:9090/prefix",
        "matcher": 'cluster=~"prod|(eu)$"',
        "labels": {"pod": "pod_name"},
        "headers": {"X-Scope-OrgID": 12345678},
        "secret": {"name": "access", "usernameKey": "user", "passwordKey": "password", "caKey": "ca.crt"},
    },
    "excludeNamespaces": ["a", "b"],
    "resizesPerMinute": 1_000_000,
    "tolerations": [{"operator": "Exists"}],
    "nodeSelector": {"pool": "system"},
    "podAnnotations": {"team": "platform"},
    "imagePullSecrets": [{"name": "pull"}],
    "extraEnv": [{"name": "TZ", "value": "UTC"}],
    **{each: {"enabled": True} for each in ("serviceMonitor", "prometheusRule", "dashboard", "networkPolicy")},
}


@pytest.fixture(autouse=True)
def network(box):
    """Start the sandbox first, because it installs Helm before its private network cuts off downloads."""


@pytest.fixture
def everything(tmp_path):
    (tmp_path / "values.json").write_text(json.dumps(EVERYTHING))
    return f"--values={tmp_path / 'values.json'}"


def objects(*arguments):
    return {
        each["kind"]: each for each in yaml.safe_load_all(helm("template", "sizer", CHART, *arguments).stdout) if each
    }


def test_generated_files_are_in_step_with_their_source():
    stale = [str(path) for path, text in rendered().items() if path.read_text() != text]
    assert not stale, "run: make manifests"
    chart, version = (
        yaml.safe_load((CHART / "Chart.yaml").read_text()),
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"],
    )
    assert (chart["version"], chart["appVersion"]) == (version, version)


def test_it_lints(everything):
    for values in (URL, everything):
        assert "0 chart(s) failed" in helm("lint", "--strict", CHART, values).stdout


MISTAKES = {
    "prometheus.url=": "Set prometheus.url",
    "prometheus.url=prometheus:9090": "prometheus/url",
    "prometheus.ulr=x": "ulr",
    "replica=3": "replica",
    "interval=60": "interval",
    "step=0s": "step",
    "image.repository=localhost:5000/verticalsizer:0.1.0": "repository",
    "prometheus.matcher=prod": "matcher",
    "resources.limits.memory=2GB": "memory",
    "serviceMonitor.enable=true": "enable",
    "resources.request.cpu=1": "request",
    "prometheus.secret.tokenKey=token": "needs a name",
    "prometheus.secret.name=access": "at least one of its keys",
}


@pytest.mark.parametrize(("mistake", "message"), MISTAKES.items(), ids=MISTAKES)
def test_a_mistake_in_the_values_is_named(mistake, message):
    result = helm("template", CHART, URL, f"--set={mistake}", check=False)
    assert result.returncode
    assert message in result.stderr


def test_values_become_flags_that_the_operator_has(everything):
    found = objects(everything)
    arguments = found["Deployment"]["spec"]["template"]["spec"]["containers"][0]["args"]
    known = {name for option in get_command(app).commands["run"].params for name in option.opts}
    assert {each.partition("=")[0] for each in arguments[1:]} <= known
    assert set(arguments) >= {
        "--exclude-namespaces=a,b",
        "--resizes-per-minute=1000000",
        "--prometheus-header=X-Scope-OrgID=12345678",
        '--prometheus-matcher=cluster=~"prod|(eu)$$"',
        "--prometheus-password-file=/etc/prometheus-credentials/password",
    }
    assert json.loads(found["ConfigMap"]["data"]["verticalsizer.json"])["panels"]
    assert found["PrometheusRule"]["spec"] == yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    assert found["CustomResourceDefinition"]["metadata"]["annotations"] == {"helm.sh/resource-policy": "keep"}


def test_the_api_server_accepts_every_option_at_the_restricted_level(stage, everything):
    stage.kubectl("label", "namespace", stage.namespace, "pod-security.kubernetes.io/warn=restricted")
    found = objects(everything, f"--namespace={stage.namespace}", "--set=crds.install=false")
    built_in = [each for each in found.values() if not re.match("monitoring", each["apiVersion"])]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": built_in})
    assert stage.kubectl("create", "--dry-run=server", "-f", "-", stdin=listed).stderr == ""


@pytest.mark.parametrize(("role", "manages"), [("admin", True), ("edit", True), ("view", False)])
def test_a_tenant_manages_its_own_sizers_and_no_more(stage, role, manages):
    def may(*words):
        return not stage.kubectl("auth", "can-i", *words, "--as=tenant", check=False).returncode

    stage.kubectl("create", "rolebinding", "tenant", f"--clusterrole={role}", "--user=tenant")
    wait_until("the binding", lambda: may("list", "vsz"))
    created = stage.kubectl("apply", "-f", "-", "--as=tenant", stdin=json.dumps(m.sizer()), check=False)
    assert (not created.returncode, may("get", "vszr")) == (manages, True)
    assert not any((may("patch", "vsz", "--subresource=status"), may("create", "vszr"), may("create", "cvsz")))
