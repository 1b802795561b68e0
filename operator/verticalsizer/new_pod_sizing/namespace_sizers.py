"""Answers what sizing one pod asks about all the sizers of its namespace, without reading through them each time."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from operator import is_

from verticalsizer.api.sizer import Sizer, sizers_selecting
from verticalsizer.api.spec import Policies
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.selector import SelectorIndex
from verticalsizer.kube.sizes import DIMENSIONS, Dimension

_MAX_NAMESPACES = 256
_Targets = dict[Dimension, int]


class NamespaceSizers:
    """Each of its tables is made when it is first needed."""

    def __init__(self, sizers: Iterable[Sizer]) -> None:
        self.sizers = tuple(sizers)
        self._selectors = SelectorIndex((sizer.selector, sizer) for sizer in self.sizers)
        self._images: dict[str, Mapping[str, Sequence[tuple[Policies, _Targets]]]] = {}  # By sizer.

    def owner_of(self, pod: Pod) -> Sizer | None:
        return next(iter(sizers_selecting(pod, self._selectors.candidates(pod.labels))), None)

    def largest_shrink(self, dimension: Dimension, at_most: int) -> int:
        """Return the most that a workload's target is below its template, of the amounts up to `at_most`."""
        if at_most <= 0:
            return 0
        shrinks = self._shrinks[dimension]
        return shrinks[bisect_right(shrinks, at_most) - 1]

    def targets_of_image(self, sizer: Sizer, image: str, policies: Policies) -> Mapping[Dimension, int]:
        """Return the highest targets that this sizer has measured for containers with this image and these policies."""
        if sizer.name not in self._images:
            self._images[sizer.name] = _targets_by_image(sizer)
        return next((targets for own, targets in self._images[sizer.name].get(image, ()) if own == policies), {})

    @cached_property
    def _shrinks(self) -> Mapping[Dimension, Sequence[int]]:
        """In ascending order, from 0. They come from status, because the webhook reads no pods."""
        found = {dimension: {0} for dimension in DIMENSIONS}
        for sizer in self.sizers:
            for ref, stored in sizer.stored.items() if sizer.spec and sizer.spec.sizes_new_pods else ():
                if ref.traits.replaces_pods and not stored.advice_only:
                    shrinks = dict.fromkeys(DIMENSIONS, 0)
                    for slot, target in stored.target.items():
                        shrinks[slot.dimension] += stored.template.get(slot.container, {}).get(slot, 0) - target
                    for dimension, shrink in shrinks.items():
                        if shrink > 0:
                            found[dimension].add(shrink)
        return {dimension: sorted(shrinks) for dimension, shrinks in found.items()}


def _targets_by_image(sizer: Sizer) -> dict[str, list[tuple[Policies, _Targets]]]:
    found: dict[str, list[tuple[Policies, _Targets]]] = defaultdict(list)
    assert sizer.spec
    for stored in sizer.stored.values():
        for container, image in stored.measured_images.items():
            policies = sizer.spec.policies_for(container)
            highest = next((targets for own, targets in found[image] if own is policies or own == policies), None)
            if highest is None:
                found[image].append((policies, highest := {}))
            for slot, amount in stored.target.items():
                if slot.container == container:
                    highest[slot.dimension] = max(amount, highest.get(slot.dimension, 0))
    return found


def indexed(namespace: str, sizers: Sequence[Sizer]) -> NamespaceSizers:
    """Return the index of the last call for this namespace if it is of the very same sizers, or else a new one."""
    holder = _holder(namespace)
    index = holder[0]
    if len(index.sizers) != len(sizers) or not all(map(is_, index.sizers, sizers)):
        index = holder[0] = NamespaceSizers(sizers)
    return index


@lru_cache(maxsize=_MAX_NAMESPACES)
def _holder(namespace: str) -> list[NamespaceSizers]:
    return [NamespaceSizers(())]
