"""The quota that pods not yet created will need."""

from dataclasses import replace

from verticalsizer.model.constraints import Quota
from verticalsizer.model.owner import Owner
from verticalsizer.model.pod import Pod
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.rules.limit_range import with_defaults
from verticalsizer.sizing.rules.quota import Cost, Ledger, cost


def as_created(owner: Owner, sibling: Pod | None, snapshot: Snapshot) -> Pod:
    """A pod of this owner at its template's size. A sibling shows what admission adds: class, overhead, sidecars."""
    pod, declared = sibling or owner.template, {container.name for container in owner.template.containers}
    if not declared <= {container.name for container in pod.containers}:
        pod = replace(pod, containers=owner.template.containers)
    injected = {slot: amount for slot, amount in pod.sizes.items() if slot.container not in declared}
    return replace(pod, sizes=with_defaults(pod, {**injected, **owner.template.sizes}, snapshot.limit_rules))


def surge_room(snapshot: Snapshot, ledger: Ledger) -> Cost:
    """Room for the largest rollout, selected or not. Rollouts that meet take turns, as each frees what it borrowed."""
    newest = {snapshot.workload_of(pod): pod for pod in sorted(snapshot.pods, key=lambda pod: pod.created)}
    room: dict[Quota, int] = {}
    for owner in snapshot.owners.values():
        if not owner.surge:
            continue
        pod = as_created(owner, newest.get(owner.ref), snapshot)
        each = cost(snapshot.quotas, pod, pod.sizes)
        # Room that holds no whole pod helps no rollout.
        count = min([owner.surge, *(max(ledger.room[quota], 0) // amount for quota, amount in each.items() if amount)])
        for quota, amount in each.items():
            room[quota] = max(room.get(quota, 0), count * amount)
    return room
