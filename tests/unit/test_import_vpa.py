"""Tests importing VerticalPodAutoscalers from files."""

import json

import pytest
import yaml
from typer.testing import CliRunner

from tests.support import manifests as m
from tests.support.autoscalers import CASES, policies, vpa
from verticalsizer.cli.main import app

WEB, SELECTOR = m.deployment("web", m.container()), {"matchLabels": {"app": "web"}}


@pytest.fixture
def run(tmp_path):
    def run(*objects, text=None):
        (tmp_path / "all.yaml").write_bytes((text or yaml.safe_dump_all(objects, sort_keys=False)).encode())
        result = CliRunner().invoke(
            app, ["import-vpa", "-f", str(tmp_path)], env={"KUBECONFIG": str(tmp_path / "none")}
        )
        return result.exit_code, list(yaml.safe_load_all(result.stdout)), result.stderr.splitlines()

    return run


@pytest.mark.parametrize(("spec", "expected", "words"), CASES.values(), ids=CASES)
def test_what_carries_over_and_what_is_named(run, spec, expected, words):
    code, (sizer,), remarks = run(vpa(**spec), WEB)
    assert (code, sizer["spec"]) == (0, {"selector": SELECTOR, "mode": "InPlaceOrRecreate", **expected})
    assert all(word in remark for word, remark in zip(words, remarks, strict=True))


@pytest.mark.parametrize("kind", ["StatefulSet", "DaemonSet", "Job", "CronJob"])
def test_each_kind_gives_a_selector(run, kind):
    assert run(vpa(kind=kind), m.workload(kind, "web", m.container()))[1][0]["spec"]["selector"] == SELECTOR


def test_a_label_that_yaml_would_misread_stays_text(run):
    selector = {"matchLabels": {"sized": "yes", "shard": "010"}}
    assert run(vpa(selector=selector))[1][0]["spec"]["selector"] == selector


def test_a_list_saved_on_windows_reads_like_a_clean_file(run):
    text = "\ufeff" + json.dumps({"kind": "List", "items": [vpa(), WEB]}, indent=1).replace("\n", "\r\n")
    assert run(text=text) == run(vpa(), WEB)


REFUSED = {
    "its target Deployment gone is not in the files": vpa("gone"),
    "updateMode Automatic is none of": vpa(updatePolicy={"updateMode": "Automatic"}),
    "Is its unit missing?": vpa(**policies({"maxAllowed": {"memory": 500}})),
    "above maxAllowed": vpa(**policies({"minAllowed": {"cpu": 2}, "maxAllowed": {"cpu": 1}})),
    "500MB": vpa(**policies({"maxAllowed": {"memory": "500MB"}})),
    "not written as": vpa(resourcePolicy=[1]),
    "updateMode is misspelt or in the wrong place": vpa(updateMode="Off"),
    "updatePolicy is misspelt or in the wrong place": vpa() | {"updatePolicy": {"updateMode": "Off"}},
    "CPU is misspelt": vpa(**policies({"controlledResources": ["CPU"]})),
    "updatePolicy or resourcePolicy": vpa(updatePolicy="Off"),
    "no targetRef": vpa(targetRef=None),
}


@pytest.mark.parametrize(("words", "broken"), REFUSED.items(), ids=REFUSED)
def test_one_that_cannot_be_imported_is_named_and_the_others_are_printed(run, words, broken):
    code, sizers, (remark,) = run(broken | {"metadata": {"name": "broken"}}, vpa(), WEB)
    assert (code, [each["metadata"]["name"] for each in sizers]) == (1, ["web"])
    assert remark.startswith("broken is not imported: ")
    assert words in remark


def test_integer_cpu_becomes_whole_cores(run):
    metadata = {"name": "web", "annotations": {"vpa-post-processor.kubernetes.io/app_integerCPU": "true"}}
    (sizer,) = run(vpa() | {"metadata": metadata}, WEB)[1]
    assert sizer["spec"]["containers"] == [{"name": "app", "cpu": {"wholeCores": True}}]


def test_two_of_one_name_are_refused(run):
    assert run(vpa(), vpa(updatePolicy={"updateMode": "Off"}), WEB)[:2] == (1, [])
