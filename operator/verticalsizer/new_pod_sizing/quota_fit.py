"""Cuts a new pod's growth to what its quotas and its node have room for."""

from verticalsizer.kube.node_capacity import node_quotas
from verticalsizer.kube.pod import Pod, QosClass
from verticalsizer.kube.qos import qos_class
from verticalsizer.kube.resource_quota import Cost, Ledger, cost, pod_counts_entered, weighted_sum
from verticalsizer.kube.sizes import Side, Sizes, Slot
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.recommendation import SizeBounds
from verticalsizer.new_pod_sizing.namespace_sizers import NamespaceSizers
from verticalsizer.recommender.partial_growth import grown_while, growth_order


def admission_cost(pod: Pod, sizes: Sizes, snapshot: Snapshot) -> Cost:
    """Return what a new pod takes from each quota, and from its node if that is known."""
    lines = [*snapshot.quotas, *node_quotas(pod.node, snapshot)]
    return {**cost(lines, pod, sizes), **pod_counts_entered(snapshot.pod_counts, pod, qos_class(pod, sizes))}


def within_quota(
    target: Sizes,
    bounds: SizeBounds,
    ledger: Ledger,
    siblings_to_come: int,
    sizers: NamespaceSizers,
    snapshot: Snapshot,
) -> Sizes | None:
    """Go from the template's size towards the target as far as there is headroom. Return None if nothing fits.

    Growth leaves enough quota for the owner's other missing pods, and for one pod that these `sizers` have shrunk to
    be recreated at its template's size.
    """
    pod = bounds.pod
    sizes: Sizes = {slot: _without_growth(slot, target, bounds) for slot in target}
    template_cost, smallest_cost = (admission_cost(pod, each, snapshot) for each in (pod.sizes, sizes))
    # The pod would take this much without us too, so we do not ask whether there is room for it.
    unavoidable = {quota: min(amount, template_cost.get(quota, 0)) for quota, amount in smallest_cost.items()}
    for_each_sibling = {quota: unavoidable[quota] for quota in snapshot.quotas if quota in unavoidable}
    spare = ledger.minus(weighted_sum((1, unavoidable), (siblings_to_come, for_each_sibling)))

    def fits(sizes: Sizes) -> bool:
        return not spare.exceeded_by(weighted_sum((1, admission_cost(pod, sizes, snapshot)), (-1, unavoidable)))

    if not fits(sizes):
        return target if fits(target) else None

    target_cost = cost(snapshot.quotas, pod, target)
    for quota, amount in target_cost.items():
        without_growth = max(template_cost.get(quota, 0), smallest_cost.get(quota, 0))
        if amount > without_growth:
            # As in the planner, room is kept only for a pod that it is enough for. The next reconcile corrects this.
            available = spare.headroom[quota] - (without_growth - unavoidable[quota])
            spare = spare.minus({quota: sizers.largest_shrink(quota.dimension, at_most=available)})
    if fits(target):
        return target
    for dimension in growth_order(bounds.qos):
        sizes = grown_while(fits, sizes, target, dimension, bounds.ranges)
    return sizes


def _without_growth(slot: Slot, target: Sizes, bounds: SizeBounds) -> int:
    """Return the smaller of the target's and the template's value. A limit never goes below both."""
    template = bounds.pod.sizes
    if slot.side is Side.LIMIT or bounds.qos is QosClass.GUARANTEED:
        return min(target[slot], template.get(slot.limit) or target[slot])
    return min(target[slot], template.get(slot) or slot.resource.unit)
