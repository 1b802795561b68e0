"""`status.quotas`: each quota line that counts a sizer's pods."""

from collections.abc import Sequence

from verticalsizer.model.quantity import format_quantity, round_up
from verticalsizer.model.sizes import Json
from verticalsizer.sizing.allocation import QuotaUse
from verticalsizer.sizing.plan import WorkloadPlan
from verticalsizer.sizing.rules.quota import covering

NO_CLASS = "(none)"


def quota_entries(uses: Sequence[QuotaUse], plans: Sequence[WorkloadPlan]) -> list[Json]:
    lines = [use.quota for use in uses]
    own = {line for plan in plans for line in covering(lines, plan.target.goal.pod, plan.target.goal.tier)}
    entries: list[Json] = []
    for quota, classes, used, wanted in uses:
        resource = quota.dimension.resource
        missing = round_up(max(wanted - quota.hard, 0), resource.unit)
        amounts = {"hard": quota.hard, "used": used, "wanted": wanted, "missing": missing}
        if quota in own:
            entries.append(
                {"name": quota.name, "resource": quota.key, "priorityClasses": [name or NO_CLASS for name in classes]}
                | {key: format_quantity(resource, amount) for key, amount in amounts.items()}
            )
    return entries
