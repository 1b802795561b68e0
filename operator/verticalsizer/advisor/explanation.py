"""What `explain` shows: each step from one container's usage to its target."""

from collections.abc import Iterator

from verticalsizer.model.clock import format_duration
from verticalsizer.model.quantity import Resource, format_quantity, round_up
from verticalsizer.model.reasons import Cap, CapReason
from verticalsizer.model.sizes import Json, Side, Slot
from verticalsizer.model.spec import Strategy
from verticalsizer.sizing.goals.goal import Goal

_CAPS = {
    CapReason.MIN_ALLOWED: "raised to minAllowed",
    CapReason.MAX_ALLOWED: "cut to maxAllowed",
    CapReason.WHOLE_CORES: "rounded up to whole cores",
    CapReason.KEPT_LIMIT: "cut to the limit, which limitPolicy keeps",
    CapReason.TEMPLATE_LIMIT: "held at the template's limit",
    CapReason.SHORT_HISTORY: "kept at the template's limit until there is a week of history",
    CapReason.RESTORED: "back at the template's limit, after trouble under a lower one",
    CapReason.RAISED: "kept at what someone raised it to",
    CapReason.INHERITED: "kept at a limit that was raised before this sizer saw it",
    CapReason.CREATION_REFUSED: "not lowered, as the API server refused a pod at our size",
    CapReason.GROWTH_LIMIT: "stopped at four times the template's limit",
    CapReason.MEMORY_VOLUME: "kept up for its volumes in memory",
    CapReason.PEAK: "raised to cover the peak",
    CapReason.THROTTLED: "kept up, as it is throttled",
    CapReason.LIVE_MEMORY: "kept above live usage, page cache included",
    CapReason.DOUBT: "not lowered, as the history is in doubt",
    CapReason.OOM_KILL: "raised after an OOM kill",
    CapReason.RESCUE_LIMIT: "stopped, as OOM kills have raised it fourfold",
    CapReason.FOLLOWS_LIMIT: "stopped, as usage fills whatever limit it gets",
    CapReason.SHRINK_UNDONE: "kept up, as a shrink did harm to pod",
    CapReason.SHRINK_OFF: "not lowered, as shrink is false",
    CapReason.START_UP: "raised to cover its start",
    CapReason.HEAP: "held for its heap",
    CapReason.ANNOTATION: "raised to its annotation's minimum",
    CapReason.HORIZONTAL_SCALER: "held for HorizontalPodAutoscaler",
    CapReason.KUBERNETES_VERSION: "not lowered or added, as Kubernetes 1.33 cannot in place",
    CapReason.QOS_CLASS: "moved to be in its QoS class",
    CapReason.LIMIT_RANGE: "bounded by LimitRange",
    CapReason.NODE: "cut to fit node",
    CapReason.RESOURCE_QUOTA: "held back by ResourceQuota",
    CapReason.DEAD_BAND: "not worth a further change",
}


def steps(goal: Goal, container: str, resource: Resource) -> list[Json]:
    """Each has the `value` that it leaves, the `side` that it is about, and `what` it does."""
    return [
        {"side": side.value, "value": "none" if n is None else format_quantity(resource, n), "what": what}
        for side in Side
        for n, what in _steps(goal, Slot(container, side, resource))
    ]


def describe_cap(cap: Cap) -> str:
    return f"{_CAPS[cap.reason]} {cap.name}".strip()


def _steps(goal: Goal, slot: Slot) -> Iterator[tuple[int | None, str]]:
    spec, resource = goal.cohort.group.spec, slot.resource
    figures, policy = (
        goal.cohort.estimates[slot.container].figures[resource],
        spec.managed(slot.container).get(resource),
    )
    if not policy:
        yield goal.sizes.get(slot), "not managed"
        return
    chosen = figures.adaptation
    if slot.side is Side.REQUEST:
        of = "5-minute rates" if resource is Resource.CPU else "hourly peaks"
        window, padding = (chosen.window, chosen.padding_percent) if chosen else (policy.window, policy.padding_percent)
        note = ", which Adaptive chose" if chosen else ""
        if not chosen and spec.strategy is Strategy.ADAPTIVE:
            note = ", as Adaptive has too few hours to choose by"
        yield (
            round_up(figures.measured_need, resource.unit),
            f"p{policy.percentile:g} of {of} over {format_duration(window)}{note}",
        )
        yield goal.need.get(slot), f"plus {padding}% padding{note if chosen else ''}"
    elif slot in goal.sizes:
        yield round_up(figures.peak, resource.unit), f"the peak over {format_duration(policy.window)}"
        yield goal.need.get(slot, goal.sizes[slot]), f"needed under limitPolicy {policy.limit_policy} in {goal.tier}"
    yield from ((amount, describe_cap(cap)) for capped, cap, amount in goal.caps if capped == slot)
    yield goal.sizes.get(slot), "the target"
