"""The API resources that the operator reads or writes."""

from typing import NamedTuple
from urllib.parse import quote

from verticalsizer.api.sizer import GROUP, PLURAL, VERSION
from verticalsizer.api.slice import SLICE_PLURAL
from verticalsizer.kube.workload_kinds import KINDS


class ApiResource(NamedTuple):
    group: str
    version: str
    plural: str

    def path(self, namespace: str | None = None, *parts: str) -> str:
        """Return the URL path of this resource, followed by any `parts`, such as a name and a subresource."""
        root = f"/apis/{self.group}/{self.version}" if self.group else f"/api/{self.version}"
        quoted = (quote(part, safe="") for part in parts)  # A name from an owner reference can be any text.
        return "/".join([root, *(("namespaces", quote(namespace, safe="")) if namespace else ()), self.plural, *quoted])

    def sub(self, subresource: str) -> "ApiResource":
        """Return a subresource of this resource, in the form that RBAC and webhook rules use, such as `pods/resize`."""
        return self._replace(plural=f"{self.plural}/{subresource}")


SIZERS = ApiResource(GROUP, VERSION, PLURAL)
CLUSTER_SIZERS = ApiResource(GROUP, VERSION, "clusterverticalsizers")
REPORTS = ApiResource(GROUP, VERSION, "verticalsizerreports")
SLICES = ApiResource(GROUP, VERSION, SLICE_PLURAL)
LEASES = ApiResource("coordination.k8s.io", "v1", "leases")
NAMESPACES = ApiResource("", "v1", "namespaces")
PODS = ApiResource("", "v1", "pods")
QUOTAS = ApiResource("", "v1", "resourcequotas")
LIMIT_RANGES = ApiResource("", "v1", "limitranges")
NODES = ApiResource("", "v1", "nodes")
EVENTS = ApiResource("", "v1", "events")
OWNERS = {kind.name: ApiResource(kind.group, "v1", kind.plural) for kind in KINDS.values() if kind.is_controller}
HORIZONTAL_SCALERS = ApiResource("autoscaling", "v2", "horizontalpodautoscalers")
VERTICAL_SCALERS = ApiResource("autoscaling.k8s.io", "v1", "verticalpodautoscalers")
WEBHOOKS = ApiResource("admissionregistration.k8s.io", "v1", "mutatingwebhookconfigurations")
POD_CREATORS = {name: resource for name, resource in OWNERS.items() if KINDS[name].creates_pods}
# What the snapshot of a namespace is made from. Pods come first, so that the owners and quotas, which a command lists
# later, know of every pod that it saw.
SNAPSHOT_RESOURCES = (PODS, *OWNERS.values(), LIMIT_RANGES, HORIZONTAL_SCALERS, QUOTAS)
WATCHED_IN_NAMESPACES = (SIZERS, SLICES, *SNAPSHOT_RESOURCES)
DEFAULT_NAME = "verticalsizer"  # The default name of an install's Lease, Service and MutatingWebhookConfiguration.


def missing_crd_message(resource: ApiResource) -> str:
    return f"the {resource.plural} CRD is not installed. Run: kubectl apply -f crds/"
