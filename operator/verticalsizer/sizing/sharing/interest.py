"""The nodes whose load a plan needs. Reading one lists its pods, so a settled namespace asks for none."""

from collections.abc import Iterable, Iterator

from verticalsizer.model.pod import Pod
from verticalsizer.model.quantity import Resource
from verticalsizer.model.sizes import Side, Sizes
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.groups import Group

_MOST_CANDIDATES = 50  # nodes looked at for a replacement


def nodes_of_interest(groups: Iterable[Group], snapshot: Snapshot) -> set[str]:
    waiting = {pod.placement for pod in (*snapshot.pods, *snapshot.waiting_elsewhere) if pod.live and pod.unschedulable}
    names: set[str] = set()
    for group in groups:
        if not group.spec.resizes:
            continue
        target = {} if group.is_per_node else group.published.target  # that is only the busiest node's
        template = {slot: n for sizes in group.published.template.values() for slot, n in sizes.items()}
        names |= snapshot.nodes.keys() & group.notes.full_nodes
        for pod in group.pods:
            if not (node := snapshot.nodes.get(pod.node or "")):
                continue
            is_in_the_way = _asks_more(pod.sizes, template) and any(each.allows(node) for each in waiting)
            may_borrow = group.published.start_up and pod.ready_since is None
            if (
                group.spec.fill_step_percent
                or may_borrow
                or pod.resize
                or _asks_more(target, pod.sizes)
                or is_in_the_way
            ):
                names.add(node.name)
            if group.spec.may_disrupt and (pod.name in group.notes.nudges or _is_off_target(pod, group)):
                names |= {node.name, *_candidates(pod, snapshot)}
    return names


def _asks_more(sizes: Sizes, than: Sizes) -> bool:
    return any(slot.side is Side.REQUEST and amount > than.get(slot, 0) for slot, amount in sizes.items())


def _is_off_target(pod: Pod, group: Group) -> bool:
    published = group.published
    return {slot: n for slot, n in pod.sizes.items() if slot.container in published.containers} != published.target


def _candidates(pod: Pod, snapshot: Snapshot) -> Iterator[str]:
    nodes = [node for node in snapshot.nodes.values() if pod.placement.allows(node)]
    nodes.sort(key=lambda node: (-node.allocatable.get(Resource.MEMORY, 0), node.name))
    return (node.name for node in nodes[:_MOST_CANDIDATES])
