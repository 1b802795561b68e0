"""How flags are declared and checked."""

from typing import Any
from urllib.parse import SplitResult, urlsplit

import typer

from verticalsizer.model.clock import parse_duration


def option(name: str, help_text: str, **settings: Any) -> Any:
    variable = f"VERTICALSIZER_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", envvar=variable, help=help_text, **settings)


def duration(name: str, help_text: str) -> Any:
    return option(name, help_text, parser=_seconds, metavar="DURATION")


def http_url(written: str) -> str:
    if (parts := _parts(written)) and parts.scheme in ("http", "https"):
        return written
    raise typer.BadParameter("give a URL such as http://prometheus.monitoring:9090")


def webhook_url(written: str) -> str:
    if (parts := _parts(written)) and parts.scheme == "https" and parts.path in ("", "/") and not parts.username:
        return written
    raise typer.BadParameter("give a URL with no path, such as https://127.0.0.1:9443")


def host_and_port(written: str) -> str:
    written = f"0.0.0.0{written}" if written.startswith(":") else written
    if (parts := _parts(f"//{written}")) and parts.port and not parts.path:
        return written
    raise typer.BadParameter("give a host and a port, such as 0.0.0.0:8080")


def _parts(written: str) -> SplitResult | None:
    try:
        parts = urlsplit(written)
        return parts if parts.hostname and parts.port != 0 and not parts.query else None
    except ValueError:
        return None


def _seconds(written: str) -> int:
    try:
        seconds = parse_duration(written)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error
    if not seconds:
        raise typer.BadParameter("it must be at least 1s")
    return seconds
