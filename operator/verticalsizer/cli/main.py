"""The `verticalsizer` command."""

import logging
import signal
import sys
from importlib.metadata import version
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer

from verticalsizer.model.clock import parse_duration

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None, add_completion=False)


def _seconds(written: str) -> int:
    try:
        seconds = parse_duration(written)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error
    if not seconds:
        raise typer.BadParameter("it must be at least 1s")
    return seconds


def _http_url(written: str) -> str:
    try:
        parts = urlsplit(written)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.query:
            return written
    except ValueError:
        pass
    raise typer.BadParameter("give a URL such as http://prometheus.monitoring:9090")


def _option(name: str, help_text: str, **settings: Any) -> Any:
    variable = f"VERTICALSIZER_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", envvar=variable, help=help_text, **settings)


def _duration(name: str, help_text: str) -> Any:
    return _option(name, help_text, parser=_seconds, metavar="DURATION")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(version("verticalsizer"))
        raise typer.Exit


@app.callback()
def main(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")] = False,
) -> None:
    """Size pods in place, inside their QoS class and their quota."""


@app.command()
def run(
    prometheus_url: Annotated[
        str, _option("prometheus-url", "The Prometheus that scrapes cAdvisor.", parser=_http_url, metavar="URL")
    ],
    interval: Annotated[int, _duration("interval", "Time between passes.")] = "1m",  # type: ignore[assignment]
    step: Annotated[int, _duration("step", "Resolution of the history.")] = "5m",  # type: ignore[assignment]
    prometheus_timeout: Annotated[int, _duration("prometheus-timeout", "Time-out of one query.")] = "30s",  # type: ignore[assignment]
    health_address: Annotated[
        str | None, _option("health-address", "Serve /healthz here.", metavar="HOST:PORT")
    ] = None,
) -> None:
    """Start the operator, in a cluster or from KUBECONFIG."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # until Kopf takes over
    # Imported here, so that --help and a wrong flag answer at once.
    from verticalsizer.cluster.api import Api, ApiError
    from verticalsizer.cluster.preflight import check_cluster
    from verticalsizer.controller.options import Options
    from verticalsizer.controller.process import run_operator

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # we report its failures ourselves
    logging.getLogger("verticalsizer").setLevel(logging.INFO)
    try:
        api = Api.connect()
        check_cluster(api)
    except ApiError as error:
        typer.echo(f"verticalsizer: {' '.join(str(error).split())}", err=True)
        raise typer.Exit(1) from None
    run_operator(api, Options(prometheus_url, prometheus_timeout, interval, step, health_address))
