"""Under a quota, a pod's shrinks go ahead of its growth, since they pay for it. This is for pods where they cannot."""

from dataclasses import replace

from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import Cap, CapReason
from verticalsizer.model.sizes import Sizes, largest
from verticalsizer.model.snapshot import Snapshot
from verticalsizer.sizing.goals.tier import kept_burstable
from verticalsizer.sizing.rules.qos import qos_class
from verticalsizer.sizing.rules.quota import covering
from verticalsizer.sizing.sharing.claim import Claim

_EVER_MORE = ((Resource.MEMORY,), (Resource.CPU,), tuple(Resource))


def with_growth_first(claim: Claim, snapshot: Snapshot) -> Claim:
    """Holds back the shrinks that, without the growth, would break a LimitRange or change the pod's class.

    They follow once quota has allowed enough of the growth. Until then no replica tries them, so all stay equal.
    """
    goal = claim.goal

    def is_sound(sizes: Sizes) -> bool:
        return qos_class(goal.pod, sizes) is goal.tier and not goal.refusal(sizes, snapshot)

    if not (quotas := covering(snapshot.quotas, goal.pod, goal.tier)) or is_sound(claim.least):
        return claim
    for resources in _EVER_MORE:
        present = {s: n for s, n in goal.cohort.current.items() if s in goal.ranges and s.resource in resources}
        held = goal.moved_to(largest([goal.sizes, present]), Cap(CapReason.RESOURCE_QUOTA, quotas[0].name))
        held = kept_burstable(held, snapshot)
        if is_sound(largest([claim.least, present])) and is_sound(held.sizes):
            return replace(claim, goal=held)
    return claim
