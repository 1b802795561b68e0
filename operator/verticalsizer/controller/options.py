"""What the operator is started with."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Options:
    prometheus_url: str
    prometheus_timeout: int
    interval: int
    step: int
    health_address: str | None = None
