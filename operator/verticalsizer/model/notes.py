"""What the guards remember of a workload. It is kept in status, and written before it is acted on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from verticalsizer.model.clock import format_time, parse_time
from verticalsizer.model.quantity import Resource, format_quantity, parse_quantity
from verticalsizer.model.reasons import CapReason, Reason
from verticalsizer.model.sizes import DIMENSIONS, Json, Sizes, Slot, format_resources, parse_resources

_AMOUNTS = ("base", "seenAt", "request", "limit")
_DIMENSIONS = {str(dimension): dimension for dimension in DIMENSIONS}


class Raise(NamedTuple):
    """A container ran into its limit."""

    time: float
    base: int  # its template's limit or, where that has none, its size before the first time
    seen_at: int  # its size the last time; 0 where that is unknown, or no longer matters
    request: int = 0  # the floors that follow from it
    limit: int = 0
    nodes: tuple[str, ...] = ()  # where, in a DaemonSet

    def holds_on(self, node: str | None) -> bool:
        return node is None or not self.nodes or node in self.nodes


class Trial(NamedTuple):
    """The last shrink, which one pod tries first."""

    start: float
    end: float | None  # set once the pod runs at the new size
    pod: str
    restarts: int
    before: Sizes
    after: Sizes
    ready_since: float = 0.0  # as the pod was when it got the size, like its restarts


class Setback(NamedTuple):
    """A shrink that was undone."""

    time: float
    pod: str
    cause: str
    sizes: Sizes  # from before it


class Nudge(NamedTuple):
    """A pod whose limit was raised while its container was down."""

    container: str
    restarts: int  # at the last nudge
    tries: int
    cpu: bool = False  # whether its CPU limit was raised too


class Withdrawal(NamedTuple):
    """A resize that the kubelet did not make."""

    reason: Reason
    until: float
    tries: int
    asked: Sizes


class Restored(NamedTuple):
    """A container had trouble under a limit that we lowered, so its template's is back."""

    time: float
    pod: str
    cause: str
    template: Sizes  # of that container; an edit of it ends this


class Floor(NamedTuple):
    """A value that was raised in the template."""

    before: int
    amount: int
    since: float | None = None  # when a pod first ran with it


class Refusal(NamedTuple):
    """The API server refused a pod at our size, and admitted it at its template's."""

    time: float
    message: str  # empty where the owner recorded none
    template: Sizes  # an edit of it ends this


