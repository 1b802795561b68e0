"""Works out the size that a pod has without us, and what the next pod of its owner will look like."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from verticalsizer.kube.limit_range import LimitRule, with_defaults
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
    """Predict the next pod that this owner will create, before our webhook sizes it."""
    return pod_from_template(owner.template, sibling, snapshot.limit_rules, remembered)


def pod_from_template(
    template: Pod, sibling: Pod | None, rules: Sequence[LimitRule], remembered: Mapping[str, Sizes] | None = None
) -> Pod:
    """A sibling pod, if there is one, shows what admission adds: priority, overhead and injected sidecars."""
    pod, declared = sibling or template, {container.name: container for container in template.containers}
    if not declared.keys() <= {container.name for container in pod.containers}:
        pod = replace(pod, containers=template.containers)
    injected = {slot: n for slot, n in original_sizes(pod, remembered).items() if slot.container not in declared}
    sizes = with_defaults(pod, {**injected, **template.sizes}, rules)
    containers = tuple(
        each._replace(heap=new.heap, memory_volumes=new.memory_volumes) if (new := declared.get(each.name)) else each
        for each in pod.containers
    )
    return as_new_pod(pod, sizes, containers=containers, node=template.node, annotations=template.annotations)


def as_new_pod(pod: Pod, sizes: Sizes, **changes: Any) -> Pod:
    """Return a copy of the pod as if it had just been created at these sizes, with no resizes or container states."""
    return replace(
        pod, sizes=sizes, original={}, changed={}, reported={}, allocated={}, resize=None, states={}, **changes
    )
