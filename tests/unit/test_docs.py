"""Tests that the reference lists everything that users can write or read, and that the docs' links work."""

import re

import typer
import yaml
from prometheus_client.metrics import MetricWrapperBase

from tests.support.stage import ROOT
from verticalsizer.cli.main import app
from verticalsizer.reasons import CapReason, Reason
from verticalsizer.telemetry import metrics


def words_of(schema):
    yield from (value for value in schema.get("enum", ()) if value not in ("True", "False", "Unknown"))
    for name, field in schema.get("items", schema).get("properties", {}).items():
        if name not in ("spec", "status", "operator"):
            yield name
        if name != "operator":
            yield from words_of(field)


def test_the_reference_lists_every_field_reason_flag_and_metric():
    versions = [
        each for crd in (ROOT / "crds").glob("*.yaml") for each in yaml.safe_load(crd.read_text())["spec"]["versions"]
    ]
    fields = [word for version in versions for word in words_of(version["schema"]["openAPIV3Schema"])]
    families = [
        family for each in vars(metrics).values() if isinstance(each, MetricWrapperBase) for family in each.describe()
    ]
    served = [family.name + "_total" * (family.type == "counter") for family in families]
    flags = [
        name
        for command in typer.main.get_command(app).commands.values()
        for option in command.params
        for name in option.opts
        if name.startswith("--")
    ]
    expected = {*fields, *served, *Reason, *CapReason, *flags}
    pages = "".join(
        (ROOT / "docs" / name).read_text() for name in ("reference.md", "prometheus.md", "commands.md", "monitoring.md")
    )
    assert expected - set(re.findall(r"`([\w-]+)[`: ]", pages)) == set()


def test_every_link_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else ()
            anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert not anchor or anchor in anchors, (page.name, path, anchor)
