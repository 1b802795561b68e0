"""The part of a sizer's status that decisions read back. It is all that the webhook or a restarted operator knows.

The fields that are only displayed are in `status.py`. Decisions cannot reach those: they get a `StoredState`, which is
made from the models here alone.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from pydantic import Field
from pydantic.dataclasses import dataclass as record

from verticalsizer.api.shared_values import shared, shared_dict, shared_nested_dict
from verticalsizer.api.status_field_types import (
    STATUS_CONFIG,
    ContainerName,
    MemoryAmount,
    Quantity,
    ResourceList,
    Resources,
    StatusModel,
    Time,
)
from verticalsizer.kube.quantity import parse_quantity
from verticalsizer.kube.sizes import Json, Sizes, parse_resources
from verticalsizer.kube.workload_kinds import Ref


@record(frozen=True, slots=True, config=STATUS_CONFIG)
class Peak:
    time: Time = Field(description="When.")
    memory: MemoryAmount = Field(description="How much.")


@record(frozen=True, slots=True, config=STATUS_CONFIG)
class Peaks:
    """One container's memory peaks, oldest first. Each is higher than all the later ones."""

    working_set: list[Peak] | None = Field(default=None, description="Without the page cache that the kernel can drop.")
    with_cache: list[Peak] | None = Field(default=None, description="With all page cache.")


class DisruptionRecord(StatusModel):
    """The last eviction or restart. It is stored before it is made, so that a crash of ours cannot lose the count."""

    last_eviction_time: Time = Field(description="When it was made.")
    pods_left: int = Field(description="How many pods were not at their target then.")
    fruitless_evictions: int = Field(description="How many before it changed nothing.")


class GuardState(StatusModel):
    """The base class of what a guard stores. Its fields become fields of `status.workloads[].guards`."""

    outlives_workload: ClassVar[bool] = False  # It is kept in `formerWorkloads`, in case the workload comes back.
    needs_rescue: ClassVar[bool] = False  # Even a sizer that selects too many workloads keeps acting on it.

    def after_workload_is_gone(self) -> "GuardState":
        """Return the part of it that `formerWorkloads` keeps."""
        return self if self.outlives_workload else type(self)()

    def is_waiting(self, now: float) -> bool:
        """Whether the guard will act later even if nothing changes in the cluster."""
        return False

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)


class ContainerBaseline(StatusModel):
    """What is known about a container whatever the spec says. It is kept after its workload is gone."""

    name: ContainerName
    template: Resources | None = Field(default=None, description="The size that it would have without us.")
    first_limits: ResourceList | None = Field(
        default=None,
        description="The limits that we first gave it where its template has none. Growth counts from them.",
    )
    peaks: Peaks | None = Field(
        default=None, description="Its highest memory use in each recent week, which a lowered limit covers."
    )


class StoredContainer(ContainerBaseline):
    image: str | None = Field(default=None, description="Its image.")
    need: Resources | None = Field(default=None, description="The size with padding, before any cap.")
    target: Resources | None = Field(default=None, description="The size that the pods should have.")
    held_by_quota: list[str] | None = Field(
        default=None, description="The resources whose target a ResourceQuota holds below the need."
    )
    startup_cpu: Quantity | None = Field(default=None, description="The CPU that it gets until it is ready.")
    estimated_from: str | None = Field(
        default=None, description="The workload of the same image whose usage stands in until it has its own."
    )
    stale: bool | None = Field(
        default=None, description="True where there is no usable history. The target then only raises a new pod."
    )


class WorkloadEntry(StatusModel):
    kind: str = Field(description="The owner's kind, or Pod for a pod with no controller.")
    name: str = Field(description="The owner's name.")
    # Each guard parses its own fields, and `crd_generator.py` puts their schema here.
    guards: dict[str, Any] | None = Field(default=None, description="What the guards remember.")

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.name)


CONTAINERS = "Its managed containers and native sidecars."


class FormerWorkload(WorkloadEntry):
    gone_since: Time = Field(description="When it left the list of workloads.")
    containers: tuple[ContainerBaseline, ...] = Field(default_factory=tuple, description=CONTAINERS)


class StoredWorkload(WorkloadEntry):
    advice_only: str | None = Field(default=None, description="Why its pods are left alone, if they are.")
    recreation: DisruptionRecord | None = Field(
        default=None, description="Its last eviction or restart, while some pod is not at its target."
    )
    containers: tuple[StoredContainer, ...] = Field(default_factory=tuple, description=CONTAINERS)


@dataclass(frozen=True, slots=True)
class StoredState:
    """What status stores about one workload, with its quantities parsed."""

    template: Mapping[str, Sizes] = field(default_factory=dict)  # By container.
    first_limits: Sizes = field(default_factory=dict)
    peaks: Mapping[str, Peaks] = field(default_factory=dict)  # By container.
    guards: Json = field(default_factory=dict)

    # The other fields are empty if the spec has been edited since they were stored.
    containers: frozenset[str] = frozenset()  # The containers that have a target.
    target: Sizes = field(default_factory=dict)
    need: Sizes = field(default_factory=dict)
    target_free_of_quota: Sizes = field(default_factory=dict)  # The values of the target that no quota held back.
    stale: frozenset[str] = frozenset()
    measured_images: Mapping[str, str] = field(default_factory=dict)  # Of containers sized from their own usage.
    startup_cpu: Mapping[str, int] = field(default_factory=dict)  # By container.
    advice_only: bool = False
    recreation: DisruptionRecord | None = None

    @classmethod
    def of(cls, entry: StoredWorkload | FormerWorkload) -> Self:
        """Return the state in an entry, if that was written for the present generation of the spec."""
        known = entry.containers
        present = entry if isinstance(entry, StoredWorkload) else None
        sized = present.containers if present else ()
        target = _pod_sizes((c.name, c.target) for c in sized)
        held = {(c.name, resource) for c in sized for resource in c.held_by_quota or ()}
        free = {s: n for s, n in target.items() if (s.container, s.resource) not in held} if held else target
        templates = {c.name: parse_resources(c.name, c.template) for c in known if c.template is not None}
        images = {c.name: c.image or "" for c in sized if c.need is not None and not c.estimated_from}
        return cls(
            template=shared_nested_dict(templates),
            first_limits=_pod_sizes((c.name, {"limits": c.first_limits}) for c in known if c.first_limits),
            peaks={c.name: c.peaks for c in known if c.peaks} or _NOTHING,
            guards=entry.guards or _NOTHING,
            containers=shared(frozenset(c.name for c in sized if c.target is not None)),
            target=target,
            need=_pod_sizes((c.name, c.need) for c in sized),
            target_free_of_quota=free,
            stale=shared(frozenset(c.name for c in sized if c.stale)),
            measured_images=shared_dict(images),
            startup_cpu=shared_dict({c.name: parse_quantity(c.startup_cpu) for c in sized if c.startup_cpu}),
            advice_only=present is not None and present.advice_only is not None,
            recreation=present.recreation if present else None,
        )

    def baseline(self) -> "StoredState":
        """Return the part that still holds after the spec has been edited."""
        return StoredState(self.template, self.first_limits, self.peaks, self.guards)


_NOTHING: Mapping[str, Any] = {}


def _pod_sizes(containers: Iterable[tuple[str, Json | None]]) -> Sizes:
    return shared_dict({s: n for name, resources in containers for s, n in parse_resources(name, resources).items()})
