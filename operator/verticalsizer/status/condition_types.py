"""The five conditions of a sizer, and how one is written into status."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from verticalsizer.api.status import Condition, StatusWithConditions
from verticalsizer.reasons import Cause, Reason
from verticalsizer.status.wording import summarize


class ConditionType(NamedTuple):
    name: str
    healthy_status: bool  # QuotaLimited is False when all is well, and the others are True.
    healthy_reason: Reason
    needs_pods: bool  # It cannot be healthy while the sizer owns no pod.


READY = ConditionType("Ready", True, Reason.RECONCILED, needs_pods=False)
RECOMMENDATION_AVAILABLE = ConditionType("RecommendationAvailable", True, Reason.ENOUGH_HISTORY, needs_pods=True)
SIZED = ConditionType("Sized", True, Reason.AT_TARGET, needs_pods=True)
QOS_SATISFIED = ConditionType("QoSSatisfied", True, Reason.IN_TARGET_CLASS, needs_pods=True)
QUOTA_LIMITED = ConditionType("QuotaLimited", False, Reason.WITHIN_QUOTA, needs_pods=False)
CONDITION_TYPES = (READY, RECOMMENDATION_AVAILABLE, SIZED, QOS_SATISFIED, QUOTA_LIMITED)


class Verdict(NamedTuple):
    """A condition before it has a transition time."""

    type: ConditionType
    status: bool | None  # None is Unknown.
    cause: Cause

    def as_condition(self, before: StatusWithConditions, generation: int, now: float) -> Condition:
        """The transition time moves only when the status flips."""
        status: Literal["True", "False", "Unknown"] = (
            "Unknown" if self.status is None else "True" if self.status else "False"
        )
        earlier = before.condition(self.type.name)
        return Condition(
            type=self.type.name,
            status=status,
            reason=self.cause.reason.value,
            message=self.cause.message,
            observed_generation=generation,
            last_transition_time=earlier.last_transition_time if earlier and earlier.status == status else now,
        )


def judge(type_: ConditionType, causes: Sequence[Cause], healthy_message: str) -> Verdict:
    """Return a healthy condition, unless there are causes against that."""
    if causes:
        return Verdict(type_, not type_.healthy_status, summarize(causes))
    return Verdict(type_, type_.healthy_status, Cause(type_.healthy_reason, healthy_message))
