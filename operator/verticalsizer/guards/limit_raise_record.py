"""`guards.raises` in status: the record that a container ran into a limit.

This is not a guard. The guards for OOM kills, CPU throttling and page cache each keep their own records in this list.
"""

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

from pydantic import Field, field_serializer

from verticalsizer.api.spec_cpu_memory import ResourcePolicy
from verticalsizer.api.status_field_types import Amount, ContainerName, StatusModel, Time
from verticalsizer.api.status_stored import GuardState
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.quantity import Resource, format_quantity
from verticalsizer.kube.sizes import request_and_limit
from verticalsizer.kube.times import DAY
from verticalsizer.model.constraint import Constraint, Effect
from verticalsizer.model.workload import Workload
from verticalsizer.reasons import CapReason

_MAX_NODES = 100
_Amount = Annotated[Amount, Field(exclude_if=lambda amount: not amount)]  # 0 means that it is not set.
_Cause = Annotated[
    Literal[CapReason.OOM_KILL, CapReason.THROTTLED, CapReason.FOLLOWS_LIMIT, CapReason.INHERITED],
    Field(description="How it did. Inherited is a limit that was raised before this sizer saw it."),
]


class LimitRaise(StatusModel):
    container: ContainerName
    cause: _Cause
    time: Time = Field(description="When.")
    base: _Amount = Field(default=0, description="Its template's limit, or its size before the first time.")
    seen_at: _Amount = Field(default=0, description="Its size the last time.")
    request: _Amount = Field(default=0, description="The floor under its request.")
    limit: _Amount = Field(default=0, description="The floor under its limit.")
    nodes: tuple[str, ...] = Field(default=(), description="In a DaemonSet, where.")

    @property
    def resource(self) -> Resource:
        return Resource.CPU if self.cause is CapReason.THROTTLED else Resource.MEMORY

    @field_serializer("base", "seen_at", "request", "limit")
    def _as_quantity(self, amount: int) -> str:
        return format_quantity(self.resource, amount)

    def applies_on(self, node: str | None) -> bool:
        return node is None or not self.nodes or node in self.nodes

    def floors(self) -> Iterator[Constraint]:
        for slot, amount in zip(
            request_and_limit(self.container, self.resource), (self.request, self.limit), strict=True
        ):
            if amount:
                yield Constraint(Effect.FLOOR, slot, amount, self.cause)


class LimitRaises(GuardState):
    outlives_workload = True
    needs_rescue = True

    raises: tuple[LimitRaise, ...] = Field(default=(), description="Containers that ran into a limit.")


def raises_for(workload: Workload, cause: CapReason, node: str | None = None) -> dict[str, LimitRaise]:
    """Return the records of one cause, by container. With a node, return only those that apply on it."""
    records = workload.state(LimitRaises).raises
    return {each.container: each for each in records if each.cause is cause and each.applies_on(node)}


def with_raises(workload: Workload, cause: CapReason, records: Iterable[LimitRaise | None]) -> Workload:
    """Replace all records of one cause."""
    earlier = workload.state(LimitRaises).raises
    updated = [*(each for each in earlier if each.cause is not cause), *filter(None, records)]
    if not earlier and not updated:
        return workload
    return workload.with_state(
        LimitRaises(raises=tuple(sorted(updated, key=lambda each: (each.container, each.cause))))
    )


def unexpired_raise(workload: Workload, container: str, cause: CapReason, since: float) -> LimitRaise | None:
    """Return a container's record, unless it is older than `since` or than the sizer's `ignoreBefore`."""
    record = raises_for(workload, cause).get(container)
    return record if record and record.time >= max(since, workload.spec.ignore_before) else None


def raise_lifetime(policy: ResourcePolicy) -> int:
    """A raise lasts until the usage that caused it has left the window, and at least for a day."""
    return max(policy.window, DAY)


def nodes_affected(earlier: LimitRaise | None, workload: Workload, pod: Pod) -> tuple[str, ...]:
    """Add this pod's node to those of an earlier record. An empty result means that the raise applies everywhere."""
    if not workload.is_per_node or not pod.node or (earlier and not earlier.nodes):
        return ()
    nodes = sorted({pod.node, *(earlier.nodes if earlier else ())})
    return tuple(nodes) if len(nodes) <= _MAX_NODES else ()
