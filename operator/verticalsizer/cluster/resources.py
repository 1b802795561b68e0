"""The API resources that the operator touches, and what it may do with each."""

from typing import NamedTuple

from verticalsizer.model.sizer import GROUP, PLURAL, VERSION


class ApiResource(NamedTuple):
    group: str
    version: str
    plural: str

    def path(self, namespace: str | None = None, *parts: str) -> str:
        root = f"/apis/{self.group}/{self.version}" if self.group else f"/api/{self.version}"
        return "/".join([root, *(("namespaces", namespace) if namespace else ()), self.plural, *parts])

    def sub(self, subresource: str) -> "ApiResource":
        return self._replace(plural=f"{self.plural}/{subresource}")


SIZERS = ApiResource(GROUP, VERSION, PLURAL)
PODS = ApiResource("", "v1", "pods")
QUOTAS = ApiResource("", "v1", "resourcequotas")
LIMIT_RANGES = ApiResource("", "v1", "limitranges")
NODES = ApiResource("", "v1", "nodes")
EVENTS = ApiResource("", "v1", "events")
OWNERS = {
    "Deployment": ApiResource("apps", "v1", "deployments"),
    "ReplicaSet": ApiResource("apps", "v1", "replicasets"),
    "StatefulSet": ApiResource("apps", "v1", "statefulsets"),
    "DaemonSet": ApiResource("apps", "v1", "daemonsets"),
    "Job": ApiResource("batch", "v1", "jobs"),
    "CronJob": ApiResource("batch", "v1", "cronjobs"),
}
WATCHED = (SIZERS, PODS, QUOTAS, LIMIT_RANGES)

PERMISSIONS = (
    *((verb, resource) for resource in WATCHED for verb in ("list", "watch")),
    *(("list", resource) for resource in (NODES, *OWNERS.values())),
    ("patch", SIZERS.sub("status")),
    ("patch", PODS.sub("resize")),
    ("create", EVENTS),
)
