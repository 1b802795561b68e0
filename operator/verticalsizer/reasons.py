"""Every reason that a sizer's status can give, with the traits that decisions depend on.

The words are part of the API, so they never change. Code asks a reason for a trait, and keeps no list of reasons.
"""

from enum import Flag, IntEnum, StrEnum, auto
from typing import NamedTuple, Self


class Trait(Flag):
    NONE = 0
    PERMANENT = auto()  # Waiting does not end it, so the namespace needs no frequent reconcile.
    NEW_POD_HELPS = auto()  # A replacement pod may reach the target where this pod cannot.
    NEW_POD_NEEDED = auto()  # The pod must be replaced, even if its size is right.
    ROUTINE = auto()  # It is a normal part of applying a target, so `verticalsizer plan` leaves it out.
    NEW_WORKLOAD = auto()  # The workload may simply be too new to have usage history.


class Severity(IntEnum):
    """The Sized condition lists the most severe cause first, and takes its reason."""

    OUT_OF_MEMORY = auto()
    CRASHING = auto()
    POD_REFUSED = auto()
    BLOCKED = auto()
    IN_PROGRESS = auto()


class Reason(StrEnum):
    """The reason of a status condition. A row gives the word, then its traits and its severity."""

    traits: Trait
    severity: Severity

    def __new__(cls, word: str, traits: Trait = Trait.NONE, severity: Severity = Severity.BLOCKED) -> Self:
        reason = str.__new__(cls, word)
        reason._value_, reason.traits, reason.severity = word, traits, severity
        return reason

    # Ready
    RECONCILED = "Reconciled"
    SUSPENDED = "Suspended", Trait.PERMANENT
    PROGRESSING = "Progressing"
    INVALID_SPEC = "InvalidSpec"
    SELECTOR_OVERLAP = "SelectorOverlap"
    TOO_MANY_WORKLOADS = "TooManyWorkloads"
    CLUSTER_ERROR = "ClusterError"
    INTERNAL_ERROR = "InternalError"
    PROMETHEUS_UNREACHABLE = "PrometheusUnreachable"
    PROMETHEUS_UNAUTHORIZED = "PrometheusUnauthorized"
    PROMETHEUS_BAD_RESPONSE = "PrometheusBadResponse"
    PROMETHEUS_QUERY_FAILED = "PrometheusQueryFailed"
    PROMETHEUS_OVERLOADED = "PrometheusOverloaded"
    MISSING_LABEL = "MissingLabel"
    PARTIAL_RESPONSE = "PartialResponse"

    # RecommendationAvailable
    ENOUGH_HISTORY = "EnoughHistory"
    NO_PODS = "NoPodsSelected"
    NO_METRICS = "NoMetrics", Trait.NEW_WORKLOAD
    INSUFFICIENT_HISTORY = "InsufficientHistory", Trait.NEW_WORKLOAD
    STALE_HISTORY = "StaleHistory"
    AMBIGUOUS_HISTORY = "AmbiguousHistory"
    IMPLAUSIBLE_HISTORY = "ImplausibleHistory"
    REPLICA_NOT_MEASURED = "ReplicaNotMeasured"

    # Sized
    AT_TARGET = "AtTarget"
    NO_RECOMMENDATION = "NoRecommendation"
    RECOMMEND_ONLY = "RecommendOnly", Trait.PERMANENT | Trait.ROUTINE
    INITIAL_ONLY = "InitialOnly", Trait.PERMANENT
    RESIZING = "Resizing", Trait.ROUTINE, Severity.IN_PROGRESS
    RATE_LIMITED = "RateLimited", Trait.NONE, Severity.IN_PROGRESS
    POD_PENDING = "PodPending", Trait.NONE, Severity.IN_PROGRESS
    WAITING_FOR_QUOTA = "WaitingForQuota", Trait.ROUTINE
    RESIZE_REFUSED = "ResizeRefused"
    RESIZE_REVERTED = "ResizeReverted"
    RESIZE_DEFERRED = "ResizeDeferred"
    RESIZE_INFEASIBLE = "ResizeInfeasible", Trait.NEW_POD_HELPS
    RESIZE_ERROR = "ResizeError"
    RESIZE_UNSUPPORTED = "ResizeUnsupported", Trait.PERMANENT | Trait.NEW_POD_HELPS
    RESTART_REQUIRED = "RestartRequired", Trait.PERMANENT
    NEW_POD_REQUIRED = "NewPodRequired", Trait.PERMANENT | Trait.NEW_POD_HELPS
    NODE_TOO_SMALL = "NodeTooSmall", Trait.NEW_POD_HELPS
    NODE_FULL = "NodeFull", Trait.NEW_POD_HELPS
    LIMIT_RANGE_CONFLICT = "LimitRangeConflict", Trait.NEW_POD_HELPS
    QUOTA_CONFLICT = "QuotaConflict", Trait.NEW_POD_HELPS
    MANAGED_BY_KUEUE = "ManagedByKueue", Trait.PERMANENT
    MANAGED_BY_VPA = "ManagedByVPA", Trait.PERMANENT
    INVALID_ANNOTATION = "InvalidAnnotation", Trait.PERMANENT
    SHRINK_ON_TRIAL = "ShrinkOnTrial", Trait.ROUTINE, Severity.IN_PROGRESS
    STARTING = "Starting", Trait.NONE, Severity.IN_PROGRESS
    OOM_KILLED = "OOMKilled", Trait.NEW_POD_NEEDED, Severity.OUT_OF_MEMORY
    RESCUES_EXHAUSTED = "RescuesExhausted", Trait.NONE, Severity.OUT_OF_MEMORY
    CRASHING = "Crashing", Trait.NONE, Severity.CRASHING
    CREATION_REFUSED = "CreationRefused", Trait.NONE, Severity.POD_REFUSED

    # Sized and QoSSatisfied, for a pod that reaches its target only through a restart or an eviction
    RECREATING = "Recreating"
    WAITING_FOR_REPLICAS = "WaitingForReplicas"
    NOT_EVICTABLE = "NotEvictable", Trait.PERMANENT
    SOLE_REPLICA = "SoleReplica", Trait.PERMANENT
    DISRUPTION_BUDGET = "DisruptionBudget"
    EVICTION_REFUSED = "EvictionRefused"
    WEBHOOK_NOT_SERVING = "WebhookNotServing"
    REPLACEMENT_WOULD_NOT_FIT = "ReplacementWouldNotFit"
    REPLACEMENTS_UNCHANGED = "ReplacementsUnchanged"

    # QoSSatisfied
    IN_TARGET_CLASS = "InTargetClass"
    THROTTLING_LIKELY = "ThrottlingLikely"
    CLASS_UNREACHABLE = "ClassUnreachable"

    # QuotaLimited
    WITHIN_QUOTA = "WithinQuota"
    QUOTA_EXHAUSTED = "QuotaExhausted"


