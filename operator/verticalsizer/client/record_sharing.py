"""Saves memory in the watch cache. Replicas, their ReplicaSets and their Deployment hold much the same values."""

from dataclasses import fields, replace
from typing import Any

from verticalsizer.api.shared_values import with_shared_strings
from verticalsizer.kube.owner import Owner
from verticalsizer.kube.pod import Pod
from verticalsizer.kube.workload_kinds import Ref

_POD_FIELDS = tuple(field.name for field in fields(Pod) if field.init)
_CONTROLLERS_REMEMBERED = 10_000


class RecordSharing:
    def __init__(self) -> None:
        self._last_of: dict[tuple[str, Ref], Pod] = {}  # The last pod or template that was seen of each controller.
        self._last = Pod("", (), {})  # Even unrelated pods agree in many values, such as the empty ones.

    def deduplicated(self, namespace: str, record: Any) -> Any:
        """Return an equal record that points to the values of earlier records wherever it can."""
        if isinstance(record, Owner):
            template = self._like_relatives(record.template, namespace, record.ref, record.workload)
            labels = template.labels if record.labels == template.labels else record.labels
            return replace(record, template=template, labels=labels)
        if isinstance(record, Pod):
            return self._like_relatives(record, namespace, *filter(None, [record.controller]))
        return record

    def _like_relatives(self, pod: Pod, namespace: str, *controllers: Ref) -> Pod:
        keys = [(namespace, controller) for controller in controllers]
        relatives = [*filter(None, (self._last_of.pop(key, None) for key in keys)), self._last]
        values = {name: _first_equal(pod, name, relatives) for name in _POD_FIELDS}
        if values["labels"] is pod.labels:
            values["labels"] = with_shared_strings(pod.labels)

        self._last = pod = Pod(**values)
        self._last_of |= dict.fromkeys(keys, pod)
        while len(self._last_of) > _CONTROLLERS_REMEMBERED:
            del self._last_of[next(iter(self._last_of))]
        return pod


def _first_equal(pod: Pod, field: str, relatives: list[Pod]) -> Any:
    own = getattr(pod, field)
    for relative in relatives:
        if (other := getattr(relative, field)) == own:
            return other
    return own
