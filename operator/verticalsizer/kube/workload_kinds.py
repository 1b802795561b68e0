"""The one table of workload kinds. Code asks a kind for a trait, and does not compare kind names."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple


class PodNaming(Enum):
    """What a controller puts after its own name in the names of its pods."""

    RANDOM_SUFFIX = auto()
    ORDINAL = auto()
    TEMPLATE_HASH = auto()  # The ReplicaSet's hash, then a random suffix.
    SCHEDULED_TIME = auto()  # The Job's scheduled time, then a random suffix.


@dataclass(frozen=True, slots=True)
class WorkloadKind:
    name: str
    group: str = ""
    short_name: str = ""  # As kubectl accepts it.
    template_path: tuple[str, ...] = ("spec", "template")  # Where its manifest holds the pod template.
    pod_naming: PodNaming = PodNaming.RANDOM_SUFFIX
    is_controller: bool = True  # We list these objects, and read their pod template.
    creates_pods: bool = True  # It creates pods itself, not through a ReplicaSet or a Job.
    is_intermediate: bool = False  # If it has a controller, its pods count as that controller's workload.
    is_revision: bool = False  # A rollout creates one of these for each version of the template.
    is_batch: bool = False  # Its pods run to completion.
    is_per_node: bool = False  # It runs one pod on each node, and each node's pod gets its own size.
    replaces_pods: bool = True  # It replaces a pod that is deleted.
    replaces_at_once: bool = False  # It does so while the deleted pod is still terminating.
    has_mutable_template: bool = True  # A patch can change its pod template.

    @property
    def plural(self) -> str:
        return f"{self.name.lower()}s"

    @property
    def api_version(self) -> str:
        return f"{self.group}/v1" if self.group else "v1"


# The workload of a pod that has no controller is the pod itself.
BARE_POD = WorkloadKind(
    "Pod",
    short_name="po",
    template_path=(),
    is_controller=False,
    creates_pods=False,
    replaces_pods=False,
    has_mutable_template=False,
)
_BUILT_IN = (
    WorkloadKind("Deployment", "apps", "deploy", pod_naming=PodNaming.TEMPLATE_HASH, creates_pods=False),
    WorkloadKind("ReplicaSet", "apps", "rs", is_intermediate=True, is_revision=True, replaces_at_once=True),
    WorkloadKind("StatefulSet", "apps", "sts", pod_naming=PodNaming.ORDINAL),
    WorkloadKind("DaemonSet", "apps", "ds", is_per_node=True),
    WorkloadKind("Job", "batch", is_intermediate=True, is_batch=True, replaces_pods=False, has_mutable_template=False),
    WorkloadKind(
        "CronJob",
        "batch",
        "cj",
        template_path=("spec", "jobTemplate", "spec", "template"),
        pod_naming=PodNaming.SCHEDULED_TIME,
        creates_pods=False,
        is_batch=True,
        replaces_pods=False,
    ),
    BARE_POD,
)
KINDS = {kind.name: kind for kind in _BUILT_IN}
# Any other owner is a custom resource. We know it only through its pods.
_CUSTOM = WorkloadKind("", is_controller=False, creates_pods=False, has_mutable_template=False)


def kind_named(name: str) -> WorkloadKind:
    return KINDS.get(name, _CUSTOM)


class Ref(NamedTuple):
    """Names a workload, or another owner of pods, inside a namespace."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def traits(self) -> WorkloadKind:
        return kind_named(self.kind)
