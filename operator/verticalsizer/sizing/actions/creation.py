"""The size of a pod that is being created, from the targets in status."""

from collections.abc import Iterator

from verticalsizer.model.pod import Pod, QosClass, Ref
from verticalsizer.model.published import Published
from verticalsizer.model.quantity import CORE
from verticalsizer.model.reasons import CapReason
from verticalsizer.model.sizes import Dimension, Side, Sizes, Slot
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.model.spec import Spec
from verticalsizer.sizing.actions.overlay import first_estimate, targets_for
from verticalsizer.sizing.goals.goal import with_pinned_cores
from verticalsizer.sizing.goals.growth import grown_while, growth_order
from verticalsizer.sizing.goals.situation import Range
from verticalsizer.sizing.goals.tier import at_creation, crashed_under_added_limit, killed_init
from verticalsizer.sizing.groups import claimants
from verticalsizer.sizing.guards.advice import advice_only
from verticalsizer.sizing.rules.admission import refusal_of_shape
from verticalsizer.sizing.rules.node_room import node_lines
from verticalsizer.sizing.rules.qos import qos_class
from verticalsizer.sizing.rules.quota import Cost, Ledger, combined, cost, counts_entered


def size_new_pod(
    pod: Pod, workload: Ref, ledger: Ledger, snapshot: Snapshot, siblings_to_come: int = 0
) -> Sizes | None:
    """`pod` is at its template's size, and stays there if nothing else would be admitted. None if it has no target."""
    sizer = next(iter(claimants(snapshot.sizers, pod)), None)
    if not sizer or not sizer.spec or pod.pod_level or advice_only(sizer.spec, workload, pod, snapshot):
        return None
    spec, published = sizer.spec, sizer.published.get(workload, Published())
    if published.advice_only:
        return None
    if published.notes.refusal:
        return pod.sizes
    published = published if published.containers else first_estimate(pod, sizer)
    if not published.containers:
        return None
    own = qos_class(pod, pod.sizes)
    for tier in dict.fromkeys((spec.qos_class or own, own)):
        if tier is QosClass.GUARANTEED and (
            not _is_guaranteed(published.target)
            or killed_init(pod, pod.sizes, published.notes)
            or crashed_under_added_limit(pod.sizes, published.notes)
        ):
            continue
        for asked in targets_for(pod, tier, spec, published, snapshot):
            target = at_creation(pod, asked, tier, spec, snapshot.limit_rules, published.notes)
            if _is_sound(pod, target, tier, snapshot):
                is_rescue = any(cause is CapReason.OOM_KILL for _, cause in published.notes.raises)
                sizes = _within_quota(pod, target, spec, ledger, snapshot, siblings_to_come, is_rescue=is_rescue)
                if sizes is not None and _is_sound(pod, sizes, tier, snapshot):
                    return sizes
    return pod.sizes


def admission_cost(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> Cost:
    """With its node, where that is known."""
    lines = [*snapshot.quotas, *node_lines(pod.node, snapshot)]
    return {**cost(lines, pod, sizes), **counts_entered(snapshot.pod_counts, pod, qos_class(pod, sizes))}


def _is_guaranteed(target: Sizes) -> bool:
    return bool(target) and all(target.get(slot.request) == target.get(slot.limit) for slot in target)


def _is_sound(pod: Pod, sizes: Sizes, tier: QosClass, snapshot: Snapshot) -> bool:
    return qos_class(pod, sizes) is tier and not refusal_of_shape(pod, sizes, snapshot.limit_rules, snapshot.quotas)


def _within_quota(
    pod: Pod, target: Sizes, spec: Spec, ledger: Ledger, snapshot: Snapshot, siblings_to_come: int, *, is_rescue: bool
) -> Sizes | None:
    """From the template's size towards the target, as far as leaves room for the owner's other missing pods."""
    tier = qos_class(pod, target)
    ranges = {slot: Range(0, None, _unit(pod, slot, tier, spec)) for slot in target}
    sizes = {slot: _least(slot, pod, target, tier) for slot in target}
    template, least = (admission_cost(pod, each, snapshot) for each in (pod.sizes, sizes))
    unavoidable = {quota: min(amount, template.get(quota, 0)) for quota, amount in least.items()}
    for_siblings = {quota: unavoidable[quota] for quota in snapshot.quotas if quota in unavoidable}
    spare = ledger.after(combined((1, unavoidable), (siblings_to_come, for_siblings)))

    def fits(sizes: Sizes) -> bool:
        return not spare.exceeded_by(combined((1, admission_cost(pod, sizes, snapshot)), (-1, unavoidable)))

    if not fits(sizes):
        return target if fits(target) else None
    if not is_rescue:
        spare = spare.after(_room_for_a_comeback(pod, sizes, target, spare, unavoidable, snapshot))
    if fits(target):
        return target
    for dimension in growth_order(tier):
        sizes = grown_while(fits, sizes, target, dimension, ranges)
    return sizes


def _room_for_a_comeback(
    pod: Pod, least: Sizes, target: Sizes, spare: Ledger, unavoidable: Cost, snapshot: Snapshot
) -> Cost:
    """Growth past the template leaves the room that the loop keeps for a shrunk pod. The next pass corrects this."""
    wanted, template, needed = (cost(snapshot.quotas, pod, each) for each in (target, pod.sizes, least))
    kept = {}
    for quota, amount in wanted.items():
        own = max(template.get(quota, 0), needed.get(quota, 0))
        if amount > own:
            beyond_own = spare.room[quota] - (own - unavoidable[quota])
            kept[quota] = max((each for each in _shrinks(quota.dimension, snapshot) if each <= beyond_own), default=0)
    return kept


def _shrinks(dimension: Dimension, snapshot: Snapshot) -> Iterator[int]:
    """By how much each workload's target is under its template. The webhook reads no pods, so status has to do."""
    for sizer in snapshot.sizers:
        for ref, each in sizer.published.items() if sizer.spec and sizer.spec.sizes_new_pods else ():
            if ref.kind not in ("Pod", "Job", "CronJob") and not each.advice_only:
                slots = (slot for slot in each.target if slot.dimension == dimension)
                yield max(sum(each.template.get(s.container, {}).get(s, 0) - each.target[s] for s in slots), 0)


def _least(slot: Slot, pod: Pod, target: Sizes, tier: QosClass) -> int:
    """No limit is set under both the template's and the target's."""
    if slot.side is Side.LIMIT or tier is QosClass.GUARANTEED:
        return min(target[slot], pod.sizes.get(slot.limit) or target[slot])
    return min(target[slot], pod.sizes.get(slot) or slot.resource.unit)


def _unit(pod: Pod, slot: Slot, tier: QosClass, spec: Spec) -> int:
    policy = spec.managed(slot.container).get(slot.resource)
    is_whole = policy and with_pinned_cores(policy, pod, pod.sizes, slot, tier).whole_cores
    return CORE if is_whole else slot.resource.unit
