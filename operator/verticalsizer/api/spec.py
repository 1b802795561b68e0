"""The spec of a sizer. The CRDs take their fields, defaults and descriptions from these models."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from verticalsizer.api.spec_cel_rules import SPEC_RULES, UNMANAGED_HAS_NO_SETTINGS
from verticalsizer.api.spec_cpu_memory import CpuOverride, CpuPolicy, MemoryOverride, MemoryPolicy, ResourcePolicy
from verticalsizer.api.spec_enums import LimitPolicy, Mode, Strategy
from verticalsizer.api.spec_field_types import Duration, LabelSelector, SpecModel, Timestamp, cel, unset_means
from verticalsizer.kube.pod import QosClass
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.times import HOUR

Policies = Mapping[Resource, ResourcePolicy]


class FillNode(SpecModel):
    step_percent: int = Field(
        default=10, description="How much requests and limits rise in each interval.", ge=1, le=100
    )


class ContainerOverride(SpecModel):
    model_config = ConfigDict(json_schema_extra=cel(UNMANAGED_HAS_NO_SETTINGS))

    name: str = Field(description="The container's name.", max_length=63, pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")
    managed: bool = Field(default=True, description="False leaves this container's requests and limits alone.")
    cpu: CpuOverride | None = Field(default=None, description="Overrides of spec.cpu.")
    memory: MemoryOverride | None = Field(default=None, description="Overrides of spec.memory.")


class SizerSpec(SpecModel):
    """The spec of a VerticalSizer, and of the VerticalSizerReport that stands for a cluster sizer in a namespace."""

    model_config = ConfigDict(json_schema_extra=cel(*SPEC_RULES))

    selector: LabelSelector = Field(description="Selects pods of this namespace by label. {} selects every pod.")
    mode: Mode = Field(
        default=Mode.IN_PLACE,
        description="Recommend publishes targets and changes no pod. Initial sizes pods as they are created. InPlace "
        "also resizes running pods, and never evicts or restarts one. InPlaceOrRecreate also evicts or restarts a pod "
        "where that is the one way to its target.",
    )
    evict_sole_replica: bool = unset_means(
        False, "Lets InPlaceOrRecreate evict or restart a workload's only replica, which is an outage."
    )
    fill_node: FillNode | None = Field(
        default=None,
        description="Raises the pods above their target until their nodes have nothing free, or a quota or maxAllowed "
        "stops them. The room is given back when another pod needs it.",
    )
    qos_class: QosClass | None = Field(
        default=None,
        description="The QoS class that the pods should be in. Unset keeps each pod's class. Kubernetes sets the class "
        "when it creates a pod, and no resize changes it.",
    )
    strategy: Strategy = Field(
        default=Strategy.FIXED,
        description="Fixed uses the percentile, padding and window as they are given. Adaptive chooses each "
        "container's padding, and a window up to the given one, by what would have served it best lately.",
    )
    min_history: Duration = Field(
        default="24h",
        validate_default=True,
        description="How much history a container needs before it is sized, such as 90m, 36h or 8d. At most 90d.",
    )
    ignore_before: Timestamp = Field(
        default_factory=float,
        validate_default=False,
        description="Usage before this time does not count, nor do OOM kills and throttling. It drops a load test from "
        "the history. Write it as 2026-03-01T09:00:00Z.",
    )
    suspend: bool = Field(
        default=False,
        description="While true, targets are kept up to date and no pod is changed, except to give a failing container "
        "its template's limit back.",
    )
    cpu: CpuPolicy = Field(
        default={},
        validate_default=True,
        description="How CPU is sized. The request is a percentile of 5-minute rates, plus padding.",
    )
    memory: MemoryPolicy = Field(
        default={},
        validate_default=True,
        description="How memory is sized. The request is a percentile of hourly working-set peaks, plus padding.",
    )
    containers: list[ContainerOverride] = Field(
        default_factory=list,
        description="Overrides for containers and native sidecars, by name. What one leaves out is inherited.",
        max_length=32,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
    )

    @model_validator(mode="after")
    def _check_policies(self) -> Self:
        for name, policies in self._policies.items():
            path = "spec" if name is None else f"spec.containers[{name}]"
            for resource, policy in policies.items():
                policy.check(f"{path}.{resource}")
        return self

    @cached_property
    def _policies(self) -> Mapping[str | None, Policies]:
        """The policies after inheritance, by container. None is for containers that have no override."""
        policies: dict[str | None, Policies] = {None: {Resource.CPU: self.cpu, Resource.MEMORY: self.memory}}
        for each in self.containers:
            cpu, memory = self.cpu.inheriting(each.cpu), self.memory.inheriting(each.memory)
            policies[each.name] = {Resource.CPU: cpu, Resource.MEMORY: memory} if each.managed else {}
        return policies

    @cached_property
    def _managed(self) -> Mapping[str | None, Policies]:
        return {
            name: {resource: policy for resource, policy in policies.items() if policy.managed}
            for name, policies in self._policies.items()
        }

    def policies_for(self, container: str) -> Policies:
        """Return a container's policy for each resource, or none if the container as a whole is not managed."""
        return self._policies.get(container, self._policies[None])

    def managed(self, container: str) -> Policies:
        """Return the policies of those resources of a container that we may change."""
        return self._managed.get(container, self._managed[None])

    def lowers_limit(self, policy: ResourcePolicy, qos: QosClass) -> bool:
        """Whether the sizer asks for a limit that follows usage, even below the template's limit."""
        if policy.limit_policy is LimitPolicy.AUTO:
            return qos is self.qos_class is QosClass.GUARANTEED
        return policy.limit_policy in (LimitPolicy.FIT, LimitPolicy.RATIO)

    @property
    def sizes_new_pods(self) -> bool:
        return self.mode is not Mode.RECOMMEND and not self.suspend

    @property
    def resizes(self) -> bool:
        return self.mode in (Mode.IN_PLACE, Mode.IN_PLACE_OR_RECREATE) and not self.suspend

    @property
    def may_disrupt(self) -> bool:
        """Whether we may evict a pod, or restart one of its containers, to reach the target."""
        return self.mode is Mode.IN_PLACE_OR_RECREATE and not self.suspend

    @cached_property
    def lookback(self) -> int:
        """How many seconds of history a decision under this spec can use."""
        return max(self.min_history, *(policy.window for each in self._policies.values() for policy in each.values()))

    @cached_property
    def needs_every_sample(self) -> bool:
        """Whether every memory sample must be read. Otherwise each hour's peak will do, which is far cheaper."""
        windows = [each[Resource.MEMORY].window for each in self._policies.values() if each]
        return self.strategy is Strategy.ADAPTIVE or bool(self.ignore_before) or any(each % HOUR for each in windows)


