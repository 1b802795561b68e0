"""The bound on growth. A leak, a busy loop or a heap that follows its limit would use whatever it is given."""

from verticalsizer.model.pod import Container
from verticalsizer.model.quantity import CORE, Resource, round_up
from verticalsizer.model.reasons import Bound, Cap, CapReason
from verticalsizer.model.sizes import Side, Slot
from verticalsizer.model.spec import Policy
from verticalsizer.sizing.goals.cohort import Cohort

MOST_TIMES = 4  # the template's limit


def highest_limit(policy: Policy, base: int) -> int:
    """How far a limit may rise from `base`. Only a `maxAllowed` or a minimum that the user wrote lifts it."""
    most = max(MOST_TIMES * base, policy.max_allowed or 0, 0 if policy.has_default_minimum else policy.min_allowed)
    return round_up(most, CORE) if policy.whole_cores else most


def growth_ceiling(cohort: Cohort, container: Container, resource: Resource) -> Bound | None:
    """It stops a limit from rising. One that is above it already, as after a raise by hand, is not pulled down."""
    group, slot = cohort.group, Slot(container.name, Side.LIMIT, resource)
    template, current = cohort.template.get(slot, 0), cohort.current.get(slot, 0)
    if not current:
        return None  # a request feeds no leak
    killed, filled = (
        group.notes.raises.get((container.name, cause)) if resource is Resource.MEMORY else None
        for cause in (CapReason.OOM_KILL, CapReason.FOLLOWS_LIMIT)
    )
    killed = killed if killed and killed.holds_on(cohort.node) else None
    # With no limit in the template, the count starts from the size at which it first ran into ours.
    if not (base := template or next((last.base for last in (killed, filled) if last), 0)):
        return None
    most = max(highest_limit(group.spec.managed(container.name)[resource], base), current)
    if _is_template_unknown(cohort, slot) and not cohort.group.has_template_owner:
        most = current
    if resource is Resource.MEMORY and container.heap.follows_limit and template:
        # Such a heap grows into any limit, so only a kill shows that it needs more.
        for_heap = max(template, killed.limit if killed else 0)
        if for_heap < most:
            return Bound(for_heap, Cap(CapReason.HEAP))
    reason = CapReason.RESCUE_LIMIT if killed else CapReason.FOLLOWS_LIMIT if filled else CapReason.GROWTH_LIMIT
    return Bound(most, Cap(reason))


def _is_template_unknown(cohort: Cohort, slot: Slot) -> bool:
    """Where neither an owner, the pod nor status tells the template, a size of ours is taken for it."""
    pod = cohort.shape
    is_recorded = slot.container in pod.original or slot.container in cohort.group.published.template
    return not is_recorded and pod.is_ours(slot) and cohort.template.get(slot) == pod.sizes.get(slot)
