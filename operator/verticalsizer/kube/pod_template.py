"""Works out the size that a pod has without us, and what the next pod of its owner will look like."""

from collections.abc import Mapping
from dataclasses import replace

from verticalsizer.kube.limit_range import with_defaults
from verticalsizer.kube.owner import Owner
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.sizes import Sizes, Slot, max_sizes, of_container
from verticalsizer.kube.snapshot import Snapshot


def original_sizes(pod: Pod, remembered: Mapping[str, Sizes] | None = None) -> dict[Slot, int]:
    """Return the requests and limits that the pod had before we changed it.

    The pod's own record is used first, and then the sizes that the sizer's status remembers. If neither covers a
    container, we assume that we have not changed it.
    """
    known = {**(remembered or {}), **pod.original}
    guessed = {
        slot: amount
        for container in pod.containers
        for slot, amount in known.get(container.name, of_container(container.name, pod.sizes)).items()
    }
    return guessed | _known_originals(pod)


def template_of(pod: Pod, snapshot: Snapshot, remembered: Mapping[str, Sizes]) -> Sizes:
    """Return the size that this pod would have without us.

    Each value comes from the owner's template, or from what the pod was created with if that is higher. It can be
    higher because another webhook added to it, or because the pod is from an earlier revision of the template.
    """
    owner = snapshot.owner_of(pod)
    if not owner:
        return original_sizes(pod, remembered)
    return max_sizes([next_pod(owner, pod, snapshot, remembered).sizes, _known_originals(pod)])


def _known_originals(pod: Pod) -> dict[Slot, int]:
    """Return the original values that the pod itself shows: those that it records, and those never resized."""
    untouched = {
        slot: amount
        for slot, amount in pod.sizes.items()
        if pod.changed and slot not in pod.changed and slot.container not in pod.original
    }
    names = {container.name for container in pod.containers}
    return untouched | {slot: n for name in names for slot, n in pod.original.get(name, {}).items()}


def next_pod(
    owner: Owner, sibling: Pod | None, snapshot: Snapshot, remembered: Mapping[str, Sizes] | None = None
) -> Pod:
    """Predict the next pod that this owner will create, before our webhook sizes it.

    A sibling pod, if there is one, shows what admission adds to the template: priority, overhead and injected sidecars.
    """
    pod, declared = sibling or owner.template, {container.name for container in owner.template.containers}
    if not declared <= {container.name for container in pod.containers}:
        pod = replace(pod, containers=owner.template.containers)
    injected = {slot: n for slot, n in original_sizes(pod, remembered).items() if slot.container not in declared}
    sizes = with_defaults(pod, {**injected, **owner.template.sizes}, snapshot.limit_rules)
    newer = {container.name: container for container in owner.template.containers}
    return replace(
        as_new_pod(pod, sizes),
        containers=tuple(
            each._replace(heap=new.heap, memory_volumes=new.memory_volumes) if (new := newer.get(each.name)) else each
            for each in pod.containers
        ),
        node=owner.template.node,
        annotations=owner.template.annotations,
    )


def as_new_pod(pod: Pod, sizes: Sizes) -> Pod:
    """Return a copy of the pod as if it had just been created at these sizes, with no resizes or container states."""
    return replace(pod, sizes=sizes, original={}, changed={}, reported={}, allocated={}, resize=None, states={})
