"""The words that status uses. They are part of the API."""

from enum import StrEnum
from typing import NamedTuple


class Reason(StrEnum):
    # Ready
    RECONCILED = "Reconciled"
    SUSPENDED = "Suspended"
    INVALID_SPEC = "InvalidSpec"
    SELECTOR_OVERLAP = "SelectorOverlap"
    CLUSTER_ERROR = "ClusterError"
    INTERNAL_ERROR = "InternalError"
    PROMETHEUS_UNREACHABLE = "PrometheusUnreachable"
    PROMETHEUS_UNAUTHORIZED = "PrometheusUnauthorized"
    PROMETHEUS_BAD_RESPONSE = "PrometheusBadResponse"
    PROMETHEUS_QUERY_FAILED = "PrometheusQueryFailed"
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
    RESIZING = "Resizing"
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
    LIMIT_RANGE_CONFLICT = "LimitRangeConflict"
    QUOTA_CONFLICT = "QuotaConflict"
    MANAGED_BY_KUEUE = "ManagedByKueue"
    # QoSSatisfied
    IN_TARGET_CLASS = "InTargetClass"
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
    PEAK = "Peak"
    THROTTLED = "Throttled"
    LIVE_MEMORY = "LiveMemory"
    DOUBT = "Doubt"
    QOS_CLASS = "QoSClass"
    LIMIT_RANGE = "LimitRange"
    NODE = "Node"
    RESOURCE_QUOTA = "ResourceQuota"
    DEAD_BAND = "DeadBand"


class Cap(NamedTuple):
    reason: CapReason
    name: str = ""  # of the LimitRange, ResourceQuota or node
