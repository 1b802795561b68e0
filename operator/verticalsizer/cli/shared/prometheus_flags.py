"""The flags that say how to reach Prometheus. Every command that reads history takes them."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from verticalsizer.cli.shared import flags
from verticalsizer.cli.shared.flags import duration, option
from verticalsizer.prometheus.settings import Labels, Matcher, PrometheusSettings

_LABEL = "[A-Za-z_][A-Za-z0-9_]*"
_MATCHER = re.compile(rf"""\s*({_LABEL})\s*(=~|!~|!=|=)\s*(?:"([^"]*)"|'([^']*)'|([^"',]*?))\s*(?:,|$)""")


def _file(name: str, help_text: str) -> Any:
    return option(f"prometheus-{name}-file", help_text, exists=True, dir_okay=False, metavar="FILE")


def prometheus_settings(
    prometheus_url: Annotated[
        str, option("prometheus-url", "The Prometheus that scrapes cAdvisor.", parser=flags.http_url, metavar="URL")
    ],
    prometheus_timeout: Annotated[int, duration("prometheus-timeout", "Time-out of one query.")] = "30s",  # type: ignore[assignment]
    token: Annotated[Path | None, _file("token", "Holds a bearer token. It is read for every query.")] = None,
    username: Annotated[str | None, option("prometheus-username", "For basic authentication.")] = None,
    password: Annotated[Path | None, _file("password", "Holds the password for basic authentication.")] = None,
    ca: Annotated[Path | None, _file("ca", "Trust this certificate authority.")] = None,
    certificate: Annotated[Path | None, _file("cert", "A client certificate.")] = None,
    key: Annotated[Path | None, _file("key", "The client certificate's key.")] = None,
    header: Annotated[
        list[str] | None,
        option("prometheus-header", "Sent with every query. Repeat it for more.", metavar="NAME=VALUE"),
    ] = None,
    matcher: Annotated[
        str, option("prometheus-matcher", "Picks this cluster's series, such as cluster=prod.", metavar="MATCHERS")
    ] = "",
    label: Annotated[
        list[str] | None, option("prometheus-label", "Another label's name, such as pod=pod_name.", metavar="ROLE=NAME")
    ] = None,
) -> PrometheusSettings:
    if token and username:
        raise typer.BadParameter("give a token or a username, not both", param_hint="--prometheus-token-file")
    if password and not username:
        raise typer.BadParameter("it needs --prometheus-username", param_hint="--prometheus-password-file")
    if key and not certificate:
        raise typer.BadParameter("it needs --prometheus-cert-file", param_hint="--prometheus-key-file")
    files = (token, username, password, ca, certificate, key)
    return PrometheusSettings(
        prometheus_url,
        prometheus_timeout,
        *files,
        dict(map(_header, header or ())),
        _matchers(matcher),
        _labels(label or []),
    )


def _header(written: str) -> tuple[str, str]:
    if not (match := re.fullmatch(r"([\w-]+)\s*[:=]\s*([ -~]+)", written.strip(), re.ASCII)):
        # The message does not repeat the value, because it may be a secret.
        raise typer.BadParameter(
            "give a name and a value, such as X-Scope-OrgID=team-a", param_hint="--prometheus-header"
        )
    return match[1], match[2]


def _matchers(written: str) -> tuple[Matcher, ...]:
    text = written.strip().removeprefix("{").removesuffix("}")
    if _MATCHER.sub("", text):
        raise typer.BadParameter(
            f'{written!r} is not a matcher such as cluster="prod"', param_hint="--prometheus-matcher"
        )
    return tuple(Matcher(label, operator, "".join(value)) for label, operator, *value in _MATCHER.findall(text))


def _labels(written: list[str]) -> Labels:
    labels = Labels()
    for each in (part.strip() for entry in written for part in entry.split(",")):
        if not (match := re.fullmatch(f"({'|'.join(Labels._fields)})=({_LABEL})", each)):
            message = f"{each!r} must be one of {', '.join(Labels._fields)} and a label, such as pod=pod_name"
            raise typer.BadParameter(message, param_hint="--prometheus-label")
        labels = labels._replace(**{match[1]: match[2]})
    return labels


with_prometheus = flags.shared("prometheus", prometheus_settings)