@dataclass(frozen=True, slots=True)
class Notes:
    raises: Mapping[tuple[str, CapReason], Raise] = field(default_factory=dict)  # by container and cause
    trial: Trial | None = None
    setback: Setback | None = None
    withdrawals: Mapping[str, Withdrawal] = field(default_factory=dict)  # by pod
    nudges: Mapping[str, Nudge] = field(default_factory=dict)  # by pod
    full_nodes: tuple[str, ...] = ()  # where a DaemonSet's pod is short of its size
    restored: Mapping[tuple[str, Resource], Restored] = field(default_factory=dict)  # by container and resource
    floors: Mapping[Slot, Floor] = field(default_factory=dict)
    refusal: Refusal | None = None

    @classmethod
    def parse(cls, written: Json) -> Self:
        trial, undone, refused = written.get("trial"), written.get("undone"), written.get("refused")
        return cls(
            {(each["container"], CapReason(each["cause"])): _raise(each) for each in written.get("raises", ())},
            trial
            and Trial(
                parse_time(trial["startTime"]),
                parse_time(trial.get("endTime")) or None,
                trial["pod"],
                trial["restarts"],
                _sizes(trial["before"]),
                _sizes(trial["after"]),
                parse_time(trial.get("readyTime")),
            ),
            undone and Setback(parse_time(undone["time"]), undone["pod"], undone["cause"], _sizes(undone["before"])),
            {
                each["pod"]: Withdrawal(
                    Reason(each["reason"]), parse_time(each["retryTime"]), each["tries"], _sizes(each["asked"])
                )
                for each in written.get("withdrawn", ())
            },
            {
                each["pod"]: Nudge(each["container"], each["restarts"], each["tries"], each.get("cpu", False))
                for each in written.get("nudges", ())
            },
            tuple(written.get("fullNodes", ())),
            dict(map(_restored, written.get("restored", ()))),
            dict(map(_floor, written.get("floors", ()))),
            refused and Refusal(parse_time(refused["time"]), refused.get("message", ""), _sizes(refused["template"])),
        )

    def written(self) -> Json:
        trial, setback, refusal = self.trial, self.setback, self.refusal
        parts = {
            "nudges": [
                {"pod": pod, "container": each.container, "restarts": each.restarts, "tries": each.tries}
                | ({"cpu": True} if each.cpu else {})
                for pod, each in sorted(self.nudges.items())
            ],
            "fullNodes": list(self.full_nodes),
            "restored": [_written_restored(*key, each) for key, each in sorted(self.restored.items())],
            "floors": [_written_floor(slot, each) for slot, each in sorted(self.floors.items())],
            "refused": refusal
            and {"time": format_time(refusal.time), "message": refusal.message}
            | {"template": _written_sizes(refusal.template)},
            "raises": [_written_raise(*key, each) for key, each in sorted(self.raises.items())],
            "trial": trial
            and {"pod": trial.pod, "restarts": trial.restarts, "startTime": format_time(trial.start)}
            | {
                key: format_time(time)
                for key, time in (("endTime", trial.end), ("readyTime", trial.ready_since))
                if time
            }
            | {"before": _written_sizes(trial.before), "after": _written_sizes(trial.after)},
            "undone": setback
            and {"pod": setback.pod, "cause": setback.cause, "time": format_time(setback.time)}
            | {"before": _written_sizes(setback.sizes)},
            "withdrawn": [
                {"pod": pod, "reason": each.reason.value, "retryTime": format_time(each.until), "tries": each.tries}
                | {"asked": _written_sizes(each.asked)}
                for pod, each in sorted(self.withdrawals.items())
            ],
        }
        return {key: value for key, value in parts.items() if value}


def _raise(written: Json) -> Raise:
    base, seen_at, request, limit = (parse_quantity(written.get(key, 0)) for key in _AMOUNTS)
    return Raise(parse_time(written["time"]), base, seen_at, request, limit, tuple(written.get("nodes", ())))


def _written_raise(container: str, cause: CapReason, each: Raise) -> Json:
    resource = Resource.CPU if cause is CapReason.THROTTLED else Resource.MEMORY
    amounts = zip(_AMOUNTS, (each.base, each.seen_at, each.request, each.limit), strict=True)
    return (
        {"container": container, "cause": cause.value, "time": format_time(each.time)}
        | {key: format_quantity(resource, amount) for key, amount in amounts if amount}
        | ({"nodes": list(each.nodes)} if each.nodes else {})
    )


def _restored(written: Json) -> tuple[tuple[str, Resource], Restored]:
    container = written["container"]
    template = parse_resources(container, written["template"])
    restored = Restored(parse_time(written["time"]), written["pod"], written["cause"], template)
    return (container, Resource(written["resource"])), restored


def _written_restored(container: str, resource: Resource, each: Restored) -> Json:
    head = {"container": container, "resource": resource.value, "cause": each.cause, "pod": each.pod}
    return head | {"time": format_time(each.time), "template": format_resources(container, each.template)}


def _floor(written: Json) -> tuple[Slot, Floor]:
    before, amount = parse_quantity(written["before"]), parse_quantity(written["value"])
    slot = Slot(written["container"], *_DIMENSIONS[written["resource"]])
    return slot, Floor(before, amount, parse_time(written.get("since")) or None)


def _written_floor(slot: Slot, each: Floor) -> Json:
    before, value = (format_quantity(slot.resource, amount) for amount in (each.before, each.amount))
    written = {"container": slot.container, "resource": str(slot.dimension), "before": before, "value": value}
    return written | ({"since": format_time(each.since)} if each.since else {})


def _sizes(written: list[Json]) -> Sizes:
    return {slot: amount for each in written for slot, amount in parse_resources(each["name"], each).items()}


def _written_sizes(sizes: Sizes) -> list[Json]:
    return [{"name": name, **format_resources(name, sizes)} for name in sorted({slot.container for slot in sizes})]
