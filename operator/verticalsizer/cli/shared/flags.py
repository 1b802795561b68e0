"""Helpers that declare command-line flags and validate their values."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any
from urllib.parse import SplitResult, urlsplit

import typer

from verticalsizer.kube.times import parse_duration

Command = Callable[..., None]


def option(name: str, help_text: str, **settings: Any) -> Any:
    """Declare a flag that can also be set through a `VERTICALSIZER_*` environment variable."""
    variable = f"VERTICALSIZER_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", envvar=variable, help=help_text, **settings)


def duration(name: str, help_text: str) -> Any:
    """Declare a flag that takes a duration such as `5m`. The command receives it in seconds."""
    return option(name, help_text, parser=_seconds, metavar="DURATION")


def shared(name: str, build: Callable[..., object]) -> Callable[[Command], Command]:
    """Return a decorator that gives a command a shared group of flags.

    The command's parameter `name` is replaced by the parameters of `build`. When the command runs, `build` is called
    with those flags, and its result is passed as `name`.
    """
    flags = inspect.signature(build).parameters

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapped(**given: Any) -> None:
            command(**{name: build(**{flag: given.pop(flag) for flag in flags})}, **given)

        own = [each for each in inspect.signature(command).parameters.values() if each.name != name]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *flags.values())]
        wrapped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapped.__annotations__ = {each.name: each.annotation for each in parameters}
        return wrapped

    return decorate


def http_url(written: str) -> str:
    if (parts := _parts(written)) and parts.scheme in ("http", "https"):
        return written
    raise typer.BadParameter("give a URL such as http://prometheus.monitoring:9090")


def webhook_url(written: str) -> str:
    if (parts := _parts(written)) and parts.scheme == "https" and parts.path in ("", "/") and not parts.username:
        return written
    raise typer.BadParameter("give a URL with no path, such as https://127.0.0.1:9443")


def host_and_port(written: str) -> str:
    """Validate a HOST:PORT value. An empty host means every interface, in the cluster's IP family."""
    anywhere = "[::]" if ":" in os.environ.get("KUBERNETES_SERVICE_HOST", "") else "0.0.0.0"
    written = f"{anywhere}{written}" if written.startswith(":") else written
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
