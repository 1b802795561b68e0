"""A pod as its template makes it, before we change it."""

from collections.abc import Mapping
from dataclasses import replace

from verticalsizer.model.owner import Owner
from verticalsizer.model.pod import Pod
from verticalsizer.model.sizes import Sizes, Slot, of_container
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.rules.limit_range import with_defaults


def original_sizes(pod: Pod, remembered: Mapping[str, Sizes] | None = None) -> dict[Slot, int]:
    """From the pod's own record, then from what status remembers. Failing both, we have not changed it."""
    known = {**(remembered or {}), **pod.original}
    return {
        slot: amount
        for container in pod.containers
        for slot, amount in known.get(container.name, of_container(container.name, pod.sizes)).items()
    }


def as_created(
    owner: Owner, sibling: Pod | None, snapshot: Snapshot, remembered: Mapping[str, Sizes] | None = None
) -> Pod:
    """The owner's next pod. A sibling shows what admission adds to it: priority, overhead and sidecars."""
    pod, declared = sibling or owner.template, {container.name for container in owner.template.containers}
    if not declared <= {container.name for container in pod.containers}:
        pod = replace(pod, containers=owner.template.containers)
    injected = {slot: n for slot, n in original_sizes(pod, remembered).items() if slot.container not in declared}
    sizes = with_defaults(pod, {**injected, **owner.template.sizes}, snapshot.limit_rules)
    fresh = replace(pod, original={}, reported={}, allocated={}, resize=None, states={})
    heaps = {container.name: container.heap for container in owner.template.containers}
    return replace(
        fresh,
        containers=tuple(each._replace(heap=heaps.get(each.name, each.heap)) for each in pod.containers),
        sizes=sizes,
        node=owner.template.node,
        annotations=owner.template.annotations,
    )
