"""Test cases for `import-vpa`: a VPA's spec, the sizer spec that it should become, and phrases of its remarks."""


def vpa(name="web", kind="Deployment", api_version="apps/v1", **spec):
    target = {"apiVersion": api_version, "kind": kind, "name": name}
    head = {"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler", "metadata": {"name": name}}
    return head | {"spec": {"targetRef": target, **spec}}


def policies(*containers):
    return {"resourcePolicy": {"containerPolicies": [{"containerName": "*", **each} for each in containers]}}


OFF, KEEP = {"managed": False}, {"limitPolicy": "Keep"}
CASES = {
    "no policy is Recreate": ({}, {}, []),
    "Off": ({"updatePolicy": {"updateMode": "Off"}}, {"mode": "Recommend"}, []),
    "Off without its quotes": ({"updatePolicy": {"updateMode": False}}, {"mode": "Recommend"}, []),
    "Initial": ({"updatePolicy": {"updateMode": "Initial"}}, {"mode": "Initial"}, []),
    "InPlace": ({"updatePolicy": {"updateMode": "InPlace"}}, {"mode": "InPlace"}, []),
    "one replica": ({"updatePolicy": {"updateMode": "Auto", "minReplicas": 1}}, {"evictSoleReplica": True}, []),
    "many replicas": ({"updatePolicy": {"minReplicas": 5}}, {}, ["updatePolicy.minReplicas has no equivalent"]),
    "bounds": (
        policies({"minAllowed": {"cpu": 0.5, "memory": "50Mi"}, "maxAllowed": {"cpu": 2}}),
        {"cpu": {"minAllowed": "0.5", "maxAllowed": "2"}, "memory": {"minAllowed": "50Mi"}},
        ["bounds the limit too"],
    ),
    "bounds of nothing": (
        policies({"minAllowed": {"memory": 0}, "maxAllowed": {"cpu": 0}}),
        {"memory": {"minAllowed": "1M"}},
        [],
    ),
    "a maximum under our default minimum": (
        policies({"maxAllowed": {"memory": "20Mi"}, "controlledValues": "RequestsOnly"}),
        {"cpu": KEEP, "memory": {"minAllowed": "20Mi", "maxAllowed": "20Mi", **KEEP}},
        [],
    ),
    "one resource": (policies({"controlledResources": ["memory"]}), {"cpu": OFF}, []),
    "a container off": (
        policies({"containerName": "proxy", "mode": "Off"}),
        {"containers": [{"name": "proxy", **OFF}]},
        [],
    ),
    "all off but one": (
        policies({"mode": "Off"}, {"containerName": "app"}),
        {
            "cpu": OFF,
            "memory": OFF,
            "containers": [{"name": "app", "cpu": {"managed": True}, "memory": {"managed": True}}],
        },
        [],
    ),
    "a container does not inherit from *": (
        policies({"minAllowed": {"cpu": "1"}, "maxAllowed": {"cpu": "2"}}, {"containerName": "app"}),
        {
            "cpu": {"minAllowed": "1", "maxAllowed": "2"},
            "containers": [{"name": "app", "cpu": {"minAllowed": "10m", "maxAllowed": "10000"}}],
        },
        ["bounds the limit too", "stands for none"],
    ),
    "whatever else is named": (
        {"recommenders": [{"name": "frugal"}], "novelty": 1}
        | policies({"oomBumpUpRatio": "1.5", "minAllowed": {"gpu": 1}, "controlledValues": "RequestsAndLimits"}),
        {},
        ["recommenders has", "novelty has", "oomBumpUpRatio has", "minAllowed.gpu has", "template's ratio"],
    ),
}
