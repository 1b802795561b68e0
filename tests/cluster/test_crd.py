"""Tests which sizers `kubectl apply` accepts."""

import json

import pytest
import yaml

from tests.support import manifests as m
from tests.support.stage import ROOT
from verticalsizer.api.spec import SizerSpec
from verticalsizer.kube.quantity import parse_quantity

WRONG = {
    "percentile 101": ({"cpu": {"percentile": 101}}, "spec.cpu.percentile"),
    "minimum above maximum": ({"memory": {"minAllowed": "1Gi", "maxAllowed": "1000Mi"}}, "spec.memory.minAllowed"),
    "a number above a string": ({"cpu": {"minAllowed": 2, "maxAllowed": "1500m"}}, "spec.cpu.minAllowed"),
    "a maximum under the default minimum": ({"memory": {"maxAllowed": "512m"}}, "spec.memory.minAllowed"),
    "memory in thousandths of a byte": ({"memory": {"minAllowed": "512m"}}, "spec.memory.minAllowed"),
    "memory with no unit": ({"memory": {"minAllowed": 0, "maxAllowed": 512}}, "spec.memory.maxAllowed"),
    "CPU in Mi": ({"cpu": {"maxAllowed": "100Mi"}}, "spec.cpu.maxAllowed"),
    "fillNode with Initial": ({"mode": "Initial", "fillNode": {}}, "spec.fillNode"),
    "Remove in Guaranteed": ({"qosClass": "Guaranteed", "cpu": {"limitPolicy": "Remove"}}, "spec.qosClass"),
    "millicores with no m": ({"cpu": {"minAllowed": 500}}, "spec.cpu.minAllowed"),
    "negative headroom": ({"memory": {"headroomPercent": -1}}, "spec.memory.headroomPercent"),
    "headroom for CPU": ({"cpu": {"headroomPercent": 50}}, "spec.cpu.headroomPercent"),
    "1K": ({"memory": {"minAllowed": "1K"}}, "spec.memory.minAllowed"),
    "1GB": ({"memory": {"maxAllowed": "1GB"}}, "spec.memory.maxAllowed"),
    "a negative minimum": ({"cpu": {"minAllowed": -1}}, "spec.cpu.minAllowed"),
    "a maximum of zero": ({"cpu": {"minAllowed": 0, "maxAllowed": 0}}, "spec.cpu.maxAllowed"),
    "1GB in an override": ({"containers": [{"name": "a", "memory": {"maxAllowed": "1GB"}}]}, "[0].memory.maxAllowed"),
    "Ratio in an override": ({"containers": [{"name": "a", "cpu": {"limitPolicy": "Ratio"}}]}, "[0].cpu.limitPercent"),
    "an unknown mode": ({"mode": "Auto"}, "spec.mode"),
    "an unknown field": ({"cpu": {"padding": 10}}, "spec.cpu.padding"),
    "whole cores of memory": ({"memory": {"wholeCores": True}}, "spec.memory.wholeCores"),
    "a duration with no unit": ({"minHistory": "24"}, "spec.minHistory"),
    "a window of nothing": ({"cpu": {"window": "0h"}}, "spec.cpu.window"),
    "a window past the limit": ({"cpu": {"window": "12w7d"}}, "spec.cpu.window"),
    "Ratio without its percent": ({"cpu": {"limitPolicy": "Ratio"}}, "spec.cpu.limitPercent"),
    "a percent without Ratio": ({"cpu": {"limitPercent": 200}}, "spec.cpu.limitPercent"),
    "Ratio in Guaranteed": (
        {"qosClass": "Guaranteed", "cpu": {"limitPolicy": "Ratio", "limitPercent": 200}},
        "spec.qosClass",
    ),
    "settings for an unmanaged container": (
        {"containers": [{"name": "a", "managed": False, "cpu": {}}]},
        "spec.containers[0].managed",
    ),
    "one container twice": ({"containers": [{"name": "a"}, {"name": "a"}]}, "spec.containers[1]"),
    "In with no values": (
        {"selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}},
        "spec.selector.matchExpressions[0].values",
    ),
    "no selector": ({"selector": None}, "spec.selector"),
}


def dry_run(box, spec):
    return box.kubectl(
        "apply", "--dry-run=server", "-o=json", "-f", "-", stdin=json.dumps(m.sizer(**spec)), check=False
    )


@pytest.mark.parametrize(("spec", "field"), WRONG.values(), ids=WRONG)
def test_a_wrong_spec_is_refused_with_its_field(box, spec, field):
    result = dry_run(box, spec)
    assert result.returncode
    assert field in result.stderr


@pytest.mark.parametrize(("cpu", "memory"), [(4, 10**9), ("4", "1e9"), ("0.5", "0.5Gi"), ("1500m", "731815514666m")])
def test_quantities_are_numbers_or_strings(box, cpu, memory):
    spec = {"cpu": {"maxAllowed": cpu, "percentile": 99.9, "window": "1w1d12h"}, "memory": {"maxAllowed": memory}}
    policies = SizerSpec.model_validate(json.loads(dry_run(box, spec).stdout)["spec"]).policies_for("app")
    assert [policy.max_allowed for policy in policies.values()] == [parse_quantity(cpu), parse_quantity(memory)]


def test_the_server_fills_in_the_documented_defaults_and_they_change_nothing(box):
    shared = {"percentile": 95, "paddingPercent": 15, "window": "8d", "limitPolicy": "Auto"}
    stored = json.loads(dry_run(box, {}).stdout)["spec"]
    assert stored == {
        "selector": {},
        "mode": "InPlace",
        "strategy": "Fixed",
        "minHistory": "24h",
        "suspend": False,
        "cpu": shared | {"minAllowed": "10m"},
        "memory": shared | {"minAllowed": "32Mi", "headroomPercent": 100},
    }
    assert SizerSpec.model_validate(stored) == SizerSpec.model_validate({"selector": {}})


def test_every_field_has_a_description(box):
    def undescribed(schema, path):
        for name, field in schema.get("items", schema).get("properties", {}).items():
            yield from [] if field.get("description") else [f"{path}.{name}"]
            yield from undescribed(field, f"{path}.{name}")

    (version,) = box.api.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/verticalsizers.verticalsizer.io")[
        "spec"
    ]["versions"]
    assert list(undescribed(version["schema"]["openAPIV3Schema"], "")) == []
    assert "percentile of usage" in box.kubectl("explain", "vsz.spec.containers.memory.percentile").stdout


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda path: path.name)
def test_each_example_sizes_a_pod(stage, path):
    example = yaml.safe_load(path.read_text())
    labels = example["spec"]["selector"].get("matchLabels", {})
    stage.start(m.deployment("web", m.container("app", "1/2", "1Gi/1Gi"), labels=labels), 200, 100)
    stage.operate()
    stage.kubectl("apply", "-f", path)
    status = stage.await_status(
        example["metadata"]["name"], Ready="True Reconciled", RecommendationAvailable="True EnoughHistory"
    )
    assert status.target() != ("1/2", "1Gi/1Gi")
