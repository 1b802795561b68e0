"""Generates the namespaces whose plans `benchmarks/plans.py` times, as the JSON objects of the API server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from benchmarks.realistic_pods import pod_template
from sandbox.api import Json

NOW = 1_800_000_000
_LONG_AGO = datetime.fromtimestamp(NOW - 30 * 86400, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
_PADDING_PERCENT = 15


@dataclass
class Namespace:
    """Its objects, and the steady usage of each workload in millicores and Mi."""

    objects: list[Json] = field(default_factory=list)
    usage: dict[str, tuple[int, int]] = field(default_factory=dict)
    stored: list[Json] = field(default_factory=list)  # The entries of the sizer's status.
    nodes: list[str] = field(default_factory=list)
    pods: int = 0

    def add_node(self, millicores: int) -> None:
        room = {"cpu": f"{millicores}m", "memory": "512Gi"}
        status = {"allocatable": room, "capacity": room | {"cpu": "256"}}
        self.nodes.append(name := f"node-{len(self.nodes)}")
        self.objects.append({"kind": "Node", "metadata": _metadata(name), "spec": {}, "status": status})

    def add_deployment(
        self, replicas: int, usage: tuple[int, int], *, priority: int = 0, shrunk_from: int | None = None
    ) -> None:
        """Add one whose pods request 100m and 100Mi, and store its target. `shrunk_from` is its template's CPU."""
        name = f"app-{len(self.usage)}"
        self.usage[name] = usage
        own, running = _requests(shrunk_from or 100, 100), _requests(100, 100)
        spec = {"replicas": replicas, "template": pod_template(name, own)}
        status = {"observedGeneration": 1, "replicas": replicas, "updatedReplicas": replicas}
        strategy = {"strategy": {"rollingUpdate": {"maxSurge": 1}}}
        self.objects += [
            {"kind": "Deployment", "metadata": _metadata(name), "spec": spec | strategy, "status": status},
            {"kind": "ReplicaSet", "metadata": _metadata(name, "Deployment", name), "spec": spec, "status": status},
        ]
        for index in range(replicas):
            self.add_pod(_metadata(f"{name}-{index}", "ReplicaSet", name), pod_template(name, running), priority)
        target = _requests(*(-(-amount * (100 + _PADDING_PERCENT) // 100) for amount in usage))
        container = {"name": "app", "template": own, "need": target, "target": target}
        self.stored.append({"kind": "Deployment", "name": name, "containers": [container]})

    def add_daemon_set(self, usage: tuple[int, int], full_nodes: Sequence[str] = ()) -> None:
        name = f"app-{len(self.usage)}"
        self.usage[name] = usage
        template, count = pod_template(name, _requests(100, 100)), len(self.nodes)
        status = {"observedGeneration": 1, "desiredNumberScheduled": count, "updatedNumberScheduled": count}
        self.objects.append(
            {"kind": "DaemonSet", "metadata": _metadata(name), "spec": {"template": template}, "status": status}
        )
        self.stored.append({"kind": "DaemonSet", "name": name, "guards": {"fullNodes": list(full_nodes)}})
        for index in range(count):
            spec = self.add_pod(_metadata(f"{name}-{index}", "DaemonSet", name), template)["spec"]
            term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [spec["nodeName"]]}]}
            required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
            spec["affinity"] = {"nodeAffinity": required}

    def add_pod(self, metadata: Json, template: Json, priority: int = 0) -> Json:
        """Add a running pod on the next node in turn."""
        resources = template["spec"]["containers"][0]["resources"]
        state = {"name": "app", "ready": True, "resources": resources, "state": {"running": {"startedAt": _LONG_AGO}}}
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": _LONG_AGO}
        pod = {
            "kind": "Pod",
            "metadata": template["metadata"] | metadata,
            "spec": template["spec"] | {"nodeName": self.nodes[self.pods % len(self.nodes)], "priority": priority},
            "status": {"phase": "Running", "conditions": [ready], "containerStatuses": [state]},
        }
        self.pods += 1
        self.objects.append(pod)
        return pod

    def add_quota(self, millicores_per_pod: int) -> None:
        hard = {"requests.cpu": f"{self.pods * millicores_per_pod}m", "requests.memory": f"{self.pods}Gi"}
        used = {"requests.cpu": f"{self.pods * 100}m", "requests.memory": f"{self.pods * 100}Mi"}
        quota = {"metadata": _metadata("compute"), "spec": {"hard": hard}, "status": {"hard": hard, "used": used}}
        self.objects.append({"kind": "ResourceQuota", **quota})

    def add_sizer(self, **spec: object) -> None:
        status = {"observedGeneration": 1, "workloads": self.stored}
        spec = {"selector": {}, "mode": "InPlace", **spec}
        self.objects.append({"kind": "VerticalSizer", "metadata": _metadata("all"), "spec": spec, "status": status})