class ClusterSizerSpec(SizerSpec):
    selector: LabelSelector = Field(description="Selects pods by label. {} selects every pod.")
    namespace_selector: LabelSelector = Field(
        description="Selects namespaces by label. {} is all but kube-system and the operator's own."
    )


def describe_error(error: ValidationError, written: Json) -> str:
    """Return the first mistake in a spec as one line that names the field."""
    first = error.errors()[0]
    path = "spec"
    for part in first["loc"]:
        if isinstance(part, str):
            path += f".{part}"
        else:  # A container override is easier to find by its name than by its index.
            item = written["containers"][part] if path == "spec.containers" else None
            path += f"[{item.get('name', part) if isinstance(item, dict) else part}]"
    match first["type"]:
        case "value_error":
            problem = str(first["ctx"]["error"])
        case "extra_forbidden":
            problem = "there is no such field"
        case "missing":
            problem = "it is required"
        case "string_pattern_mismatch":
            problem = f"{first['input']!r} is not a valid name or label"
        case _:
            problem = f"{first['msg'].replace('Input', 'it', 1)}, not {first['input']!r:.60}"
    # An error of the whole spec comes from `ResourcePolicy.check`, and has its path already.
    return problem if first["type"] == "value_error" and not first["loc"] else f"{path}: {problem}"
