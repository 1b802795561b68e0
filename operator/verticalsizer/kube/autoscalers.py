"""Other autoscalers that act on a workload."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.workload_kinds import Ref


@dataclass(frozen=True, slots=True)
class HorizontalScaler:
    """A HorizontalPodAutoscaler. KEDA works through one."""

    name: str
    workload: Ref
    least: int
    most: int
    replicas: int
    utilization: Mapping[tuple[str | None, str], int]  # percent, by container (None for all) and resource

    @classmethod
    def parse(cls, body: Json) -> Self:
        spec = body["spec"]
        metrics = [each.get("resource") or each.get("containerResource") for each in spec.get("metrics", ())]
        return cls(
            name=body["metadata"]["name"],
            workload=Ref(spec["scaleTargetRef"]["kind"], spec["scaleTargetRef"]["name"]),
            least=spec.get("minReplicas", 1),
            most=spec["maxReplicas"],
            replicas=body.get("status", {}).get("currentReplicas", 0),
            utilization={
                (each.get("container"), each["name"]): each["target"]["averageUtilization"]
                for each in metrics
                if each and "averageUtilization" in each["target"]
            },
        )

    def target_for(self, container: str, resource: Resource) -> int | None:
        found = [self.utilization.get((name, resource)) for name in (container, None)]
        return min(filter(None, found), default=None)


def active_vertical_scaler(body: Json) -> dict[Ref, str]:
    """A VerticalPodAutoscaler's name by its workload, if it changes pods."""
    target, policy = body["spec"].get("targetRef"), body["spec"].get("updatePolicy") or {}
    if not target or policy.get("updateMode") == "Off":
        return {}
    return {Ref(target.get("kind", ""), target.get("name", "")): body["metadata"]["name"]}
