"""Writes what follows from the CRDs and the chart: the chart's copy of the CRDs, and the plain manifests."""

from pathlib import Path

from sandbox import helm

HERE = Path(__file__).parent
_HEAD = "# Generated from the chart by `make manifests`. Set the image and --prometheus-url before you apply it.\n"
_VALUES = "crds.install=false,prometheus.url=http://prometheus-operated.monitoring:9090"


def rendered() -> dict[Path, str]:
    manifests = helm("template", "verticalsizer", HERE / "chart", "--namespace=verticalsizer", "--set", _VALUES).stdout
    lines = [line for line in manifests.splitlines(keepends=True) if line.strip() and not line.startswith("# Source: ")]
    copies = {HERE / "chart/files/crds" / crd.name: crd.read_text() for crd in (HERE.parent / "crds").glob("*.yaml")}
    return copies | {HERE / "10-operator.yaml": _HEAD + "".join(lines)}


if __name__ == "__main__":
    for path, text in rendered().items():
        path.write_text(text)
