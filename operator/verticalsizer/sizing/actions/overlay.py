"""Lays the targets in status over a new pod's template."""

from collections.abc import Iterator

from verticalsizer.model.pod import Pod, QosClass
from verticalsizer.model.published import Published
from verticalsizer.model.quantity import CORE, Resource, round_down
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.sizes import Side, Sizes, Slot, largest, of_container, request_and_limit
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.spec import LimitPolicy, Policy, Spec
from verticalsizer.sizing.goals.goal import limit_demand, with_pinned_cores
from verticalsizer.sizing.goals.situation import ANY_SIZE, Pair
from verticalsizer.sizing.guards.ceiling import highest_limit
from verticalsizer.sizing.guards.restraints import can_lend_cpu, sized_from_memory_limit


def targets_for(pod: Pod, tier: QosClass, spec: Spec, published: Published, snapshot: Snapshot) -> Iterator[Sizes]:
    """The best first: with CPU for its start, then without, then with a shrink that is still on trial."""
    plain = _raised(_target(pod, tier, spec, published, snapshot), _authors_floors(pod, published), spec)
    trial = published.notes.trial
    is_on_trial = trial and (trial.end is None or snapshot.taken_at < trial.end)
    proven = _raised(plain, trial.before, spec) if trial and is_on_trial else plain
    lent = {
        Slot(n, Side.REQUEST, Resource.CPU): cpu for n, cpu in published.start_up.items() if can_lend_cpu(spec, pod, n)
    }
    if lent:
        yield _raised(proven, lent, spec)
    yield proven
    if plain != proven:
        yield plain


def first_estimate(pod: Pod, sizer: Sizer) -> Published:
    """For a workload that status does not know yet: the targets of the same image under the same sizer."""
    target: dict[Slot, int] = {}
    for name, image in pod.images.items():
        alike = [
            {slot._replace(container=name): amount for slot, amount in of_container(other, each.target).items()}
            for each in sizer.published.values()
            for other, measured in each.measured.items()
            if measured == image and sizer.spec and sizer.spec.policies_for(other) == sizer.spec.policies_for(name)
        ]
        target |= {} if of_container(name, pod.sizes) else largest(alike)
    return Published(containers=frozenset(slot.container for slot in target), target=target)


def _authors_floors(pod: Pod, published: Published) -> Sizes:
    """What this pod's template says may be newer than the targets: a raised value, a heap, a volume or a minimum."""
    floors = {
        slot: amount
        for slot, amount in pod.sizes.items()
        if slot.container in published.template and amount > published.template[slot.container].get(slot, 0)
    }
    for container in pod.long_running:
        limit = Slot(container.name, Side.LIMIT, Resource.MEMORY)
        if own := pod.sizes.get(limit):
            room = own if sized_from_memory_limit(container) else container.heap.floor + container.memory_volumes
            floors[limit] = max(floors.get(limit, 0), min(room, own))
        else:
            floors[limit] = container.heap.floor
        if container.heap.follows_request:
            floors[limit.request] = pod.sizes.get(limit.request, 0)
    return largest([floors, dict(pod.annotations.minimums)])


def _raised(sizes: Sizes, floors: Sizes, spec: Spec) -> Sizes:
    result = dict(sizes)
    for slot, floor in floors.items():
        policy = spec.managed(slot.container).get(slot.resource)
        if policy and slot in result and not (slot.side is Side.LIMIT and policy.limit_policy is LimitPolicy.KEEP):
            result[slot] = max(result[slot], floor)
            if slot.limit in result and policy.limit_policy is LimitPolicy.KEEP:
                result[slot] = min(result[slot], result[slot.limit])
    return {slot: max(amount, result.get(slot.request, 0)) for slot, amount in result.items()}


def _target(pod: Pod, tier: QosClass, spec: Spec, published: Published, snapshot: Snapshot) -> Sizes:
    """The targets were made for earlier pods, so what this pod's template says of limits still counts."""
    sizes = dict(pod.sizes)
    for container in pod.long_running:
        for resource, written in spec.managed(container.name).items():
            request, limit = slots = request_and_limit(container.name, resource)
            own, target = (Pair(*map(given.get, slots)) for given in (pod.sizes, published.target))
            if target.request is None:
                continue
            policy = with_pinned_cores(written, pod, pod.sizes, limit, tier)
            if container.name in published.stale:  # it may be older than the spec's bounds
                target = Pair(*(amount and min(amount, policy.max_allowed or amount) for amount in target))
            if container.name in published.stale or not policy.shrinks:
                target = Pair(*(new and max(new, old or 0) for new, old in zip(target, own, strict=True)))
            sizes.pop(limit, None)
            if _has_limit(pod, limit, tier, policy, published, snapshot):
                amount = _limit(limit, policy, own.limit, target, published, spec.lowers_limit(policy, tier))
                sizes |= {limit: amount} if amount else {}
            sizes[request] = min(target.request or 0, sizes.get(limit, ANY_SIZE))
    return sizes


def _has_limit(pod: Pod, slot: Slot, tier: QosClass, policy: Policy, published: Published, snapshot: Snapshot) -> bool:
    if tier is QosClass.GUARANTEED or limit_demand(pod, tier, slot.resource, snapshot):
        return True
    if pod.sizes.get(slot):
        return policy.limit_policy is not LimitPolicy.REMOVE
    return policy.limit_policy is LimitPolicy.RATIO and (slot.container, slot.resource) not in published.notes.restored


def _limit(
    slot: Slot, policy: Policy, own: int | None, target: Pair, published: Published, may_lower: bool
) -> int | None:
    """`own` is the limit in this pod's template."""
    if not own:
        return target.limit
    if policy.limit_policy is LimitPolicy.KEEP:
        return own
    wanted = target.limit or max(own, target.request or 0)
    if published.template.get(slot.container, {}).get(slot) != own:
        # The template has changed since the target was made. Its limit stands, and is raised only for the usage.
        needed = min(wanted, published.need.get(slot, wanted), highest_limit(policy, own))
        return max(own, needed)
    unit = CORE if policy.whole_cores else slot.resource.unit
    lowest = 0 if may_lower else min(own, round_down(policy.max_allowed or ANY_SIZE, unit))
    return max(wanted, lowest)
