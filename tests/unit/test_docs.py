"""The reference lists everything that users can write or read."""

import re

import typer
import yaml
from typer.testing import CliRunner

from tests.support.stage import ROOT
from verticalsizer.cli.main import app
from verticalsizer.model.reasons import CapReason, Reason


def words_of(schema):
    yield from (value for value in schema.get("enum", ()) if value not in ("True", "False", "Unknown"))
    for name, field in schema.get("items", schema).get("properties", {}).items():
        if name not in ("spec", "status", "operator"):
            yield name
        if name != "operator":
            yield from words_of(field)


def test_the_reference_lists_every_field_reason_and_flag():
    (version,) = yaml.safe_load((ROOT / "crds/verticalsizers.yaml").read_text())["spec"]["versions"]
    flags = [
        name
        for command in typer.main.get_command(app).commands.values()
        for option in command.params
        for name in option.opts
        if name.startswith("--")
    ]
    expected = {*words_of(version["schema"]["openAPIV3Schema"]), *Reason, *CapReason, *flags}
    pages = "".join((ROOT / "docs" / name).read_text() for name in ("reference.md", "prometheus.md", "commands.md"))
    assert expected - set(re.findall(r"`([\w-]+)[`: ]", pages)) == set()


def test_a_wrong_flag_is_named_with_the_right_form():
    result = CliRunner().invoke(app, ["run", "--prometheus-url=http://p"], env={"VERTICALSIZER_INTERVAL": "60"})
    assert result.exit_code == 2
    assert "'60' is not a duration such as 30s" in result.output
    assert "give a host and a port" in CliRunner().invoke(app, ["run", "--health-address=8080"]).output
    assert "give a URL such as" in CliRunner().invoke(app, ["run", "--prometheus-url=prometheus:9090"]).output
