"""What the guards remember of a workload. It is kept in status, and written before it is acted on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from verticalsizer.model.clock import format_time, parse_time
from verticalsizer.model.quantity import Resource, format_quantity, parse_quantity
from verticalsizer.model.reasons import CapReason, Reason
from verticalsizer.model.sizes import Json, Sizes, format_resources, parse_resources

_AMOUNTS = ("base", "seenAt", "request", "limit")


class Raise(NamedTuple):
    """A container ran into its limit."""

    time: float
    base: int  # its size before the first time
    seen_at: int  # and the last time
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
    """A pod whose memory was raised while its container was down."""

    container: str
    restarts: int  # at the last nudge
    tries: int


class Withdrawal(NamedTuple):
    """A resize that the kubelet did not make."""

    reason: Reason
    until: float
    tries: int
    asked: Sizes


@dataclass(frozen=True, slots=True)
class Notes:
    raises: Mapping[tuple[str, CapReason], Raise] = field(default_factory=dict)  # by container and cause
    trial: Trial | None = None
    setback: Setback | None = None
    withdrawals: Mapping[str, Withdrawal] = field(default_factory=dict)  # by pod
    nudges: Mapping[str, Nudge] = field(default_factory=dict)  # by pod
    full_nodes: tuple[str, ...] = ()  # where a DaemonSet's pod is short of its size

    @classmethod
    def parse(cls, written: Json) -> Self:
        trial, undone = written.get("trial"), written.get("undone")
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
            {each["pod"]: Nudge(*(each[key] for key in Nudge._fields)) for each in written.get("nudges", ())},
            tuple(written.get("fullNodes", ())),
        )

    def written(self) -> Json:
        trial, setback = self.trial, self.setback
        parts = {
            "nudges": [{"pod": pod, **each._asdict()} for pod, each in sorted(self.nudges.items())],
            "fullNodes": list(self.full_nodes),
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


def _sizes(written: list[Json]) -> Sizes:
    return {slot: amount for each in written for slot, amount in parse_resources(each["name"], each).items()}


def _written_sizes(sizes: Sizes) -> list[Json]:
    return [{"name": name, **format_resources(name, sizes)} for name in sorted({slot.container for slot in sizes})]
