"""The settings for how to reach Prometheus, and what its labels are called."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Labels(NamedTuple):
    """The names of the labels that identify a container in cAdvisor's series."""

    namespace: str = "namespace"
    pod: str = "pod"
    container: str = "container"
    node: str = "node"


class Matcher(NamedTuple):
    """A PromQL label matcher, such as `cluster="prod"`."""

    label: str
    operator: str
    value: str


@dataclass(frozen=True, slots=True, repr=False)
class PrometheusSettings:
    url: str
    timeout: int = 30
    token_file: Path | None = None
    username: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    certificate_file: Path | None = None
    key_file: Path | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    matchers: tuple[Matcher, ...] = ()
    labels: Labels = field(default_factory=Labels)
