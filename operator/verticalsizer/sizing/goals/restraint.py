"""What the guards ask of one resource of one container."""

from collections.abc import Mapping
from dataclasses import dataclass

from verticalsizer.model.quantity import Resource
from verticalsizer.model.reasons import Bound, Cap, CapReason


@dataclass(frozen=True, slots=True)
class Restraint:
    request: Bound | None = None  # stands in for the need
    request_floors: tuple[Bound, ...] = ()
    limit_floors: tuple[Bound, ...] = ()  # where there is a limit
    minimum: Bound | None = None  # a floor that beats `maxAllowed`
    ceiling: Bound | None = None
    no_shrink: Cap | None = None
    is_rescue: bool = False

    @property
    def raises(self) -> bool:
        """Whether it has a size to ask for even where there is no history."""
        is_throttled = any(floor.cap.reason is CapReason.THROTTLED for floor in self.limit_floors)
        return bool(self.request_floors or self.minimum or self.is_rescue or is_throttled)


Restraints = Mapping[tuple[str, Resource], Restraint]
