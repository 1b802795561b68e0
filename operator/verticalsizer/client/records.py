"""Reduces each watched object to a record: the part of it that sizing reads."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, NamedTuple

from verticalsizer.api.sizer import Sizer
from verticalsizer.api.slice import Slice
from verticalsizer.client.api_resources import (
    CLUSTER_SIZERS,
    HORIZONTAL_SCALERS,
    LIMIT_RANGES,
    NODES,
    OWNERS,
    PODS,
    QUOTAS,
    REPORTS,
    SIZERS,
    SLICES,
    ApiResource,
)
from verticalsizer.client.skip_unreadable import skip_unreadable
from verticalsizer.kube.autoscalers import HorizontalScaler
from verticalsizer.kube.limit_range import LimitRule
from verticalsizer.kube.node import Node
from verticalsizer.kube.owner import Owner
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.resource_quota import POD_COUNT_KEYS, Quota
from verticalsizer.kube.sizes import Json

OWNER_KINDS = {resource: kind for kind, resource in OWNERS.items()}


class QuotaRecord(NamedTuple):
    lines: tuple[Quota, ...]  # Those on CPU and memory.
    pod_counts: tuple[Quota, ...]  # Only scoped ones, since no size changes the number of pods as a whole.

    @classmethod
    def parse(cls, body: Json) -> "QuotaRecord":
        counts = Quota.parse_lines(body, POD_COUNT_KEYS)
        return cls(tuple(Quota.parse_lines(body)), tuple(line for line in counts if line.scopes))


def _parse_sizer(body: Json, earlier: Sizer | None) -> Sizer | None:
    return None if "deletionTimestamp" in body["metadata"] else Sizer.parse(body, earlier)


# Each parser gets the object, and its earlier record if there is one.
_PARSERS: Mapping[ApiResource, Callable[[Json, Any], Any]] = {
    PODS: lambda body, _: Pod.parse(body),
    NODES: lambda body, _: Node.parse(body),
    QUOTAS: lambda body, _: QuotaRecord.parse(body),
    LIMIT_RANGES: lambda body, _: LimitRule.parse_rules(body),
    HORIZONTAL_SCALERS: lambda body, _: HorizontalScaler.parse(body),
    SIZERS: _parse_sizer,
    REPORTS: _parse_sizer,
    SLICES: Slice.parse,
    CLUSTER_SIZERS: lambda body, _: (body["metadata"]["uid"], body["metadata"]["generation"]),
}


def parse_record(resource: ApiResource, body: Json, earlier: Any = None) -> Any:
    """Return the object's record, or None if it cannot be read or is a sizer that is being deleted."""

    def parse(body: Json) -> Any:
        kind = OWNER_KINDS.get(resource)
        return Owner.parse(kind, body) if kind else _PARSERS[resource](body, earlier)

    return next(skip_unreadable(parse, [body]), None)


def is_same_record(before: Any, after: Any) -> bool:
    """Whether two records differ in nothing but their resource version."""
    if before is None or after is None or not hasattr(before, "resource_version"):
        return bool(before == after)
    compared = (field.name for field in fields(before) if field.compare and field.name != "resource_version")
    return all(getattr(before, name) == getattr(after, name) for name in compared)
