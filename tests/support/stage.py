"""A test's own namespace in the sandbox, with helpers for what a user would do and inspect there."""

import json
import sys
import time
from pathlib import Path

import numpy as np

from sandbox import cadvisor_series, free_port, helm, pod_status, wait_until
from tests.support.manifests import size_of, sizer
from tests.support.status import Status
from tests.support.usage import DAY, MIB
from verticalsizer.client.api_resources import HORIZONTAL_SCALERS, OWNERS, SIZERS, WEBHOOKS
from verticalsizer.kube.times import parse_time

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/chart"
COMMAND = (sys.executable, "-m", "verticalsizer")
ON_LARGE_NODE = {"nodeSelector": {"pool": "large"}, "tolerations": [{"key": "simulated", "operator": "Exists"}]}


def minutes(days, until=3600, every=60):
    """Return scrape times. They extend into the future, so that the history stays fresh during a test."""
    return np.arange(int(time.time() - days * DAY) // 60 * 60, time.time() + until, every)


class Operators:
    """Runs at most one operator, under the shipped ServiceAccount. Tests that use the same flags share it."""

    def __init__(self, box):
        self._box, self._argv, self.process = box, None, None
        self.kubeconfig = box.kubeconfig_for("verticalsizer", "verticalsizer")
        self.with_webhook = f"--webhook-url=https://127.0.0.1:{free_port()}"

    def ensure(self, *flags, command=COMMAND):
        if (command, flags) != self._argv or self.process.poll() is not None:
            self.stop()
            self._argv, self.process = (command, flags), self.spawn(*flags, command=command)
            self.process.wait_ready(lambda: "leading" in self.log())
        return self.process

    def spawn(self, *flags, command=COMMAND, kubeconfig=None):
        environment = {"KUBECONFIG": str(kubeconfig or self.kubeconfig)}
        return self._box.spawn("operator", [*command, "run", "--interval=1s", *flags], environment)

    def log(self):
        return self.process.log.read_text() if self.process else ""

    def stop(self):
        if self.process:
            self.process.stop()

    def clear_up(self):
        """Unregister the webhook that a killed operator left behind, so that the next test does not inherit it."""
        if self.process and self.process.poll() is not None:
            self._box.kubectl("patch", WEBHOOKS.plural, "verticalsizer", "--type=merge", '-p={"webhooks": []}')


class Stage:
    def __init__(self, box, prometheus, operators, prefix):
        self.box, self.prometheus, self.operators = box, prometheus, operators
        self.namespace = box.api.create("/api/v1/namespaces", {"metadata": {"generateName": prefix}})["metadata"][
            "name"
        ]
        self.core = f"/api/v1/namespaces/{self.namespace}"
        wait_until("the ServiceAccount", lambda: box.api.request("GET", f"{self.core}/serviceaccounts/default").ok)

    def close(self):
        """Delete the test's objects. The namespace stays, because deleting one takes longer than most tests."""
        for resource in (SIZERS, HORIZONTAL_SCALERS, OWNERS["CronJob"], *OWNERS.values()):
            self.box.api.delete(resource.path(self.namespace), {"propagationPolicy": "Background"})
        wait_until(
            "the pods to free their node",
            lambda: not self.box.api.delete(f"{self.core}/pods", {"gracePeriodSeconds": 1})["items"],
        )
        self.operators.clear_up()
        assert "Traceback" not in self.operators.log(), self.operators.log()

    def kubectl(self, *args, **options):
        return self.box.kubectl("--namespace", self.namespace, *args, **options)

    def apply(self, *objects):
        self.kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        for body in objects:
            if body["kind"] == "ResourceQuota":
                self.await_quota(body["metadata"]["name"])

    def await_quota(self, name):
        """Wait until the quota's status matches its spec. The API server enforces the status, not the spec."""

        def is_counted():
            quota = self.quota(name)
            return quota["status"].get("hard") == quota["spec"]["hard"] and "used" in quota["status"]

        wait_until("the quota's status", is_counted)

    def quota(self, name):
        return self.box.api.get(f"{self.core}/resourcequotas/{name}")

    def render_chart(self, release, *values):
        settings = [
            f"--set={each}" for each in ("crds.install=false", f"prometheus.url={self.prometheus.url}", *values)
        ]
        return helm("template", release, CHART, f"--namespace={self.namespace}", *settings).stdout

    def pods(self, app="web"):
        pods = self.box.api.get(f"{self.core}/pods?labelSelector=app={app}")["items"]
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def running(self, app="web", count=1):
        def ready():
            pods = self.pods(app)
            is_ready = [
                c["status"] for pod in pods for c in pod["status"].get("conditions", ()) if c["type"] == "Ready"
            ]
            return pods if len(pods) == count and is_ready == ["True"] * count else None

        return wait_until(f"{count} running pods of {app}", ready, 90)

    def sizes(self, app="web", container="app"):
        """Return the container's size in each pod, as the kubelet reports it."""
        statuses = [
            s
            for pod in self.pods(app)
            for key in ("initContainerStatuses", "containerStatuses")
            for s in pod["status"].get(key, ())
        ]
        return [size_of(status.get("resources", {})) for status in statuses if status["name"] == container]

    def container_statuses(self, app="web"):
        return [status for pod in self.pods(app) for status in pod["status"].get("containerStatuses", ())]

    def restarts(self, app="web"):
        return [status["restartCount"] for status in self.container_statuses(app)]

    def stays_up(self, app="web"):
        def runs():
            return [status["state"].get("running") for status in self.container_statuses(app)]

        before = runs()
        return before and all(before) and not time.sleep(6) and runs() == before

    def report_kill(self, pod):
        """Fake an OOM kill. This works on the simulated node, which keeps what a test writes into a pod's status."""
        path, now = f"{self.core}/pods/{pod['metadata']['name']}", pod_status.now()
        (status,) = self.box.api.get(path)["status"]["containerStatuses"]
        killed = {"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": now}}
        status |= {"lastState": killed, "restartCount": status["restartCount"] + 1}
        self.box.api.patch(f"{path}/status", {"status": {"containerStatuses": [status]}})

    def replace_pods(self, app="web"):
        self.box.api.request("DELETE", f"{self.core}/pods", params={"labelSelector": f"app={app}"})

    def classes(self, app="web"):
        return [pod["status"]["qosClass"] for pod in self.pods(app)]

    def create_pod(self, body, **params):
        answer = self.box.api.request("POST", f"{self.core}/pods", body, params=params)
        assert answer.ok, answer.text
        return answer.json()

    def cpu(self, app="web"):
        return [cpu for cpu, _ in self.sizes(app)]

    def write_usage(self, pod, millicores, mib, container="app", times=None, **labels):
        times = minutes(2) if times is None else times
        cores, memory = np.divide(millicores, 1000), np.multiply(mib, float(MIB))
        self.prometheus.write(cadvisor_series(self.namespace, pod, container, times, cores, memory, **labels))

    def start(self, body, millicores, mib, **history):
        """Apply a workload, wait for its pods, and write generated usage history for them."""
        self.apply(body)
        pods = self.running(body["metadata"]["name"], body["spec"].get("replicas", 1))
        for pod in pods:
            self.write_usage(pod["metadata"]["name"], millicores, mib, **history)
        return pods

    def operate(self, *objects, flags=(), webhook=False, **options):
        flags = [*flags, self.operators.with_webhook] if webhook else flags
        process = self.operators.ensure(f"--prometheus-url={self.prometheus.url}", *flags, **options)
        if webhook:  # A bare fraction is accepted only if the webhook has quoted it.
            probe = json.dumps(sizer("probe", cpu={"minAllowed": 0.5}))
            dry_run = ("create", "--dry-run=server", "-f", "-")
            wait_until("the webhook", lambda: not self.kubectl(*dry_run, stdin=probe, check=False).returncode)
        if objects:
            self.apply(*objects)
        return process

    def sizer(self, name="sizer"):
        return self.box.api.get(SIZERS.path(self.namespace, name))

    def status(self, name="sizer"):
        body = self.sizer(name)
        is_current = body.get("status", {}).get("observedGeneration") == body["metadata"]["generation"]
        return Status(body["status"]) if is_current else None

    def await_status(self, name="sizer", *, where=lambda status: True, timeout=60, **conditions):
        def matching():
            status = self.status(name)
            return (
                status
                if status and all(status[t] == value for t, value in conditions.items()) and where(status)
                else None
            )

        try:
            return wait_until(f"{conditions}", matching, timeout)
        except TimeoutError as error:
            status = json.dumps(self.sizer(name).get("status"), indent=1)[:10_000]
            raise AssertionError(f"{error}\n{status}\n{self.operators.log()[-2000:]}") from None

    def await_sized(self, name="sizer", **options):
        return self.await_status(name, Sized="True AtTarget", **options)

    def await_canary(self, name="sizer"):
        """Wait until the canary period ends, after which new pods get the smaller size too."""
        (workload,) = self.await_sized(name).body["workloads"]
        end = parse_time(workload["guards"]["trial"]["endTime"])
        wait_until("the trial to end", lambda: time.time() > end)

    def events(self, reason):
        return self.box.api.get(f"{self.core}/events?fieldSelector=reason={reason}")["items"]

    def pod_changes(self, since):
        """Return every state that any pod has had since this resourceVersion, by replaying a watch."""
        params = {"watch": "true", "resourceVersion": since, "timeoutSeconds": 1}
        return [
            json.loads(line)["object"]
            for line in self.box.api.request("GET", f"{self.core}/pods", params=params).iter_lines()
        ]

    def evictions(self):
        return sum(event["involvedObject"]["kind"] == "Pod" for event in self.events("Evicted"))

    def pod_versions(self):
        """Return each pod's generation. One that is being deleted is left out, since it may vanish at any moment."""
        pods = (pod["metadata"] for pod in self.box.api.get(f"{self.core}/pods")["items"])
        return {f"pod/{pod['name']}": pod["generation"] for pod in pods if "deletionTimestamp" not in pod}

    def versions(self):
        """Return version numbers that change with any write to a pod's spec or to a sizer."""
        sizers = (sizer["metadata"] for sizer in self.box.api.get(SIZERS.path(self.namespace))["items"])
        return self.pod_versions() | {f"vsz/{sizer['name']}": sizer["resourceVersion"] for sizer in sizers}

    def assert_quiet(self, seconds=3):
        before = self.versions()
        time.sleep(seconds)
        after = self.versions()
        assert after == before, f"{before} became {after}"
