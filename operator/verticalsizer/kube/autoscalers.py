"""The other autoscalers that may act on a workload: HorizontalPodAutoscalers and VerticalPodAutoscalers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.workload_kinds import Ref


@dataclass(frozen=True, slots=True)
class HorizontalScaler:
    """A HorizontalPodAutoscaler. This covers KEDA too, which scales through one."""

    name: str
    workload: Ref
    min_replicas: int
    max_replicas: int
    replicas: int  # The current number of replicas.
    # The target utilization in percent, by container and resource. The container is None for a whole-pod metric.
    utilization: Mapping[tuple[str | None, str], int]

    @classmethod
    def parse(cls, body: Json) -> Self:
        spec = body["spec"]
        metrics = [each.get("resource") or each.get("containerResource") for each in spec.get("metrics", ())]
        return cls(
            name=body["metadata"]["name"],
            workload=Ref(spec["scaleTargetRef"]["kind"], spec["scaleTargetRef"]["name"]),
            min_replicas=spec.get("minReplicas", 1),
            max_replicas=spec["maxReplicas"],
            replicas=body.get("status", {}).get("currentReplicas", 0),
            utilization={
                (each.get("container"), each["name"]): each["target"]["averageUtilization"]
                for each in metrics
                if each and "averageUtilization" in each["target"]
            },
        )

    def target_for(self, container: str, resource: Resource) -> int | None:
        """Return the lowest target utilization, in percent, that applies to this container and resource, or None."""
        found = [self.utilization.get((name, resource)) for name in (container, None)]
        return min(filter(None, found), default=None)


def active_vertical_scaler(body: Json) -> dict[Ref, str]:
    """Map a VerticalPodAutoscaler's target workload to the VPA's name. The result is empty if it changes no pods."""
    target, policy = body["spec"].get("targetRef"), body["spec"].get("updatePolicy") or {}
    if not target or policy.get("updateMode") == "Off":
        return {}
    return {Ref(target.get("kind", ""), target.get("name", "")): body["metadata"]["name"]}
