"""Builds a generated fleet: namespaces with ten Deployments each, and their usage history."""

from pathlib import Path

from benchmarks.generated_usage import DAY, record_scrapes, resources_for
from benchmarks.realistic_pods import pod_template
from sandbox import IMAGE, Sandbox, wait_until
from sandbox.api import Json

ROOT = Path(__file__).parents[2]
CLUSTER_SIZER = "/apis/verticalsizer.io/v1alpha1/clusterverticalsizers/fleet"
WORKLOADS_EACH, DAYS = 10, 8
_NODES = 40


def namespace(index: int) -> str:
    return f"team-{index:03}"


def _deployment(number: int, has_minimal_pods: bool) -> Json:
    """Return the manifest of one Deployment.

    One in ten requests half the CPU that it needs, and the others are within the dead band. One in three has a CPU
    limit.
    """
    name = f"app-{number:04}"
    resources = resources_for(name, cpu_share=0.5 if number % 10 == 0 else 1)
    resources["limits"] |= {"cpu": "1"} if number % 3 == 1 else {}
    template = pod_template(name, resources)
    if has_minimal_pods:
        container = {"name": "app", "image": IMAGE, "resources": resources}
        template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    spec = {"replicas": 4 if number % 3 == 0 else 3, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"metadata": {"name": name}, "spec": spec}


class Fleet:
    def __init__(self, box: Sandbox, *, has_minimal_pods: bool = False) -> None:
        """A minimal pod has only an image and its resources. Otherwise a pod is about 10 KB."""
        self.box, self.query_log, self._has_minimal_pods = box, box.directory / "queries", has_minimal_pods
        self.prometheus = box.start_prometheus(query_log=self.query_log)
        self.namespaces: list[str] = []
        box.install(ROOT)
        for index in range(_NODES):
            box.add_simulated_node(f"node-{index}", cpu="256", memory="1Ti")

    def stop_query_log(self) -> None:
        """Turn off Prometheus's query log. It is off by default, and adds a tenth to the cost of a small query."""
        self.prometheus.reconfigure(query_log_file="")

    def grow_to(self, namespaces: int) -> None:
        """Add namespaces until there are this many. Every three of them hold 100 pods, and one in three has a quota."""
        api, counts = self.box.api, {}
        for index in range(len(self.namespaces), namespaces):
            api.create("/api/v1/namespaces", {"metadata": {"name": (name := namespace(index))}})
            if index % 3 == 0:
                quota = {"metadata": {"name": "team"}, "spec": {"hard": {"requests.cpu": "100"}}}
                api.create(f"/api/v1/namespaces/{name}/resourcequotas", quota)
            bodies = [_deployment(index * WORKLOADS_EACH + n, self._has_minimal_pods) for n in range(WORKLOADS_EACH)]
            for body in bodies:
                api.create(f"/apis/apps/v1/namespaces/{name}/deployments", body)
            counts[name] = sum(body["spec"]["replicas"] for body in bodies)
        for name, count in counts.items():
            record_scrapes(self.prometheus, self.running(name, count), back=DAYS * DAY, ahead=7200)
            self.namespaces.append(name)

    def pods(self, name: str) -> list[Json]:
        return list(self.box.api.get(f"/api/v1/namespaces/{name}/pods")["items"])

    def running(self, name: str, count: int) -> list[Json]:
        def all_running() -> list[Json] | None:
            pods = self.pods(name)
            phases = [pod["status"]["phase"] for pod in pods if "deletionTimestamp" not in pod["metadata"]]
            return pods if len(pods) == count and phases == ["Running"] * count else None

        return wait_until(f"the pods of {name}", all_running, 1800, pause=1)

    def apply_sizer(self) -> None:
        spec: Json = {"namespaceSelector": {}, "selector": {}}
        body = {"apiVersion": "verticalsizer.io/v1alpha1", "kind": "ClusterVerticalSizer", "spec": spec}
        self.box.api.create(CLUSTER_SIZER.rpartition("/")[0], body | {"metadata": {"name": "fleet"}})

    def is_sized(self) -> bool:
        body = self.box.api.get(CLUSTER_SIZER)
        status = body.get("status", {})
        conditions = {each["type"]: each["status"] for each in status.get("conditions", ())}
        return (status.get("observedGeneration"), status.get("workloads"), conditions.get("Sized")) == (
            body["metadata"]["generation"],
            len(self.namespaces) * WORKLOADS_EACH,
            "True",
        )

    def await_sized(self) -> None:
        wait_until("the fleet to be sized", self.is_sized, 1800, pause=0.5)
