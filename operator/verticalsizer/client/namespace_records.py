"""Holds the records of one namespace, and makes its snapshot from them."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from verticalsizer.api.sizer import Sizer
from verticalsizer.client.api_resources import (
    HORIZONTAL_SCALERS,
    LIMIT_RANGES,
    OWNERS,
    PODS,
    QUOTAS,
    REPORTS,
    SIZERS,
    SLICES,
    ApiResource,
)
from verticalsizer.client.leftovers import Leftovers, is_leftover
from verticalsizer.client.records import QuotaRecord
from verticalsizer.kube.owner import Owner
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref

_Table = dict[ApiResource, dict[str, Any]]  # Records by resource and name.


def with_quotas(snapshot: Snapshot, quotas: Iterable[QuotaRecord]) -> Snapshot:
    quotas = list(quotas)
    return replace(
        snapshot,
        quotas=tuple(line for quota in quotas for line in quota.lines),
        pod_counts=tuple(line for quota in quotas for line in quota.pod_counts),
    )


class NamespaceRecords:
    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._live: _Table = defaultdict(dict)
        self._leftover: _Table = defaultdict(dict)
        self._worth_keeping: tuple[Leftovers, dict[Ref, Owner]] | None = None

    def __bool__(self) -> bool:
        return any(self._live.values()) or any(self._leftover.values())

    def get(self, resource: ApiResource, name: str) -> Any:
        return self._live[resource].get(name, self._leftover[resource].get(name))

    def put(self, resource: ApiResource, name: str, record: Any) -> None:
        """Store a record. None removes it."""
        self._live[resource].pop(name, None)
        if self._leftover[resource].pop(name, None) or is_leftover(record):
            self._worth_keeping = None
        if record is not None:
            (self._leftover if is_leftover(record) else self._live)[resource][name] = record

    def live(self, resource: ApiResource) -> list[Any]:
        """Return the records that are no leftovers, in the order in which the API server lists them."""
        records = self._live[resource]
        return [records[name] for name in sorted(records)]

    @property
    def has_sizer(self) -> bool:
        return bool(self._live[SIZERS] or self._live[REPORTS])

    def sizers(self) -> tuple[Sizer, ...]:
        """Return the sizers and the reports of cluster sizers, each with the entries that its slices hold."""
        slices = self.live(SLICES)
        return tuple(sizer.with_slices(slices) for resource in (SIZERS, REPORTS) for sizer in self.live(resource))

    def policies(self) -> Snapshot:
        """Return a snapshot that holds only the quotas and LimitRanges."""
        rules = tuple(rule for rules in self.live(LIMIT_RANGES) for rule in rules)
        return with_quotas(Snapshot(self._namespace, limit_rules=rules, taken_at=time.time()), self.live(QUOTAS))

    def snapshot(self) -> Snapshot:
        pods = self.live(PODS)
        owners = {owner.ref: owner for resource in OWNERS.values() for owner in self.live(resource)}
        if any(self._leftover.values()):
            leftovers, leftover_owners = self._leftovers(owners)
            controllers = {pod.controller for pod in pods if pod.controller}
            owners |= {ref: leftover_owners[ref] for ref in sorted(controllers & leftover_owners.keys())}
            workloads = sorted({owner.workload for owner in owners.values()} | (controllers - owners.keys()))
            finished = {pod.name: pod for pod in leftovers.pods_of(workloads)}.values()
            owners |= {owner.ref: owner for owner in leftovers.owners_of(workloads)}
            owners |= {p.controller: leftover_owners[p.controller] for p in finished if p.controller in leftover_owners}
            pods = sorted([*pods, *finished], key=lambda pod: pod.name)
        scalers = tuple(self.live(HORIZONTAL_SCALERS))
        return replace(self.policies(), pods=tuple(pods), owners=owners, horizontal_scalers=scalers)

    def _leftovers(self, live_owners: dict[Ref, Owner]) -> tuple[Leftovers, dict[Ref, Owner]]:
        if not self._worth_keeping:
            owners = {owner.ref: owner for resource in OWNERS.values() for owner in self._leftover[resource].values()}
            self._worth_keeping = Leftovers(self._leftover[PODS].values(), owners, live_owners), owners
        return self._worth_keeping
