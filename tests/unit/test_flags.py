"""Tests how the command line parses flags."""

import pytest
from typer.testing import CliRunner

from verticalsizer.cli.main import app
from verticalsizer.cli.shared.flags import host_and_port


@pytest.mark.parametrize(("api_server", "address"), {"10.96.0.1": "0.0.0.0:8080", "fd00::1": "[::]:8080"}.items())
def test_a_bare_port_listens_in_the_clusters_address_family(monkeypatch, api_server, address):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", api_server)
    assert host_and_port(":8080") == address


def test_a_wrong_flag_is_named_with_the_right_form():
    result = CliRunner().invoke(app, ["run", "--prometheus-url=http://p"], env={"VERTICALSIZER_INTERVAL": "60"})
    assert result.exit_code == 2
    assert "'60' is not a duration such as 30s" in result.output
    assert "give a host and a port" in CliRunner().invoke(app, ["run", "--health-address=8080"]).output
    assert "give a URL such as" in CliRunner().invoke(app, ["run", "--prometheus-url=prometheus:9090"]).output
