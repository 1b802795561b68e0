"""Writes the generated manifests: the CRDs from the pydantic models, and the plain manifests from the chart."""

import json
from pathlib import Path

import yaml

from sandbox import helm
from verticalsizer.api.crd_generator import custom_resource_definitions
from verticalsizer.guards.registry import GUARD_STATES

HERE = Path(__file__).parent
_CRD_HEAD = "# Generated from the models in operator/verticalsizer/api by `make manifests`.\n"
_HEAD = "# Generated from the chart by `make manifests`. Set the image and --prometheus-url before you apply it.\n"
_VALUES = "crds.install=false,prometheus.url=http://prometheus-operated.monitoring:9090"


def rendered() -> dict[Path, str]:
    files = {}
    for crd in custom_resource_definitions(GUARD_STATES):
        plain = json.loads(json.dumps(crd))  # Otherwise YAML would write shared parts as aliases.
        text = yaml.safe_dump(plain, sort_keys=False, width=120, default_flow_style=None)
        files[HERE.parent / "crds" / f"{crd['spec']['names']['plural']}.yaml"] = _CRD_HEAD + text

    manifests = helm("template", "verticalsizer", HERE / "chart", "--namespace=verticalsizer", "--set", _VALUES).stdout
    lines = [line for line in manifests.splitlines(keepends=True) if line.strip() and not line.startswith("# Source: ")]
    return files | {HERE / "10-operator.yaml": _HEAD + "".join(lines)}


if __name__ == "__main__":
    for path, text in rendered().items():
        path.write_text(text)
