"""The RBAC permissions that the operator needs. The Helm chart's roles grant exactly these."""

from verticalsizer.client.api_resources import (
    CLUSTER_SIZERS,
    EVENTS,
    LEASES,
    NAMESPACES,
    NODES,
    POD_CREATORS,
    PODS,
    QUOTAS,
    REPORTS,
    SIZERS,
    SLICES,
    VERTICAL_SCALERS,
    WATCHED_IN_NAMESPACES,
    WEBHOOKS,
    ApiResource,
)

Permission = tuple[str, ApiResource]
# What an install needs in each of its namespaces.
IN_NAMESPACES = (
    *((verb, resource) for resource in WATCHED_IN_NAMESPACES for verb in ("list", "watch")),
    ("list", VERTICAL_SCALERS),
    *((verb, SLICES) for verb in ("create", "update", "delete")),
    *(("get", resource) for resource in (*POD_CREATORS.values(), QUOTAS)),
    ("patch", SIZERS.sub("status")),
    ("patch", PODS.sub("resize")),
    ("create", PODS.sub("eviction")),
    ("create", EVENTS),
    ("list", EVENTS),
)
FOR_NODES = (("list", NODES), ("watch", NODES))
FOR_WEBHOOK = (("get", WEBHOOKS), ("patch", WEBHOOKS))
FOR_LEASE = (("get", LEASES), ("create", LEASES), ("update", LEASES))
FOR_CLUSTER_SIZERS = (
    *((verb, resource) for resource in (CLUSTER_SIZERS, REPORTS, NAMESPACES) for verb in ("list", "watch")),
    *((verb, REPORTS) for verb in ("create", "patch", "delete")),
    *(("patch", resource.sub("status")) for resource in (CLUSTER_SIZERS, REPORTS)),
)
