"""The built-in objects that create pods."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from verticalsizer.model.pod import Pod, Ref, controller_of
from verticalsizer.model.sizes import Json


@dataclass(frozen=True, slots=True)
class Owner:
    ref: Ref
    template: Pod
    controller: Ref | None = None
    generate_name: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    indexed: bool = False  # a Job whose pods carry their index in their name
    replicas: int = 0  # 0 for kinds that state no count
    surge: int = 0  # extra pods that a rollout creates

    @classmethod
    def parse(cls, kind: str, body: Json) -> Self:
        metadata, spec = body["metadata"], body["spec"]
        replicas = spec.get("replicas", body.get("status", {}).get("desiredNumberScheduled", 0))
        strategy = spec.get("strategy") or spec.get("updateStrategy") or {}
        surge = strategy.get("rollingUpdate", {}).get("maxSurge", 0)
        if isinstance(surge, str):
            surge = math.ceil(int(surge.removesuffix("%")) * replicas / 100)
        creates = spec["jobTemplate"]["spec"] if kind == "CronJob" else spec
        return cls(
            ref=Ref(kind, metadata["name"]),
            template=Pod.parse(creates["template"]),
            controller=controller_of(metadata),
            generate_name=metadata.get("generateName", ""),
            labels=metadata.get("labels", {}),
            indexed=creates.get("completionMode") == "Indexed",
            replicas=replicas,
            surge=min(surge, replicas),
        )
