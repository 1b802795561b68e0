"""Checks the first three rules of docs/architecture.md against the objects in the API server."""

from kubernetes.utils import parse_quantity

from sandbox import wait_until
from tests.support.versions import LOWERS_MEMORY_LIMITS
from verticalsizer.client.api_resources import OWNERS, SIZERS


def amount(spec, line):
    side, resource = line.split(".")
    return sum(parse_quantity(c["resources"].get(side, {}).get(resource, 0)) for c in spec["containers"])


def covers(quota, spec):
    expressions = quota["spec"].get("scopeSelector", {}).get("matchExpressions", ())
    return all(spec.get("priorityClassName") in expression["values"] for expression in expressions)


def overdrafts(quotas, specs):
    """Return by how much these pod specs exceed each resource of each quota."""
    return {
        (quota["metadata"]["name"], line): max(
            sum(amount(spec, line) for spec in specs if covers(quota, spec)) - parse_quantity(hard), 0
        )
        for quota in quotas
        for line, hard in quota["spec"]["hard"].items()
    }


def templates_of(deployments):
    return {each["metadata"]["name"]: each["spec"]["template"]["spec"] for each in deployments}


class Rules:
    """Supports Deployments with plain containers, under quotas that are unscoped or list their priority classes."""

    def __init__(self, stage):
        self.stage = stage

    def read(self):
        stage, get = self.stage, self.stage.box.api.get
        pods = [pod for pod in get(f"{stage.core}/pods")["items"] if "deletionTimestamp" not in pod["metadata"]]
        apps = f"/apis/apps/v1/namespaces/{stage.namespace}"
        return pods, get(f"{apps}/deployments")["items"], get(f"{stage.core}/resourcequotas")["items"]

    def check(self, allowed_classes):
        """Assert the rules. `allowed_classes` holds each app's own QoS class, and any that a sizer names for it."""
        try:
            wait_until("every replica that fits at its template's size", self.no_replica_is_lost, 90)
        except TimeoutError as error:
            state = self.stage.kubectl("get", "deploy,quota,vsz", "-o=wide").stdout
            raise AssertionError(f"{error}\n{state}") from None
        for pod in self.read()[0]:
            assert pod["status"]["qosClass"] in allowed_classes[pod["metadata"]["labels"]["app"]]
        assert not (refused := [event["message"] for event in self.stage.events("ResizeRefused")]), refused

    def overdrawn(self):
        pods, _, quotas = self.read()
        return overdrafts(quotas, [pod["spec"] for pod in pods])

    def grown_past_quota(self, since):
        """Return the pods that exceeded a quota after the listing `since`, by a resize or a size above the template.

        Pods at their template's size are left out, because the API server itself can admit too many of them
        (kubernetes#123434).
        """
        _, deployments, quotas = self.read()
        templates, specs, grown = templates_of(deployments), {}, []
        changes = self.stage.pod_changes(since["metadata"]["resourceVersion"])
        for index, pod in enumerate([*since["items"], *changes]):
            metadata = pod["metadata"]
            earlier = specs.pop(metadata["uid"], templates[metadata["labels"]["app"]])
            if "deletionTimestamp" in metadata:
                continue
            without_growth = overdrafts(quotas, [*specs.values(), earlier])
            specs[metadata["uid"]] = pod["spec"]
            is_worse = any(over > without_growth[line] for line, over in overdrafts(quotas, specs.values()).items())
            if is_worse and index >= len(since["items"]):
                grown.append(metadata["name"])
        return grown

    def no_replica_is_lost(self):
        """Return whether sizing has cost no Deployment a replica.

        That is so if each Deployment is complete or would be just as stuck had we given back all growth, or if a
        missing pod would now be admitted.
        """
        pods, deployments, quotas = self.read()
        sizers = self.stage.box.api.get(SIZERS.path(self.stage.namespace))["items"]
        advised = {
            each["spec"]["selector"]["matchLabels"]["app"] for each in sizers if each["spec"]["mode"] == "Recommend"
        }
        templates = templates_of(deployments)

        def without_growth(pod, line):
            app, held = pod["metadata"]["labels"]["app"], amount(pod["spec"], line)
            stays = app in advised or (line == "limits.memory" and not LOWERS_MEMORY_LIMITS)
            return held if stays else min(held, amount(templates[app], line))

        def fits_one_more(spec):
            return all(
                sum(without_growth(pod, line) for pod in pods if covers(quota, pod["spec"])) + amount(spec, line)
                <= parse_quantity(hard)
                for quota in quotas
                if covers(quota, spec)
                for line, hard in quota["spec"]["hard"].items()
            )

        def is_complete(deployment):
            status, wanted = deployment["status"], deployment["spec"]["replicas"]
            is_seen = status.get("observedGeneration") == deployment["metadata"]["generation"]
            return is_seen and all(
                status.get(key, 0) == wanted for key in ("replicas", "updatedReplicas", "readyReplicas")
            )

        # A ReplicaSet whose pod was refused backs off for minutes, so use a dry run to see whether its next attempt
        # will succeed.
        stuck = [each["spec"]["template"]["spec"] for each in deployments if not is_complete(each)]
        return not any(map(fits_one_more, stuck)) or any(map(self.would_be_admitted, self.refused_replica_sets()))

    def refused_replica_sets(self):
        replica_sets = self.stage.box.api.get(OWNERS["ReplicaSet"].path(self.stage.namespace))["items"]
        return [each for each in replica_sets if each["status"].get("conditions") and each["spec"]["replicas"]]

    def would_be_admitted(self, replica_set):
        return self.try_new_pod(replica_set).ok

    def try_new_pod(self, replica_set):
        """Create a pod of this ReplicaSet in a dry run, and return the API server's response."""
        metadata, template = replica_set["metadata"], replica_set["spec"]["template"]
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "controller": True}
        owner |= {key: metadata[key] for key in ("name", "uid")}
        own = {"generateName": f"{metadata['name']}-", "ownerReferences": [owner]}
        pod = template | {"metadata": template["metadata"] | own}
        return self.stage.box.api.request("POST", f"{self.stage.core}/pods", pod, params={"dryRun": "All"})
