"""Splits a snapshot into the part that all workloads share, and the objects of each workload.

The stages of one workload see only these two parts, and both are compared before a result is reused. So a field of
`Snapshot` is empty for a guard until it is added here.
"""

from collections import defaultdict
from dataclasses import replace

from verticalsizer.kube.resource_quota import Quota
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.model.workload_inputs import WorkloadObjects


def shared_part(snapshot: Snapshot) -> Snapshot:
    """What a quota has used changes with every pod, and is for the allocate stage. It is left out here."""
    return Snapshot(
        snapshot.namespace,
        quotas=tuple(_with_used(quota, 0) for quota in snapshot.quotas),
        # Of a count of pods it only matters whether it is full, since no pod can then change into its QoS class.
        pod_counts=tuple(_with_used(each, each.hard) for each in snapshot.pod_counts if each.used >= each.hard),
        limit_rules=snapshot.limit_rules,
        nodes=snapshot.nodes,
        taken_at=snapshot.taken_at,
        webhook_serving=snapshot.webhook_serving,
        lowers_memory_limits=snapshot.lowers_memory_limits,
    )


def _with_used(quota: Quota, used: int) -> Quota:
    return Quota(quota.name, quota.key, quota.hard, used, quota.scopes)


def without_nodes_and_time(shared: Snapshot) -> Snapshot:
    """These two change all the time and seldom matter, so a result follows them only when it has expired."""
    return replace(shared, nodes={}, taken_at=0)


def objects_by_workload(snapshot: Snapshot) -> dict[Ref, WorkloadObjects]:
    found: dict[Ref, WorkloadObjects] = defaultdict(lambda: WorkloadObjects([], {}, [], {}, {}))
    for pod in snapshot.pods:
        found[snapshot.workload_of(pod)].pods.append(pod)
    for ref, owner in snapshot.owners.items():
        found[snapshot.root_owner(ref)].owners[ref] = owner
    for ref, failures in snapshot.create_failures.items():
        found[snapshot.root_owner(ref)].create_failures[ref] = failures

    by_scale_target: dict[Ref, list[WorkloadObjects]] = defaultdict(list)
    for ref, objects in found.items():
        for target in snapshot.scale_targets(ref):
            by_scale_target[target].append(objects)
            if target in snapshot.owners:
                objects.owners[target] = snapshot.owners[target]
    for scaler in snapshot.horizontal_scalers:
        for objects in by_scale_target[scaler.workload]:
            objects.horizontal_scalers.append(scaler)
    for target, name in snapshot.vertical_scalers.items():
        for objects in by_scale_target[target]:
            objects.vertical_scalers[target] = name
    return dict(found)
