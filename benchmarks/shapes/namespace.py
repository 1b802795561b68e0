"""Fills a namespace with generated workloads, whose pods are of a realistic size, and with their history."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from benchmarks.generated_usage import DAY, record_scrapes, resources_for
from benchmarks.realistic_pods import pod_template
from sandbox import Api, Prometheus, pod_status, wait_until
from sandbox.api import Json

SIZER_API = "/apis/verticalsizer.io/v1alpha1"
_SCRAPE_INTERVAL = 120  # Seconds.
_Item = TypeVar("_Item")


def in_parallel(work: Callable[[_Item], object], items: Iterable[_Item]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, items))


def controlled_by(owner: Json) -> Json:
    """Return the metadata by which a pod belongs to this owner."""
    name, uid = owner["metadata"]["name"], owner["metadata"]["uid"]
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": True}
    return {"generateName": f"{name}-", "ownerReferences": [reference]}


def pod_of(owner: Json) -> Json:
    """Return the pod that this ReplicaSet's or Job's controller would create."""
    template = owner["spec"]["template"]
    return {"metadata": template["metadata"] | controlled_by(owner), "spec": template["spec"]}


def is_larger(pod: Json, other: Json) -> bool:
    """Whether the first pod requests more CPU than the second."""
    return pod_status.requested(pod)["cpu"] > pod_status.requested(other)["cpu"]


class Namespace:
    def __init__(self, api: Api, prometheus: Prometheus, name: str) -> None:
        self.api, self._prometheus, self.name = api, prometheus, name
        self.core = f"/api/v1/namespaces/{name}"
        self.apps = f"/apis/apps/v1/namespaces/{name}"
        self.jobs = f"/apis/batch/v1/namespaces/{name}/jobs"
        self.sizers = f"{SIZER_API}/namespaces/{name}/verticalsizers"
        api.create("/api/v1/namespaces", {"metadata": {"name": name}})
        wait_until("the ServiceAccount", lambda: api.request("GET", f"{self.core}/serviceaccounts/default").ok)

    def add_deployments(self, count: int, *, replicas: int, cpu_share: float = 1) -> list[str]:
        """Create Deployments that request `cpu_share` of the CPU that they need, and return their names."""

        def create(app: str) -> None:
            template = pod_template(app, resources_for(app, cpu_share))
            spec = {"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": template}
            self.api.create(f"{self.apps}/deployments", {"metadata": {"name": app}, "spec": spec})

        in_parallel(create, apps := [f"app-{number:04}" for number in range(count)])
        return apps

    def add_settled_workloads(self, count: int) -> list[str]:
        """Create Deployments with one running pod each, which needs no resize, and return their names."""
        apps = self.add_deployments(count, replicas=1)
        self.write_history(self.await_running(count))
        return apps

    def add_job(self, name: str, template: Json, pods: int = 1) -> Json:
        """Create a Job that the Job controller leaves alone, so that the caller can create its pods."""
        template = template | {"spec": template["spec"] | {"restartPolicy": "Never"}}
        spec = {"managedBy": "verticalsizer.io/benchmark", "parallelism": pods, "completions": pods}
        return self.api.create(self.jobs, {"metadata": {"name": name}, "spec": spec | {"template": template}})

    def add_roomy_quota(self) -> None:
        """Create a quota that holds nothing back. Do this last, because a quota slows down the creation of pods."""
        quotas, hard = f"{self.core}/resourcequotas", {"requests.cpu": "10k", "requests.memory": "100Ti"}
        self.api.create(quotas, {"metadata": {"name": "roomy"}, "spec": {"hard": hard}})
        wait_until("the quota's status", lambda: "used" in self.api.get(f"{quotas}/roomy")["status"])

    def write_history(self, pods: Iterable[Json], back: int = 2 * DAY) -> None:
        record_scrapes(self._prometheus, pods, back, ahead=3600, every=_SCRAPE_INTERVAL)

    def write_history_of_past_pods(self, owners: Iterable[Json]) -> None:
        """Give each of these ReplicaSets or Jobs the history of one pod that no longer exists."""

        def past_pod(owner: Json) -> Json:
            pod = pod_of(owner)
            pod["metadata"] |= {"namespace": self.name, "name": f"{owner['metadata']['name']}-bcdfg"}
            return pod

        self.write_history(map(past_pod, owners))

    def pods(self, **selectors: str) -> list[Json]:
        return list(self.api.request("GET", f"{self.core}/pods", params=selectors).json()["items"])

    def await_count(self, path: str, count: int, **selectors: str) -> None:
        """Wait until a listing has this many items. It asks for a table of them, which is far smaller than they are."""

        def is_complete() -> bool:
            headers = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}
            params = {"includeObject": "None", **selectors}
            table = self.api.session.get(self.api.url + path, params=params, headers=headers, timeout=60)
            return len(table.json()["rows"]) == count

        wait_until(f"{count} items at {path}", is_complete, 900, pause=0.2 + count / 1000)

    def await_running(self, count: int, **selectors: str) -> list[Json]:
        selectors |= {"fieldSelector": "status.phase=Running"}
        self.await_count(f"{self.core}/pods", count, **selectors)
        return self.pods(**selectors)

    def is_sized_at_creation(self, owner: Json) -> bool:
        """Whether a new pod of this owner requests more CPU than its template, in a dry run."""
        answer = self.api.request("POST", f"{self.core}/pods", pod := pod_of(owner), params={"dryRun": "All"})
        answer.raise_for_status()
        return is_larger(answer.json(), pod)

    def delete_sizers(self) -> None:
        self.api.delete(self.sizers)
