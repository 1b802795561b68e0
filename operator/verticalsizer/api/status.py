"""The status of a sizer. These models add the fields that are only displayed to those in `status_stored.py`."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator
from pydantic.dataclasses import dataclass as record

from verticalsizer.api.status_field_types import STATUS_CONFIG, PodSizes, Quantity, Resources, StatusModel, Time
from verticalsizer.api.status_stored import CONTAINERS, FormerWorkload, StoredContainer, StoredWorkload
from verticalsizer.kube.quantity import Resource
from verticalsizer.reasons import CapReason

_Generation = Annotated[
    int | None,
    Field(description="The generation of the spec that this was made for.", json_schema_extra={"format": "int64"}),
]


class Condition(StatusModel):
    type: str = Field(description="The condition's name.")
    status: Literal["True", "False", "Unknown"] = Field(description="Whether it holds.")
    reason: str = Field(description="The cause as one word.")
    message: str = Field(description="The objects, the numbers and the way out.")
    observed_generation: _Generation = None
    last_transition_time: Time = Field(description="When the status last flipped.")


@record(frozen=True, slots=True, config=STATUS_CONFIG)
class ResourceUsage:
    percentile: str | None = Field(default=None, description="The percentile that the spec names.")
    peak: str | None = Field(default=None, description="The highest value.")
    window: str | None = Field(default=None, description="The one that Adaptive chose.")
    padding_percent: int | None = Field(default=None, description="The one that Adaptive chose.")


@record(frozen=True, slots=True, config=STATUS_CONFIG)
class UsageStatus:
    cpu: ResourceUsage | None = Field(default=None, description="From 5-minute rates.")
    memory: ResourceUsage | None = Field(default=None, description="From hourly working-set peaks.")


@record(frozen=True, slots=True, config=STATUS_CONFIG)
class CappedBy:
    resource: str = Field(description="cpu or memory.")
    reason: str = Field(description="The kind of cap.")
    name: str | None = Field(default=None, description="The object behind it.")


class ContainerStatus(StoredContainer):
    current: Resources | None = Field(default=None, description="The size that the newest pod runs at.")
    usage: UsageStatus | None = Field(
        default=None, description="What the busiest replica used over the window, before padding."
    )
    capped_by: list[CappedBy] | None = Field(
        default=None, description="What moved the target away from the need, in the order applied."
    )

    @model_validator(mode="before")
    @classmethod
    def _migrate_held_by_quota(cls, stored: Any) -> Any:
        """A status of release 0.1.0 has no `heldByQuota`, and says the same in `cappedBy`."""
        if isinstance(stored, dict) and "cappedBy" in stored and "heldByQuota" not in stored:
            held = {cap.get("resource") for cap in stored["cappedBy"] if cap.get("reason") == CapReason.RESOURCE_QUOTA}
            return stored | {"heldByQuota": [each.value for each in Resource if each in held] or None}
        return stored


DISPLAYED_ONLY = ContainerStatus.model_fields.keys() - StoredContainer.model_fields.keys()


class NodeGroupStatus(StatusModel):
    count: int | None = Field(default=None, description="How many nodes have it.")
    nodes: list[str] | None = Field(default=None, description="Up to five of them.")
    targets: PodSizes | None = Field(default=None, description="The target of each container.")


class WorkloadStatus(StoredWorkload):
    # Its sizes are worked out once. Pydantic neither compares nor copies a slot, as it would a cached property.
    __slots__ = ("_json_size", "_slim_json_size")

    pods: int | None = Field(default=None, description="How many of its pods this sizer owns.")
    qos_class: str | None = Field(default=None, description="The class of its newest pod.")
    raised_until: Time | None = Field(
        default=None, description="Until when the values that someone raised, in its template or on a pod, are a floor."
    )
    containers: tuple[ContainerStatus, ...] = Field(default_factory=tuple, description=CONTAINERS)
    per_node: list[NodeGroupStatus] | None = Field(
        default=None, description="For a DaemonSet, the ten most common targets of its nodes."
    )

    @property
    def json_size(self) -> int:
        return self._size("_json_size", None)

    @property
    def slim_json_size(self) -> int:
        """Its size without the fields of its containers that are only displayed."""
        return self._size("_slim_json_size", {"containers": {"__all__": DISPLAYED_ONLY}})

    def _size(self, slot: str, exclude: dict[str, Any] | None) -> int:
        size: int | None = getattr(self, slot, None)
        if size is None:
            size = len(self.model_dump_json(by_alias=True, exclude_none=True, exclude=exclude))
            object.__setattr__(self, slot, size)
        return size


class QuotaStatus(StatusModel):
    name: str = Field(description="The ResourceQuota's name.")
    resource: str = Field(description="The line, such as requests.cpu.")
    priority_classes: list[str] | None = Field(
        default=None, description="The classes that it names or counts. (none) stands for pods with no class."
    )
    hard: str | None = Field(default=None, description="What it allows.")
    used: str | None = Field(default=None, description="What all pods that it counts are charged.")
    wanted: Quantity = Field(description="What they would be charged with every need met, plus room for pods to come.")
    missing: str = Field(description="How much to raise it by to cover that.")


class StatusWithConditions(StatusModel):
    observed_generation: _Generation = None
    conditions: list[Condition] = Field(
        default_factory=list,
        description="Ready, RecommendationAvailable, Sized, QoSSatisfied and QuotaLimited.",
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )

    def condition(self, type_: str) -> Condition | None:
        return next((each for each in self.conditions if each.type == type_), None)


class SizerStatus(StatusWithConditions):
    """The status of a VerticalSizer or a VerticalSizerReport."""

    last_update_time: Time | None = Field(
        default=None,
        description="When this was written. Usage and need are refreshed hourly while nothing else changes.",
    )
    workloads: list[WorkloadStatus] = Field(
        default_factory=list, description="The selected pods, grouped by their owner."
    )
    slices: int | None = Field(
        default=None, description="How many VerticalSizerSlices hold the workloads that do not fit here, if any."
    )
    former_workloads: list[FormerWorkload] | None = Field(
        default=None, description="What is remembered of workloads that are gone, in case they come back."
    )
    quotas: list[QuotaStatus] = Field(
        default_factory=list, description="Each line of a ResourceQuota that counts these pods."
    )


class SliceContent(StatusModel):
    """The fields of a VerticalSizerSlice."""

    index: int | None = Field(default=None, description="Its number among the slices of its sizer, from 1.")
    observed_generation: _Generation = None
    workloads: list[WorkloadStatus] = Field(
        default_factory=list, description="More entries of its sizer's status.workloads."
    )


class ClusterSizerStatus(StatusWithConditions):
    namespaces: int | None = Field(default=None, description="The number of namespaces that it selects.")
    workloads: int | None = Field(default=None, description="The number of workloads that it sizes.")
    pods: int | None = Field(default=None, description="The number of pods that it owns.")
