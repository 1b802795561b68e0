"""Finds the sizers that select a pod, without trying the selector of every sizer in the namespace."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from verticalsizer.api.sizer import Sizer, sizers_selecting
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.selector import Requirement


class SizerIndex:
    """Files each sizer under the rarest label that it requires. Only a pod with that label can match it."""

    def __init__(self, sizers: Sequence[Sizer]) -> None:
        self._by_label: dict[tuple[str, str], list[Sizer]] = defaultdict(list)
        self._for_any_pod: list[Sizer] = []
        uses = Counter(requirement for sizer in sizers for requirement in _required_labels(sizer))
        for sizer in sizers:
            if rarest := min(_required_labels(sizer), key=uses.__getitem__, default=None):
                for value in set(rarest.values):
                    self._by_label[rarest.key, value].append(sizer)
            else:
                self._for_any_pod.append(sizer)

    def selecting(self, pod: Pod) -> list[Sizer]:
        """The first of them owns the pod."""
        labelled = [sizer for label in pod.labels.items() for sizer in self._by_label.get(label, ())]
        return sizers_selecting(pod, self._for_any_pod + labelled)


def _required_labels(sizer: Sizer) -> list[Requirement]:
    return [requirement for requirement in sizer.selector.requirements if requirement.operator == "In"]
