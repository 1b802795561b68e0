"""Generates pod templates with as many fields as a production pod has. Parsing them is much of an operator's work."""

import hashlib

from sandbox import IMAGE
from sandbox.api import Json

_ENV_VARIABLES = 17


def pod_template(app: str, resources: Json) -> Json:
    """Return a template with one container, `app`, and the label `app`.

    A running pod of it is about 10 KB of JSON on the API server, with its status and `managedFields`.
    """
    digest = hashlib.sha256(app.encode()).hexdigest()
    labels = {
        "app": app,
        "app.kubernetes.io/name": app,
        "app.kubernetes.io/instance": f"{app}-production",
        "app.kubernetes.io/version": "2.14.3",
        "app.kubernetes.io/component": "backend",
        "app.kubernetes.io/managed-by": "Helm",
        "helm.sh/chart": "service-1.8.0",
    }
    annotations = {
        "checksum/config": digest,
        "checksum/secret": digest[::-1],
        "prometheus.io/scrape": "true",
        "prometheus.io/port": "9090",
    }
    spec = {
        "containers": [_container(app, resources, digest)],
        "securityContext": {"runAsNonRoot": True, "runAsUser": 10001, "seccompProfile": {"type": "RuntimeDefault"}},
        "volumes": [
            {"name": "config", "configMap": {"name": f"{app}-config"}},
            {"name": "tls", "secret": {"secretName": f"{app}-tls"}},
            {"name": "tmp", "emptyDir": {}},
        ],
    }
    return {"metadata": {"labels": labels, "annotations": annotations}, "spec": spec}


def _container(app: str, resources: Json, digest: str) -> Json:
    env: list[Json] = [
        {"name": f"SERVICE_SETTING_{index:02}", "value": digest[index : index + 24]} for index in range(_ENV_VARIABLES)
    ]
    env.append({"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}})
    env.append({"name": "DATABASE_PASSWORD", "valueFrom": {"secretKeyRef": {"name": app, "key": "password"}}})
    return {
        "name": "app",
        "image": IMAGE,
        "resources": resources,
        "env": env,
        "ports": [{"name": "http", "containerPort": 8080}, {"name": "metrics", "containerPort": 9090}],
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": "http"}},
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": "http"}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [
            {"name": "config", "mountPath": "/etc/app", "readOnly": True},
            {"name": "tls", "mountPath": "/etc/tls", "readOnly": True},
            {"name": "tmp", "mountPath": "/tmp"},
        ],
    }
