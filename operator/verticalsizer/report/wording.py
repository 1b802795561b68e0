"""Sizes and causes in words."""

from collections.abc import Iterable, Sequence

from verticalsizer.model.quantity import format_quantity
from verticalsizer.model.reasons import Cause
from verticalsizer.model.sizes import Sizes, Slot, changes

_MOST_LISTED = 3


def describe_change(before: Sizes, after: Sizes) -> str:
    """Such as `app: requests.cpu 100m -> 230m, limits.memory 1Gi -> 540Mi`."""

    def show(slot: Slot, sizes: Sizes) -> str:
        return format_quantity(slot.resource, sizes[slot]) if slot in sizes else "none"

    by_container: dict[str, list[str]] = {}
    changed = changes(before, after).keys() | (before.keys() - after.keys())
    for slot in sorted(changed, key=lambda slot: (slot.container, slot.side != "requests", slot.resource)):
        text = f"{slot.dimension} {show(slot, before)} -> {show(slot, after)}"
        by_container.setdefault(slot.container, []).append(text)
    return "; ".join(f"{name}: {', '.join(texts)}" for name, texts in by_container.items())


def summary(causes: Sequence[Cause]) -> Cause:
    """The first one's reason, and the first few messages."""
    return Cause(causes[0].reason, first_few(cause.message for cause in causes))


def first_few(sentences: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(each.rstrip(".") + "." for each in sentences))
    more = [f"And {len(distinct) - _MOST_LISTED} more."] if len(distinct) > _MOST_LISTED else []
    return " ".join([*distinct[:_MOST_LISTED], *more])


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
