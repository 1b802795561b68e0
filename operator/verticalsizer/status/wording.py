"""Puts sizes and causes into words."""

from collections.abc import Iterable, Sequence

from verticalsizer.kube.quantity import format_quantity
from verticalsizer.kube.sizes import Side, Sizes, Slot, changed_values
from verticalsizer.reasons import Cause

_MAX_SENTENCES = 3


def describe_change(before: Sizes, after: Sizes) -> str:
    """Return text such as `app: requests.cpu 100m -> 230m, limits.memory 1Gi -> 540Mi`."""

    def show(slot: Slot, sizes: Sizes) -> str:
        return format_quantity(slot.resource, sizes[slot]) if slot in sizes else "none"

    by_container: dict[str, list[str]] = {}
    changed = changed_values(before, after).keys() | (before.keys() - after.keys())
    for slot in sorted(changed, key=lambda slot: (slot.container, slot.side is Side.LIMIT, slot.resource)):
        text = f"{slot.dimension} {show(slot, before)} -> {show(slot, after)}"
        by_container.setdefault(slot.container, []).append(text)
    return "; ".join(f"{name}: {', '.join(texts)}" for name, texts in by_container.items())


def summarize(causes: Sequence[Cause]) -> Cause:
    """Combine causes into one, with the reason of the first and the messages of the first few."""
    return Cause(causes[0].reason, first_few(cause.message for cause in causes))


def first_few(sentences: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(each.rstrip(".") + "." for each in sentences))
    more = [f"And {len(distinct) - _MAX_SENTENCES} more."] if len(distinct) > _MAX_SENTENCES else []
    return " ".join([*distinct[:_MAX_SENTENCES], *more])


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
