"""Lays the targets in status over a new pod's template."""

from collections.abc import Iterator, Sequence

from verticalsizer.api.spec import SizerSpec
from verticalsizer.api.spec_enums import LimitPolicy
from verticalsizer.kube.pod import QosClass
from verticalsizer.kube.sizes import UNBOUNDED, Sizes, max_sizes
from verticalsizer.kube.snapshot import Snapshot
from verticalsizer.model.constraint import Constraint, Effect
from verticalsizer.model.workload import Workload
from verticalsizer.recommender.inputs import RequestAndLimit, resource_inputs
from verticalsizer.recommender.limit_policy import limit_for_new_pod

_FLOORS = (Effect.FLOOR, Effect.MINIMUM, Effect.ABSOLUTE_FLOOR)


def candidate_sizes(
    workload: Workload, qos: QosClass, constraints: Sequence[Constraint], snapshot: Snapshot
) -> Iterator[Sizes]:
    """Yield the sizes to try, best first: with the start-up boost, then without it, then without preferred floors."""

    def floors(*effects: Effect) -> Sizes:
        return max_sizes({each.slot: each.amount} for each in constraints if each.effect in effects)

    def with_optional_floors(sizes: Sizes, effect: Effect) -> Sizes:
        if not (wanted := floors(effect)):
            return sizes
        # These floors come from earlier pods, whose template may have been larger, so the growth cap still applies.
        ceilings = {
            each.slot: each.amount for each in constraints if each.effect is Effect.CEILING and each.slot in plain
        }
        return _with_floors(sizes, {slot: min(n, ceilings.get(slot.limit, n)) for slot, n in wanted.items()}, spec)

    spec = workload.spec
    plain = _with_floors(_stored_target(workload, qos, constraints, snapshot), floors(*_FLOORS), spec)
    preferred = with_optional_floors(plain, Effect.PREFERRED_FLOOR)
    if (boosted := with_optional_floors(preferred, Effect.STARTUP_BOOST)) != preferred:
        yield boosted
    yield preferred
    if plain != preferred:
        yield plain


def _stored_target(workload: Workload, qos: QosClass, constraints: Sequence[Constraint], snapshot: Snapshot) -> Sizes:
    """The target was made for earlier pods, so the limit policy is applied again to this pod's template."""
    pod, stored = workload.newest, workload.stored
    sizes = dict(pod.sizes)
    for inputs in resource_inputs(workload.spec, pod, pod.sizes, {}, constraints, qos, snapshot, in_place=False):
        request, limit, policy = inputs.request_slot, inputs.request_slot.limit, inputs.policy
        if request not in stored.target:
            continue
        target = RequestAndLimit(stored.target[request], stored.target.get(limit))
        is_stale = request.container in stored.stale
        if is_stale and policy.max_allowed:  # The target may be older than this bound.
            target = RequestAndLimit(*(amount and min(amount, policy.max_allowed) for amount in target))
        if is_stale or not policy.shrink:
            target = RequestAndLimit(
                *(new and max(new, own or 0) for new, own in zip(target, inputs.current, strict=True))
            )

        is_same_template = stored.template.get(request.container, {}).get(limit) == inputs.current.limit
        sizes.pop(limit, None)
        if amount := limit_for_new_pod(inputs, target, stored.need.get(limit), is_same_template=is_same_template):
            sizes[limit] = amount
        sizes[request] = min(target.request or 0, sizes.get(limit, UNBOUNDED))
    return sizes


def _with_floors(sizes: Sizes, floors: Sizes, spec: SizerSpec) -> Sizes:
    """Raise the managed values to these floors. A request takes its limit along, unless `Keep` fixes that limit."""
    result = dict(sizes)
    for slot, floor in floors.items():
        policy = spec.managed(slot.container).get(slot.resource)
        if policy and slot in result:
            is_limit_kept = policy.limit_policy is LimitPolicy.KEEP and slot.limit in result
            result[slot] = min(max(result[slot], floor), result[slot.limit] if is_limit_kept else UNBOUNDED)
    return {slot: max(amount, result.get(slot.request, 0)) for slot, amount in result.items()}
