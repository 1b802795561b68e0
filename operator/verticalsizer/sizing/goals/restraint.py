"""What the guards ask of one resource of one container."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import Bound, Cap, CapReason
from verticalsizer.model.sizes import Side


@dataclass(frozen=True, slots=True)
class Restraint:
    request: Bound | None = None  # stands in for the need
    request_floors: tuple[Bound, ...] = ()
    limit_floors: tuple[Bound, ...] = ()  # where there is a limit
    minimum: Bound | None = None  # a floor that beats `maxAllowed`
    raised: Mapping[Side, Bound] = field(default_factory=dict)  # floors that someone set, which beat every bound
    keeps_template_limit: Cap | None = None  # why the limit is not lowered, though the sizer may ask for that
    heap: int = 0  # a lowered memory limit still covers this
    volumes: int = 0  # and leaves this much room for volumes in memory
    ceiling: Bound | None = None
    no_shrink: Cap | None = None
    rescue: Mapping[Side, int] = field(default_factory=dict)  # the floors that end an outage, and so go first

    @property
    def is_restored(self) -> bool:
        return self.keeps_template_limit == Cap(CapReason.RESTORED)

    @property
    def raises(self) -> bool:
        """Whether it has a size to ask for even where there is no history."""
        is_raised = any(floor.cap.reason in (CapReason.THROTTLED, CapReason.INHERITED) for floor in self.limit_floors)
        has_floor = any(floor.cap.reason is not CapReason.HEAP for floor in self.request_floors)
        return bool(has_floor or self.minimum or self.rescue or is_raised)


Restraints = Mapping[tuple[str, Resource], Restraint]