class CapReason(StrEnum):
    """What moved a target away from the need, as `cappedBy` lists it.

    A row gives the word, how `verticalsizer explain` describes it, and whether it is an upper bound that an
    administrator can raise.
    """

    explanation: str
    can_be_raised: bool

    def __new__(cls, word: str, explanation: str, can_be_raised: bool = False) -> Self:
        reason = str.__new__(cls, word)
        reason._value_, reason.explanation, reason.can_be_raised = word, explanation, can_be_raised
        return reason

    MIN_ALLOWED = "MinAllowed", "raised to minAllowed"
    MAX_ALLOWED = "MaxAllowed", "cut to maxAllowed", True
    WHOLE_CORES = "WholeCores", "rounded up to whole cores"
    KEPT_LIMIT = "KeptLimit", "cut to the limit, which limitPolicy Keep leaves unchanged"
    TEMPLATE_LIMIT = "TemplateLimit", "held at the template's limit"
    SHORT_HISTORY = "ShortHistory", "kept at the template's limit until there is a week of history"
    RESTORED = "Restored", "back at the template's limit, after a failure under a lower one"
    RAISED = "Raised", "kept at the value that someone raised it to"
    INHERITED = "Inherited", "kept at a limit that was raised before this sizer saw the pod"
    CREATION_REFUSED = "CreationRefused", "not lowered, because the API server refused a pod at our size"
    GROWTH_LIMIT = "GrowthLimit", "stopped at four times the template's limit"
    PEAK = "Peak", "raised to cover the peak"
    THROTTLED = "Throttled", "kept higher, because the container is throttled"
    LIVE_MEMORY = "LiveMemory", "kept above current usage, including page cache"
    DOUBT = "Doubt", "not lowered, because the usage history may be incomplete"
    OOM_KILL = "OOMKill", "raised after an OOM kill"
    RESCUE_LIMIT = "RescueLimit", "stopped, because OOM kills have already raised it fourfold"
    FOLLOWS_LIMIT = "FollowsLimit", "stopped, because usage fills whatever limit it gets"
    SHRINK_UNDONE = "ShrinkUndone", "kept higher, because a shrink was rolled back on pod"
    SHRINK_OFF = "ShrinkOff", "not lowered, because shrink is false"
    START_UP = "StartUp", "raised to cover the container's start-up"
    HEAP = "Heap", "held for the runtime's heap"
    MEMORY_VOLUME = "MemoryVolume", "kept higher for its memory-backed volumes"
    ANNOTATION = "Annotation", "raised to the minimum in its annotation"
    HORIZONTAL_SCALER = "HorizontalPodAutoscaler", "held for HorizontalPodAutoscaler"
    KUBERNETES_VERSION = "KubernetesVersion", "not lowered or added, because Kubernetes 1.33 cannot do that in place"
    QOS_CLASS = "QoSClass", "moved to keep the pod in its QoS class"
    LIMIT_RANGE = "LimitRange", "bounded by LimitRange", True
    NODE = "Node", "cut to fit node", True
    RESOURCE_QUOTA = "ResourceQuota", "held back by ResourceQuota", True
    DEAD_BAND = "DeadBand", "left as it is, because the change is too small to be worth a resize"


class Cause(NamedTuple):
    """Why something is the way it is: a reason for machines, and sentences for people."""

    reason: Reason
    problem: str
    fix: str = ""  # What the reader can do about it.

    @property
    def message(self) -> str:
        return f"{self.problem}. {self.fix}" if self.fix else self.problem
