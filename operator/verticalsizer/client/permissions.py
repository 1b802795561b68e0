"""The RBAC permissions that the operator needs. The Helm chart's roles grant exactly these."""

from verticalsizer.client.api_resources import (
    CACHED,
    CLUSTER_SIZERS,
    EVENTS,
    HORIZONTAL_SCALERS,
    LEASES,
    NAMESPACES,
    NODES,
    OWNERS,
    POD_CREATORS,
    PODS,
    QUOTAS,
    RECONCILE_TRIGGERS,
    REPORTS,
    SIZERS,
    VERTICAL_SCALERS,
    WEBHOOKS,
    ApiResource,
)

Permission = tuple[str, ApiResource]
# What an install needs in each of its namespaces.
IN_NAMESPACES = (
    *((verb, resource) for resource in (*CACHED, *RECONCILE_TRIGGERS) for verb in ("list", "watch")),
    *(
        ("list", resource)
        for resource in (*OWNERS.values(), HORIZONTAL_SCALERS, VERTICAL_SCALERS)
        if resource not in RECONCILE_TRIGGERS
    ),
    *(("get", resource) for resource in (*POD_CREATORS.values(), QUOTAS)),
    ("patch", SIZERS.sub("status")),
    ("patch", PODS.sub("resize")),
    ("create", PODS.sub("eviction")),
    ("create", EVENTS),
    ("list", EVENTS),
)
FOR_NODES = (("list", NODES),)
FOR_WEBHOOK = (("get", WEBHOOKS), ("patch", WEBHOOKS))
FOR_LEASE = (("get", LEASES), ("create", LEASES), ("update", LEASES))
FOR_CLUSTER_SIZERS = (
    *((verb, resource) for resource in (CLUSTER_SIZERS, REPORTS, NAMESPACES) for verb in ("list", "watch")),
    *((verb, REPORTS) for verb in ("create", "patch", "delete")),
    *(("patch", resource.sub("status")) for resource in (CLUSTER_SIZERS, REPORTS)),
)
