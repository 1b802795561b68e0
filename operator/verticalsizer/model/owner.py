"""The built-in objects that create pods."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from verticalsizer.model.clock import parse_time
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
    replicas: int = 0  # the pods that it wants now
    present: int = 0  # the pods that it last counted
    surge: int = 0  # extra pods that a rollout creates
    creates_pods: bool = False  # itself, and nothing but a quota is known to stop it
    rolling_out: bool = False
    min_ready: int = 0  # seconds
    created: float = 0.0
    failure: str = ""  # why the API server refuses its pods, if it says so

    @classmethod
    def parse(cls, kind: str, body: Json) -> Self:
        metadata, spec, status = body["metadata"], body["spec"], body.get("status", {})
        replicas = _wanted_by_job(spec, status) if kind == "Job" else status.get("desiredNumberScheduled", 0)
        replicas = spec.get("replicas", replicas)
        strategy = spec.get("strategy") or spec.get("updateStrategy") or {}
        surge = strategy.get("rollingUpdate", {}).get("maxSurge", 0)
        if isinstance(surge, str):
            surge = math.ceil(int(surge.removesuffix("%")) * replicas / 100)
        creates = spec["jobTemplate"]["spec"] if kind == "CronJob" else spec
        failures = [c.get("message", "") for c in status.get("conditions", ()) if c["type"] == "ReplicaFailure"]
        stopped = "deletionTimestamp" in metadata or any("exceeded quota" not in each for each in failures)
        updated = replicas if kind == "ReplicaSet" else status.get("updatedNumberScheduled", 0)
        return cls(
            ref=Ref(kind, metadata["name"]),
            template=Pod.parse(creates["template"]),
            controller=controller_of(metadata),
            generate_name=metadata.get("generateName", ""),
            labels=metadata.get("labels", {}),
            indexed=creates.get("completionMode") == "Indexed",
            replicas=replicas,
            present=status.get("replicas", status.get("active", status.get("currentNumberScheduled", 0))),
            surge=min(surge, replicas),
            creates_pods=kind not in ("Deployment", "CronJob") and not stopped,
            rolling_out=status.get("observedGeneration") != metadata.get("generation")
            or status.get("updatedReplicas", updated) < replicas,
            min_ready=spec.get("minReadySeconds", 0),
            created=parse_time(metadata.get("creationTimestamp")),
            failure=next(iter(failures), ""),
        )


def _wanted_by_job(spec: Json, status: Json) -> int:
    if spec.get("suspend") or any(condition["status"] == "True" for condition in status.get("conditions", ())):
        return 0
    succeeded, parallelism = status.get("succeeded", 0), int(spec.get("parallelism", 1))
    if "completions" not in spec:
        return 0 if succeeded else parallelism
    return min(parallelism, int(spec["completions"] - succeeded))
