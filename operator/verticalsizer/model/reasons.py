"""The words that status uses. They are part of the API."""

from enum import StrEnum
from typing import NamedTuple


class Reason(StrEnum):
    # Ready
    RECONCILED = "Reconciled"
    SUSPENDED = "Suspended"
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
    NO_METRICS = "NoMetrics"
    INSUFFICIENT_HISTORY = "InsufficientHistory"
    STALE_HISTORY = "StaleHistory"
    AMBIGUOUS_HISTORY = "AmbiguousHistory"
    IMPLAUSIBLE_HISTORY = "ImplausibleHistory"
    REPLICA_NOT_MEASURED = "ReplicaNotMeasured"
    # Sized
    AT_TARGET = "AtTarget"
    NO_RECOMMENDATION = "NoRecommendation"
    RECOMMEND_ONLY = "RecommendOnly"
    INITIAL_ONLY = "InitialOnly"
    RESIZING = "Resizing"
    RATE_LIMITED = "RateLimited"
    POD_PENDING = "PodPending"
    WAITING_FOR_QUOTA = "WaitingForQuota"
    RESIZE_REFUSED = "ResizeRefused"
    RESIZE_REVERTED = "ResizeReverted"
    RESIZE_DEFERRED = "ResizeDeferred"
    RESIZE_INFEASIBLE = "ResizeInfeasible"
    RESIZE_ERROR = "ResizeError"
    RESIZE_UNSUPPORTED = "ResizeUnsupported"
    RESTART_REQUIRED = "RestartRequired"
    NEW_POD_REQUIRED = "NewPodRequired"
    NODE_TOO_SMALL = "NodeTooSmall"
    NODE_FULL = "NodeFull"
    LIMIT_RANGE_CONFLICT = "LimitRangeConflict"
    QUOTA_CONFLICT = "QuotaConflict"
    MANAGED_BY_KUEUE = "ManagedByKueue"
    MANAGED_BY_VPA = "ManagedByVPA"
    INVALID_ANNOTATION = "InvalidAnnotation"
    SHRINK_ON_TRIAL = "ShrinkOnTrial"
    STARTING = "Starting"
    OOM_KILLED = "OOMKilled"
    RESCUES_EXHAUSTED = "RescuesExhausted"
    CRASHING = "Crashing"
    CREATION_REFUSED = "CreationRefused"
    # Sized and QoSSatisfied, for a pod that only a restart or an eviction brings to its target
    RECREATING = "Recreating"
    WAITING_FOR_REPLICAS = "WaitingForReplicas"
    NOT_EVICTABLE = "NotEvictable"
    SOLE_REPLICA = "SoleReplica"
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


class Cause(NamedTuple):
    """Why something is so, for a machine and for a person."""

    reason: Reason
    message: str


class CapReason(StrEnum):
    """What moved a target away from the need."""

    MIN_ALLOWED = "MinAllowed"
    MAX_ALLOWED = "MaxAllowed"
    WHOLE_CORES = "WholeCores"
    KEPT_LIMIT = "KeptLimit"
    TEMPLATE_LIMIT = "TemplateLimit"
    SHORT_HISTORY = "ShortHistory"
    RESTORED = "Restored"
    RAISED = "Raised"
    INHERITED = "Inherited"
    CREATION_REFUSED = "CreationRefused"
    GROWTH_LIMIT = "GrowthLimit"
    PEAK = "Peak"
    THROTTLED = "Throttled"
    LIVE_MEMORY = "LiveMemory"
    DOUBT = "Doubt"
    OOM_KILL = "OOMKill"
    RESCUE_LIMIT = "RescueLimit"
    FOLLOWS_LIMIT = "FollowsLimit"
    SHRINK_UNDONE = "ShrinkUndone"
    SHRINK_OFF = "ShrinkOff"
    START_UP = "StartUp"
    HEAP = "Heap"
    MEMORY_VOLUME = "MemoryVolume"
    ANNOTATION = "Annotation"
    HORIZONTAL_SCALER = "HorizontalPodAutoscaler"
    KUBERNETES_VERSION = "KubernetesVersion"
    QOS_CLASS = "QoSClass"
    LIMIT_RANGE = "LimitRange"
    NODE = "Node"
    RESOURCE_QUOTA = "ResourceQuota"
    DEAD_BAND = "DeadBand"


class Cap(NamedTuple):
    reason: CapReason
    name: str = ""  # of the object behind it


class Bound(NamedTuple):
    amount: int
    cap: Cap
