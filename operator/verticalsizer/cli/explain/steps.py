"""What `explain` shows: each step from one container's usage to its target."""

from collections.abc import Iterator

from verticalsizer.api.spec import SizerSpec
from verticalsizer.api.spec_enums import Strategy
from verticalsizer.kube.quantity import Resource, format_quantity, round_up
from verticalsizer.kube.sizes import Json, Side, Slot
from verticalsizer.kube.times import format_duration
from verticalsizer.model.recommendation import Recommendation
from verticalsizer.model.usage_stats import ResourceStats, UsageStats

THE_TARGET = "the target"


def steps(spec: SizerSpec, stats: UsageStats, target: Recommendation, container: str, resource: Resource) -> list[Json]:
    """Each step has the `side` that it is about, the `value` that it leaves, and `what` it does."""
    return [
        {"side": side.value, "value": "none" if amount is None else format_quantity(resource, amount), "what": what}
        for side in Side
        for amount, what in _steps(spec, stats.resources[resource], target, Slot(container, side, resource))
    ]


def _steps(
    spec: SizerSpec, stats: ResourceStats, target: Recommendation, slot: Slot
) -> Iterator[tuple[int | None, str]]:
    resource, sizes, need = slot.resource, target.target, target.bounds.need
    if not (policy := spec.managed(slot.container).get(resource)):
        yield sizes.get(slot), "not managed"
        return

    if slot.side is Side.REQUEST:
        samples = "5-minute rates" if resource is Resource.CPU else "hourly peaks"
        settings = stats.adaptive or policy
        chosen = ", which Adaptive chose" if stats.adaptive else ""
        fallback = ", as Adaptive has too few hours to choose by" if spec.strategy is Strategy.ADAPTIVE else ""
        percentile = f"p{policy.percentile:g} of {samples} over {format_duration(settings.window)}{chosen or fallback}"
        yield round_up(stats.unpadded_need, resource.unit), percentile
        yield need.get(slot), f"plus {settings.padding_percent}% padding{chosen}"
    elif slot in sizes:
        yield round_up(stats.peak, resource.unit), f"the peak over {format_duration(policy.window)}"
        yield need.get(slot, sizes[slot]), f"needed under limitPolicy {policy.limit_policy} in {target.bounds.qos}"
    for capped, cap in target.capped_by:
        if capped == slot:
            yield cap.amount, f"{cap.reason.explanation} {cap.name}".strip()
    yield sizes.get(slot), THE_TARGET
