"""LimitRanges, applied and checked as the API server does."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from verticalsizer.model.constraints import LimitRule
from verticalsizer.model.pod import Pod
from verticalsizer.model.quantity import format_quantity
from verticalsizer.model.sizes import Dimension, Side, Sizes, Slot, request_and_limit, with_implied_requests
from verticalsizer.sizing.rules.totals import container_total

Bound = Literal["minimum", "maximum", "ratio"]


class Violation(NamedTuple):
    rule: LimitRule
    bound: Bound
    container: str | None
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
    """The server fills these in on every resize too, even on a pod older than the LimitRange."""
    filled = with_implied_requests(sizes)
    for rule in rules:
        for side, amount in rule.defaults.items():
            for container in pod.containers:
                filled.setdefault(Slot(container.name, side, rule.resource), amount)
    return filled


def exceeds_ratio(request: int | None, limit: int | None, ratio: int) -> bool:
    # In floating point on purpose: the server refuses 110m over 100m at a ratio of 1.1.
    return not request or not limit or limit / request * 1000 > ratio


def violations(pod: Pod, sizes: Sizes, rules: Sequence[LimitRule]) -> Iterator[Violation]:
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
