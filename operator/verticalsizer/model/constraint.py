"""How a guard tells the recommender what a size must respect."""

from enum import IntEnum, auto
from typing import NamedTuple

from verticalsizer.kube.sizes import Slot
from verticalsizer.reasons import CapReason


class Effect(IntEnum):
    """What a constraint does to the request or limit that it names.

    A new pod starts from a target that meets the guards' constraints already. So for `new_pod_constraints` the effects
    FIXED_REQUEST, NO_SHRINK, ADDED_LIMIT_FLOOR, LIMIT_COVERS and LIMIT_RESERVES do nothing, the three kinds of floor
    are equal, and CEILING does not lower a target that was made for the pod's own template.
    """

    # The value is at least this amount. `maxAllowed` and a ceiling win over it.
    FLOOR = auto()
    # The request is at least this amount, even above `maxAllowed`. Only a LimitRange wins over it.
    MINIMUM = auto()
    # The value is at least this amount, whatever any other bound says.
    ABSOLUTE_FLOOR = auto()
    # The request and the limit do not grow past this amount.
    CEILING = auto()
    # This amount replaces the request that usage would give.
    FIXED_REQUEST = auto()
    # Neither the request nor the limit is lowered.
    NO_SHRINK = auto()
    # Growth up to this amount ends an outage, so it goes first for quota, and does not wait for the rate limit.
    RESCUE = auto()
    # The pod gets this CPU request until it is ready, if there is spare capacity.
    STARTUP_BOOST = auto()

    # The limit is not lowered below the template's, even if the sizer asks for that.
    KEEP_TEMPLATE_LIMIT = auto()
    # The template has no limit, and we must not add one. So the pod cannot become Guaranteed.
    NO_ADDED_LIMIT = auto()
    # A limit that we add where the template has none is at least this amount.
    ADDED_LIMIT_FLOOR = auto()
    # A lowered limit still covers this amount of usage, which the history may not show.
    LIMIT_COVERS = auto()
    # A lowered limit leaves this much room on top of the usage that it covers.
    LIMIT_RESERVES = auto()

    # Only for a new pod: it gets at least this amount, unless it would then be refused.
    PREFERRED_FLOOR = auto()
    # Only for a new pod: the whole pod is created as its template says.
    USE_TEMPLATE = auto()


class Bound(NamedTuple):
    """An amount and where it comes from. Bounds are ordered by their amount."""

    amount: int
    reason: CapReason
    name: str = ""  # The object behind it, such as a LimitRange.

    def at(self, amount: int) -> "Bound":
        """Return a bound for the same reason at another amount."""
        return Bound(amount, self.reason, self.name)


class Constraint(NamedTuple):
    effect: Effect
    slot: Slot
    amount: int  # Effects that need no amount have 0.
    reason: CapReason  # What `cappedBy` shows if the constraint moves the target.
    name: str = ""  # The object behind it.
    message: str = ""  # For NO_ADDED_LIMIT: why the pod cannot become Guaranteed.
    applies_when_paused: bool = False  # It is carried out even under `suspend`, and in mode Initial.
    needs_usage: bool = False  # A floor like this is no reason to publish a target for a container with no usage.

    @property
    def bound(self) -> Bound:
        return Bound(self.amount, self.reason, self.name)
