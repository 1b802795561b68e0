"""Shorthand for writing Kubernetes objects. A size is written as "REQUEST", "REQUEST/LIMIT" or "/LIMIT"."""

from sandbox import IMAGE

FIT = {"cpu": {"limitPolicy": "Fit"}, "memory": {"limitPolicy": "Fit"}}


def container(name="app", cpu=None, memory=None, *, load=None, **fields):
    resources = {}
    for resource, written in (("cpu", cpu), ("memory", memory)):
        for side, amount in zip(("requests", "limits"), (written or "").split("/"), strict=False):
            if amount:
                resources.setdefault(side, {})[resource] = amount
    command = {"command": ["load", *map(str, load)]} if load else {}
    return {"name": name, "image": IMAGE, "resources": resources, **command, **fields}


def sidecar(name="proxy", cpu=None, memory=None, **fields):
    return container(name, cpu, memory, restartPolicy="Always", **fields)


def init(name="setup", cpu=None, memory=None):
    return container(name, cpu, memory, command=["true"])


def restarts_on(resource):
    return {"resizePolicy": [{"resourceName": resource, "restartPolicy": "RestartContainer"}]}


def size_of(resources):
    """Return `resources` in the shorthand that `container` takes, such as ("100m/200m", "64Mi")."""
    sides = [resources.get(side, {}) for side in ("requests", "limits")]
    return tuple("/".join(side.get(name, "") for side in sides).rstrip("/") or None for name in ("cpu", "memory"))


def pod_spec(*containers, inits=(), **fields):
    spec = {"containers": list(containers), "terminationGracePeriodSeconds": 1, "automountServiceAccountToken": False}
    return spec | ({"initContainers": list(inits)} if inits else {}) | fields


def pod(name, *containers, labels=None, **fields):
    metadata = {"name": name, "labels": {"app": name, **(labels or {})}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec(*containers, **fields)}


def workload(kind, name, *containers, replicas=1, labels=None, annotations=None, spec=None, **fields):
    metadata = {"labels": {"app": name, **(labels or {})}, "annotations": annotations or {}}
    template = {"metadata": metadata, "spec": pod_spec(*containers, **fields)}
    if kind in ("Job", "CronJob"):
        template["spec"]["restartPolicy"] = "Never"
        body = {"template": template}
        if kind == "CronJob":
            body = {"schedule": "0 3 29 2 *", "jobTemplate": {"spec": body}}
    else:
        body = {"selector": {"matchLabels": {"app": name}}, "template": template}
        body |= {} if kind == "DaemonSet" else {"replicas": replicas}
    group = "batch" if kind in ("Job", "CronJob") else "apps"
    return {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": name}, "spec": body | (spec or {})}


def deployment(name, *containers, surge=0, **fields):
    strategy = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": 0 if surge else 1}}
    return workload("Deployment", name, *containers, spec={"strategy": strategy}, **fields)


def sizer(name="sizer", app=None, **spec):
    selector = {"matchLabels": {"app": app}} if app else {}
    head = {"apiVersion": "verticalsizer.io/v1alpha1", "kind": "VerticalSizer", "metadata": {"name": name}}
    return head | {"spec": {"selector": selector, **spec}}


def quota(name, hard, *scopes, classes=None):
    """Return a ResourceQuota. `classes` is a PriorityClass scope's operator and values, such as ("In", "high")."""
    spec = {"hard": hard, **({"scopes": list(scopes)} if scopes else {})}
    if classes:
        operator, *values = classes
        expression = {"scopeName": "PriorityClass", "operator": operator, **({"values": values} if values else {})}
        spec["scopeSelector"] = {"matchExpressions": [expression]}
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": name}, "spec": spec}


def hpa(app, resource="cpu", *, name=None, container=None, target=None, external=False, least=2, most=10):
    source = {"name": resource, "target": target or {"type": "Utilization", "averageUtilization": 80}}
    metric = {"type": "Resource", "resource": source}
    if container:
        metric = {"type": "ContainerResource", "containerResource": source | {"container": container}}
    queue = {"metric": {"name": "s0-queue"}, "target": {"type": "AverageValue", "averageValue": "5"}}
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": app},
        "minReplicas": least,
        "maxReplicas": most,
        "metrics": [{"type": "External", "external": queue}] * external + [metric],
    }
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": name or app},
        "spec": spec,
    }


def disruption_budget(app, **spec):
    spec |= {"selector": {"matchLabels": {"app": app}}}
    return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": app}, "spec": spec}


def limit_range(name, type="Container", **item):
    spec = {"limits": [{"type": type, **item}]}
    return {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": name}, "spec": spec}


PRIORITIES = {"high": 1000, "patient": 500, "low": 10}


def priority_classes():
    return [
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value}
        | ({"preemptionPolicy": "Never"} if name == "patient" else {})
        for name, value in PRIORITIES.items()
    ]


def cluster_sizer(name="fleet", namespaces=None, **spec):
    selector = {"matchLabels": namespaces} if namespaces else {}
    return sizer(name, namespaceSelector=selector, **spec) | {"kind": "ClusterVerticalSizer"}
