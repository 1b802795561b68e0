"""The built-in controllers that own pods, such as Deployments, ReplicaSets and Jobs."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from verticalsizer.kube.memo import Memo
from verticalsizer.kube.pod import Pod, controller_of
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.times import parse_time
from verticalsizer.kube.workload_kinds import Ref, kind_named

_DENIAL = re.compile("denied|forbidden|is invalid")


class CreateFailure(NamedTuple):
    """An error that a controller recorded when the API server did not create one of its pods."""

    message: str
    is_quota: bool  # A ResourceQuota had too little headroom.
    is_denial: bool  # Validation or an admission policy refused the pod.

    @classmethod
    def parse(cls, message: str) -> Self:
        """Classify the API server's message. A controller records no reason or status code beside it."""
        is_quota = is_quota_error(message)
        return cls(message, is_quota, is_denial=not is_quota and bool(_DENIAL.search(message)))


def is_quota_error(message: str) -> bool:
    """Whether a ResourceQuota refused a request. The API server says so only in its message."""
    return "exceeded quota" in message


@dataclass(frozen=True, slots=True)
class Owner:
    ref: Ref
    template: Pod
    controller: Ref | None = None
    generate_name: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    indexed: bool = False  # It is an indexed Job, whose pods have their index in their name.
    replicas: int = 0  # How many pods it wants now.
    present: int = 0  # How many pods its status last counted.
    surge: int = 0  # How many extra pods a rollout creates.
    creates_pods: bool = False  # It creates pods itself, and nothing but a quota is known to stop it.
    rolling_out: bool = False
    min_ready: int = 0  # minReadySeconds
    created: float = 0.0
    failure: str = ""  # The message of its ReplicaFailure condition, if it has one.
    # What its next pod would cost. It is not part of the owner's value, and a copy starts without it.
    memo: Memo = field(default_factory=Memo, init=False, repr=False, compare=False)

    @property
    def workload(self) -> Ref:
        """The Deployment of a ReplicaSet or the CronJob of a Job, and any other owner itself.

        We do not follow other owner references, because two Deployments of one custom resource do different work.
        """
        return self.controller if self.controller and self.ref.traits.is_intermediate else self.ref

    @classmethod
    def parse(cls, kind_name: str, body: Json) -> Self:
        kind = kind_named(kind_name)
        metadata, spec, status = body["metadata"], body["spec"], body.get("status", {})
        is_job = kind.is_batch and kind.creates_pods
        replicas = _pods_wanted_by_job(spec, status) if is_job else status.get("desiredNumberScheduled", 0)
        replicas = spec.get("replicas", replicas)

        strategy = spec.get("strategy") or spec.get("updateStrategy") or {}
        surge = strategy.get("rollingUpdate", {}).get("maxSurge", 0)
        if isinstance(surge, str):
            surge = math.ceil(int(surge.removesuffix("%")) * replicas / 100)

        template_holder = body
        for key in kind.template_path[:-1]:
            template_holder = template_holder[key]
        failures = [c.get("message", "") for c in status.get("conditions", ()) if c["type"] == "ReplicaFailure"]
        is_stopped = "deletionTimestamp" in metadata or not all(map(is_quota_error, failures))
        updated = replicas if kind.is_revision else status.get("updatedNumberScheduled", 0)
        return cls(
            ref=Ref(kind_name, metadata["name"]),
            template=Pod.parse(template_holder[kind.template_path[-1]]),
            controller=controller_of(metadata),
            generate_name=metadata.get("generateName", ""),
            labels=metadata.get("labels", {}),
            indexed=template_holder.get("completionMode") == "Indexed",
            replicas=replicas,
            present=status.get("replicas", status.get("active", status.get("currentNumberScheduled", 0))),
            surge=min(surge, replicas),
            creates_pods=kind.creates_pods and not is_stopped,
            rolling_out=status.get("observedGeneration") != metadata.get("generation")
            or status.get("updatedReplicas", updated) < replicas,
            min_ready=spec.get("minReadySeconds", 0),
            created=parse_time(metadata.get("creationTimestamp")),
            failure=next(iter(failures), ""),
        )


def _pods_wanted_by_job(spec: Json, status: Json) -> int:
    if spec.get("suspend") or any(condition["status"] == "True" for condition in status.get("conditions", ())):
        return 0
    succeeded, parallelism = status.get("succeeded", 0), int(spec.get("parallelism", 1))
    if "completions" not in spec:
        return 0 if succeeded else parallelism
    return min(parallelism, int(spec["completions"] - succeeded))
