"""Applies the defaults of LimitRanges and checks their bounds, as the API server does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from verticalsizer.kube.pod import Pod
from verticalsizer.kube.pod_totals import container_total
from verticalsizer.kube.quantity import Resource, format_quantity
from verticalsizer.kube.sizes import (
    Dimension,
    Json,
    Side,
    Sizes,
    Slot,
    parse_amounts,
    request_and_limit,
    with_implied_requests,
)


@dataclass(frozen=True, slots=True)
class LimitRule:
    """The bounds and defaults that one item of a LimitRange sets for one resource."""

    name: str  # The name of the LimitRange.
    per_pod: bool  # It applies to the pod's total, not to each container.
    resource: Resource
    minimum: int | None = None
    maximum: int | None = None
    ratio: int | None = None  # The `maxLimitRequestRatio`, in thousandths.
    defaults: Mapping[Side, int] = field(default_factory=dict)

    @classmethod
    def parse_rules(cls, body: Json) -> list[Self]:
        """Parse a LimitRange into one rule for each resource of each of its Container and Pod items."""
        return [
            cls(
                name=body["metadata"]["name"],
                per_pod=item["type"] == "Pod",
                resource=resource,
                minimum=parse_amounts(item.get("min")).get(resource),
                maximum=parse_amounts(item.get("max")).get(resource),
                ratio=parse_amounts(item.get("maxLimitRequestRatio")).get(resource),
                defaults={
                    side: amounts[resource]
                    for side, key in ((Side.REQUEST, "defaultRequest"), (Side.LIMIT, "default"))
                    if resource in (amounts := parse_amounts(item.get(key)))
                },
            )
            for item in body["spec"].get("limits") or ()
            if item["type"] in ("Container", "Pod")
            for resource in Resource
        ]


RuleBound = Literal["minimum", "maximum", "ratio"]


class Violation(NamedTuple):
    """A request and limit that break one bound of a LimitRange."""

    rule: LimitRule
    bound: RuleBound
    container: str | None  # It is None if the rule applies to the whole pod.
    request: int | None
    limit: int | None

    def __str__(self) -> str:
        resource = self.rule.resource
        request, limit = ("none" if n is None else format_quantity(resource, n) for n in (self.request, self.limit))
        allowed = getattr(self.rule, self.bound)
        bound = (
            f"a {resource} limit of at most {allowed / 1000:g} times the request"
            if self.bound == "ratio"
            else f"a {self.bound} of {format_quantity(resource, allowed)} {resource}"
        )
        subject = f"container {self.container}" if self.container else "the pod"
        return f"LimitRange {self.rule.name} sets {bound}, and {subject} would have request {request} and limit {limit}"


def with_defaults(pod: Pod, sizes: Sizes, rules: Sequence[LimitRule]) -> dict[Slot, int]:
    """Return these sizes with the missing requests and limits filled in, as the API server would fill them in.

    The server applies a LimitRange's defaults on every resize too, even to a pod that is older than the LimitRange.
    """
    filled = with_implied_requests(sizes)
    for rule in rules:
        for side, amount in rule.defaults.items():
            for container in pod.containers:
                filled.setdefault(Slot(container.name, side, rule.resource), amount)
    return filled


def exceeds_ratio(request: int | None, limit: int | None, ratio: int) -> bool:
    """Whether a request and limit break a `maxLimitRequestRatio`. They always do if either is missing or zero."""
    # This uses floating point on purpose, to match the API server, which refuses 110m over 100m at a ratio of 1.1.
    return not request or not limit or limit / request * 1000 > ratio


def violations(pod: Pod, sizes: Sizes, rules: Sequence[LimitRule]) -> Iterator[Violation]:
    """Yield each LimitRange bound that the pod would break at these sizes."""
    for rule in rules:
        if rule.per_pod:
            request, limit = (container_total(pod, sizes, Dimension(side, rule.resource)) for side in Side)
            yield from _check(rule, None, request, limit)
        else:
            for container in pod.containers:
                request, limit = map(sizes.get, request_and_limit(container.name, rule.resource))
                yield from _check(rule, container.name, request, limit)


def _check(rule: LimitRule, container: str | None, request: int | None, limit: int | None) -> Iterator[Violation]:
    given = [amount for amount in (request, limit) if amount is not None]
    if rule.minimum is not None and (request is None or min(given) < rule.minimum):
        yield Violation(rule, "minimum", container, request, limit)
    if rule.maximum is not None and (limit is None or max(given) > rule.maximum):
        yield Violation(rule, "maximum", container, request, limit)
    if rule.ratio is not None and exceeds_ratio(request, limit, rule.ratio):
        yield Violation(rule, "ratio", container, request, limit)


def meets(pod: Pod, rule: LimitRule, bounds: tuple[RuleBound, ...], sizes: Sizes) -> bool:
    """Whether these sizes are within the named bounds of one rule."""
    return not any(violation.bound in bounds for violation in violations(pod, sizes, [rule]))


def within_ratios(pod: Pod, sizes: Sizes, resource: Resource, rules: Sequence[LimitRule]) -> bool:
    """Whether these sizes meet every `maxLimitRequestRatio` on one resource."""
    return all(meets(pod, rule, ("ratio",), sizes) for rule in rules if rule.resource is resource)