def _metadata(name: str, owner_kind: str = "", owner: str = "") -> Json:
    owners = [{"kind": owner_kind, "name": owner, "controller": True}] if owner else []
    return {"name": name, "uid": name, "generation": 1, "creationTimestamp": _LONG_AGO, "ownerReferences": owners}


def _requests(millicores: int, mib: int) -> Json:
    return {"requests": {"cpu": f"{millicores}m", "memory": f"{mib}Mi"}}


def with_nodes(count: int, pods: int, *, tight_every: int = 0) -> Namespace:
    """Return a namespace with only its nodes. A tight one has 110m to 210m for each of its pods."""
    namespace = Namespace()
    for index in range(count):
        is_tight = tight_every and index % tight_every == 0
        namespace.add_node((110 + index * 7 % 100) * -(-pods // count) if is_tight else 250_000)
    return namespace


def growing_replicas(pods: int, *, replicas: int | None = None, pods_per_node: int = 10) -> Namespace:
    namespace = with_nodes(max(pods // pods_per_node, 1), pods, tight_every=3)
    for index in range(pods // (replicas or pods)):
        namespace.add_deployment(replicas or pods, (200 + index % 50, 160))
    namespace.add_sizer()
    return namespace


def changing_class(workloads: int, *, has_quota: bool = False) -> Namespace:
    namespace = with_nodes(workloads // 10, 2 * workloads)
    for _ in range(workloads):
        namespace.add_deployment(2, (86, 50))  # In the new class, that calls for what they request already.
    for entry in namespace.stored:
        requests = _requests(100, 100)["requests"]
        entry["containers"][0]["target"] = {"requests": requests, "limits": requests}
    if has_quota:
        namespace.add_quota(1000)
    namespace.add_sizer(mode="InPlaceOrRecreate", qosClass="Guaranteed", memory={"minAllowed": "100Mi"})
    return namespace


def tight_quota(workloads: int) -> Namespace:
    """The workloads have three priorities. Each was shrunk, so that quota is reserved for its replacement."""
    namespace = with_nodes(workloads // 10, workloads)
    for index in range(workloads):
        namespace.add_deployment(1, (200 + index % 50, 160), priority=index % 3, shrunk_from=300 + index % 200)
    namespace.add_quota(170)
    namespace.add_sizer()
    return namespace


def daemon_sets(nodes: int) -> Namespace:
    """The tight nodes differ in size, so they stop their pods at different points."""
    namespace = Namespace()
    for index in range(nodes):
        namespace.add_node(250_000 if index % 3 else 400 + index % 300)
    for _ in range(2):
        namespace.add_daemon_set((340, 160), full_nodes=namespace.nodes[::3])
    namespace.add_sizer()
    return namespace


def filling_nodes(nodes: int) -> Namespace:
    """A DaemonSet at its target takes a step of `fillNode`. The tight nodes have room for only a part of the step."""
    namespace = Namespace()
    for index in range(nodes):
        namespace.add_node(250_000 if index % 3 else 102 + index % 47)
    namespace.add_daemon_set((86, 86))
    namespace.add_sizer(fillNode={"stepPercent": 50})
    return namespace


# What is planned, with how to generate it and its larger size.
SHAPES: dict[str, tuple[Callable[[int], Namespace], int]] = {
    "Growing replicas of one workload, a third of nodes tight": (growing_replicas, 2000),
    "Workloads that change class by eviction": (changing_class, 1000),
    "Workloads of three priorities that grow under a tight quota": (tight_quota, 1000),
    "Nodes with two growing DaemonSets, a third of them tight": (daemon_sets, 1000),
    "Nodes that fillNode fills, a third of them tight": (filling_nodes, 1000),
}
