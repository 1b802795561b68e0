"""What the webhook knows of the cluster. The operator keeps it current from its watch cache."""

import time
from collections.abc import Collection
from dataclasses import replace

from verticalsizer.api.shared_values import shared, with_shared_strings
from verticalsizer.api.sizer import Sizer
from verticalsizer.kube.node import Node, NodeLoad
from verticalsizer.kube.owner import Owner
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.webhook.messages import (
    NO_TEMPLATE,
    Message,
    NodeUpdate,
    Outages,
    OwnerUpdate,
    PoliciesUpdate,
    SizersUpdate,
    SizerUpdate,
)


class ClusterView:
    def __init__(self) -> None:
        self.sizers: dict[str, tuple[Sizer, ...]] = {}  # By namespace.
        self.owners: dict[tuple[str, Ref], Owner] = {}
        # They show no `fillNode` surplus, because a pod that is being admitted cannot wait for that to be given up.
        self.node_loads: dict[str, NodeLoad] = {}
        self._outages: Collection[str | None] = ()
        self._nodes: dict[str, Node] = {}
        self._policies: dict[str, Snapshot] = {}

    def is_current(self, namespace: str) -> bool:
        return namespace not in self._outages and None not in self._outages

    def snapshot(self, namespace: str) -> Snapshot:
        """Return the namespace's quotas and LimitRanges, and the nodes."""
        return replace(self._policies.get(namespace) or Snapshot(namespace), nodes=self._nodes, taken_at=time.time())

    def apply(self, update: Message) -> None:
        match update:
            case Outages(scopes):
                self._outages = scopes
            case SizersUpdate(namespace, updates):
                before = {sizer.name: sizer for sizer in self.sizers.pop(namespace, ())}
                if updates:
                    self.sizers[namespace] = tuple(_updated(before.get(each.sizer.name), each) for each in updates)
            case PoliciesUpdate(snapshot) if snapshot.quotas or snapshot.pod_counts or snapshot.limit_rules:
                self._policies[snapshot.namespace] = snapshot
            case PoliciesUpdate(snapshot):
                self._policies.pop(snapshot.namespace, None)
            case OwnerUpdate(namespace, ref, Owner() as owner):
                # Each message brings its own copy of values that thousands of owners have in common.
                labels = with_shared_strings(owner.labels)
                self.owners[shared(namespace), ref] = replace(owner, template=NO_TEMPLATE, labels=labels)
            case OwnerUpdate(namespace, ref):
                self.owners.pop((namespace, ref), None)
            case NodeUpdate(name, Node() as node, requests):
                self._nodes[name], self.node_loads[name] = node, NodeLoad(requests, {})
            case NodeUpdate(name):
                self._nodes.pop(name, None)
                self.node_loads.pop(name, None)


def _updated(before: Sizer | None, update: SizerUpdate) -> Sizer:
    stored = {**(before.stored if before else {}), **update.changed}
    for ref in update.removed:
        del stored[ref]
    return replace(update.sizer, stored=stored)
