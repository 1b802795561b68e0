"""Works out each pod's template, and splits a workload into the sets of pods that can share one size."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from verticalsizer.api.spec_enums import LimitPolicy, Mode
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.pod_template import template_of
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.sizes import Side, Sizes, Slot, min_sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.workload import PodSet, PodSetKey, Workload


def with_templates(workload: Workload, snapshot: Snapshot) -> Workload:
    """Give each pod the size that it would have without us."""
    known: dict[Hashable, Sizes] = {}  # Replicas are mostly alike, so each template is worked out once.

    def with_template(pod: Pod) -> Pod:
        recorded = tuple((name, *sizes.items()) for name, sizes in pod.original.items())
        key = (pod.controller, pod.containers, tuple(pod.sizes.items()), tuple(pod.changed), recorded)
        if key not in known:
            known[key] = template_of(pod, snapshot, workload.stored.template)
        return replace(pod, template=known[key])

    if not workload.pods:
        workload = replace(workload, newest=replace(workload.newest, template=workload.newest.sizes))
    return workload.with_pods(with_template)


def split_into_pod_sets(workload: Workload) -> list[PodSet]:
    """The first set is the one whose target goes into status.

    It has the newest template, and no value that was raised by hand. For a DaemonSet it has no pods: it stands for the
    pod of the next node, and is sized for the busiest one.
    """
    alike: dict[Hashable, list[Pod]] = defaultdict(list)
    newest_first = reversed(workload.pods)
    for pod in sorted(
        newest_first, key=lambda pod: (pod.template != workload.newest.template, bool(pod.raised_by_hand))
    ):
        alike[_likeness(workload, pod)].append(pod)

    sets: list[PodSet] = []

    def add(pods: Sequence[Pod], representative: Pod, node: str | None) -> None:
        current = min_sizes(map(workload.base_sizes, pods or [representative]))
        qos = qos_class(representative, representative.sizes)
        sets.append(
            PodSet(PodSetKey(workload.key, len(sets)), tuple(reversed(pods)), representative, qos, current, node)
        )

    if workload.is_per_node or not alike:
        add([], next(iter(alike.values()))[0] if alike else workload.newest, None)
    for pods in alike.values():
        add(pods, pods[0], pods[0].node if workload.is_per_node else None)
    return sets


def _likeness(workload: Workload, pod: Pod) -> Hashable:
    """Pods can share a size if they agree in everything that the size depends on, and in the values that we keep."""
    spec, long_running = workload.spec, {container.name for container in pod.long_running}

    def is_kept(slot: Slot) -> bool:
        policy = spec.managed(slot.container).get(slot.resource) if slot.container in long_running else None
        return not policy or (slot.side is Side.LIMIT and policy.limit_policy is LimitPolicy.KEEP)

    return (
        pod.containers,
        pod.annotations,
        frozenset(pod.template.items()),
        frozenset(pod.raised_by_hand.items()),
        qos_class(pod, pod.sizes),
        (pod.priority_class, pod.has_deadline, pod.has_cross_namespace_affinity),  # These decide which quotas apply.
        pod.unresizable,
        pod.node if workload.is_per_node else None,
        spec.mode is Mode.INITIAL and pod.node is None,  # In that mode only a pod with no node is resized.
        frozenset(pod.overhead.items()),
        frozenset(item for item in pod.sizes.items() if is_kept(item[0])),
        frozenset(slot for slot in pod.sizes if slot.side is Side.LIMIT),
    )
