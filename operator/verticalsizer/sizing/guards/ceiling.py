"""The bound on growth. A leak, a busy loop or a heap that follows its limit would use whatever it is given."""

from verticalsizer.model.pod import Container
from verticalsizer.model.quantity import CORE, Resource, round_up
from verticalsizer.model.reasons import Bound, Cap, CapReason
from verticalsizer.model.sizes import Side, Sizes, Slot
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
    first = group.published.first_limits.get(slot, 0)
    if not current and not first:
        return None  # a request feeds no leak
    killed, filled = (
        group.notes.raises.get((container.name, cause)) if resource is Resource.MEMORY else None
        for cause in (CapReason.OOM_KILL, CapReason.FOLLOWS_LIMIT)
    )
    killed = killed if killed and killed.holds_on(cohort.node) else None
    base = template or (first and max(first, cohort.template.get(slot.request, 0)))
    if not template and not first and not cohort.shape.is_ours(slot):
        base = current  # someone else added it
    most = current  # with nothing to count from, each pass would count from the last one's size
    if base and not _is_guessed(cohort, slot):
        most = max(highest_limit(group.spec.managed(container.name)[resource], base), current)
    if resource is Resource.MEMORY and container.heap.follows_limit and template:
        # Such a heap grows into any limit, so only a kill shows that it needs more.
        for_heap = max(template, killed.limit if killed else 0)
        if for_heap < most:
            return Bound(for_heap, Cap(CapReason.HEAP))
    reason = CapReason.RESCUE_LIMIT if killed else CapReason.FOLLOWS_LIMIT if filled else CapReason.GROWTH_LIMIT
    return Bound(most, Cap(reason))


def first_limits(cohort: Cohort, container: str) -> Sizes:
    """The limits that we first gave a container whose template has none. Status keeps them, to count growth from."""
    slots = (Slot(container, Side.LIMIT, resource) for resource in Resource)
    found = {
        slot: cohort.group.published.first_limits.get(slot) or cohort.shape.is_ours(slot) * cohort.current.get(slot, 0)
        for slot in slots
        if not cohort.template.get(slot)
    }
    return {slot: amount for slot, amount in found.items() if amount}


def is_template_lost(cohort: Cohort, container: str) -> bool:
    """Whether a limit that we raised stands in for its template's. Status must not record that as the template."""
    spec = cohort.group.spec
    return any(
        _is_guessed(cohort, Slot(container, Side.LIMIT, resource)) and not spec.lowers_limit(policy, cohort.tier)
        for resource, policy in spec.managed(container).items()
    )


def _is_guessed(cohort: Cohort, slot: Slot) -> bool:
    """Where neither an owner, the pod nor status tells the template, a size of ours is taken for it."""
    pod, group = cohort.shape, cohort.group
    is_recorded = any(slot.container in each for each in (pod.original, group.published.template, group.declared))
    return not is_recorded and pod.is_ours(slot) and cohort.template.get(slot) == pod.sizes.get(slot)
