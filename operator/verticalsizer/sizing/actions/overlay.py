"""Lays the targets in status over a new pod's template."""

from collections.abc import Iterator

from verticalsizer.model.pod import Pod, QosClass
from verticalsizer.model.published import Published
from verticalsizer.model.quantity import Resource
from verticalsizer.model.sizer import Sizer
from verticalsizer.model.sizes import Side, Sizes, Slot, largest, of_container, request_and_limit
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.spec import LimitPolicy, Policy, Spec
from verticalsizer.sizing.goals.goal import limit_demand
from verticalsizer.sizing.goals.situation import Pair
from verticalsizer.sizing.guards.restraints import can_lend_cpu, heap_floor


def targets_for(pod: Pod, tier: QosClass, spec: Spec, published: Published, snapshot: Snapshot) -> Iterator[Sizes]:
    """The best first: with CPU for its start, then without, then with a shrink that is still on trial."""
    plain = _raised(_target(pod, tier, spec, published, snapshot), _authors_floors(pod), spec)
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


def _authors_floors(pod: Pod) -> Sizes:
    """These may be newer than the targets."""
    heaps = {Slot(c.name, Side.LIMIT, Resource.MEMORY): heap_floor(c, pod.sizes) for c in pod.long_running}
    return {**heaps, **dict(pod.annotations.minimums)}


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
        for resource, policy in spec.managed(container.name).items():
            slots = request_and_limit(container.name, resource)
            own, target = (Pair(*map(given.get, slots)) for given in (pod.sizes, published.target))
            if target.request is None:
                continue
            if container.name in published.stale or not policy.shrinks:
                target = Pair(*(new and max(new, old or 0) for new, old in zip(target, own, strict=True)))
            if tier is QosClass.GUARANTEED:
                kept = own.limit if policy.limit_policy is LimitPolicy.KEEP else None
                limit = kept or target.limit or own.limit
            else:
                is_demanded = bool(limit_demand(pod, tier, resource, snapshot))
                limit = _limit(slots[1], policy, own.limit, target, published, is_demanded)
            sizes[slots[0]] = min(target.request or 0, limit or target.request or 0)
            sizes = {**sizes, slots[1]: limit} if limit else {slot: n for slot, n in sizes.items() if slot != slots[1]}
    return sizes


def _limit(
    slot: Slot, policy: Policy, own: int | None, target: Pair, published: Published, demanded: bool
) -> int | None:
    if policy.limit_policy is LimitPolicy.KEEP and own:
        return own
    if policy.limit_policy is not LimitPolicy.RATIO:
        if not demanded and (not own or policy.limit_policy is LimitPolicy.REMOVE):
            return None
        if own and target.limit and slot.resource is Resource.CPU:
            # It is never lowered, but one that earlier pods had from an earlier template is not handed on.
            allowed = min(own, max(policy.max_allowed or own, target.limit))
            return max(allowed, min(target.limit, published.need.get(slot, target.limit)), target.request or 0)
    return target.limit or (own and max(own, target.request or 0))
