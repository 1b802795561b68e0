"""Our MutatingWebhookConfiguration. Kopf's own would deny on failure, wait 30 s and see every namespace."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus

from verticalsizer.cluster.api import Api, ApiError
from verticalsizer.cluster.resources import PODS, SIZERS, WEBHOOK_NAME, WEBHOOKS, ApiResource
from verticalsizer.model.sizer import GROUP, Sizer
from verticalsizer.model.sizes import Json

TIMEOUT = 2  # seconds
POD_HOOK, SIZER_HOOK, PROBE_HOOK = "pods", "sizers", "probe"
PROBE_ANSWER = -1
_PATH = WEBHOOKS.path(None, WEBHOOK_NAME)


@dataclass(frozen=True, slots=True)
class Endpoint:
    own_namespace: str
    url: str | None  # or else the Service in that namespace

    @property
    def unseen_namespaces(self) -> list[str]:
        return sorted({"kube-system", self.own_namespace})

    def client_config(self, hook: str) -> Json:
        if self.url:
            return {"url": f"{self.url.rstrip('/')}/{hook}"}
        return {"service": {"namespace": self.own_namespace, "name": WEBHOOK_NAME, "path": f"/{hook}"}}


class Registration:
    def __init__(self, api: Api, endpoint: Endpoint) -> None:
        self._api, self._endpoint = api, endpoint
        self._applied: tuple[str | None, bytes] | None = None

    def ensure(self, new_bundle: Callable[[bytes], bytes]) -> None:
        """Writes only if the configuration or the bundle has changed."""
        try:
            present = self._api.call("GET", _PATH)
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            present = {"metadata": {}}
        version = present["metadata"].get("resourceVersion")
        bundle = new_bundle(
            base64.b64decode((present.get("webhooks") or [{}])[0].get("clientConfig", {}).get("caBundle", ""))
        )
        if (version, bundle) != self._applied:
            self._applied = (self._apply(self._webhooks(bundle), version), bundle)

    def withdraw(self) -> None:
        self._apply([], None)

    def is_serving(self, namespace: str, sizer: Sizer) -> bool:
        """Whether the API server reaches us. It is asked for a dry run that only our webhook would change."""
        path, patch = SIZERS.path(namespace, sizer.name, "status"), {"status": {"observedGeneration": 0}}
        answer = self._api.call(
            "PATCH", path, patch, query={"dryRun": "All"}, content_type="application/merge-patch+json"
        )
        return bool(answer["status"]["observedGeneration"] == PROBE_ANSWER)

    def _apply(self, webhooks: list[Json], version: str | None) -> str:
        body = {
            "apiVersion": f"{WEBHOOKS.group}/{WEBHOOKS.version}",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": WEBHOOK_NAME} | ({"resourceVersion": version} if version else {}),
            "webhooks": webhooks,
        }
        query = {"fieldManager": "verticalsizer", "force": "true"}
        applied = self._api.call("PATCH", _PATH, body, query=query, content_type="application/apply-patch+yaml")
        return str(applied["metadata"]["resourceVersion"])

    def _webhooks(self, bundle: bytes) -> list[Json]:
        unseen = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": self._endpoint.unseen_namespaces}

        def webhook(hook: str, resource: ApiResource, *operations: str, **fields: object) -> Json:
            rule = {"apiGroups": [resource.group], "apiVersions": [resource.version], "resources": [resource.plural]}
            return {
                "name": f"{hook}.{GROUP}",
                "clientConfig": {**self._endpoint.client_config(hook), "caBundle": base64.b64encode(bundle).decode()},
                "rules": [{**rule, "operations": list(operations)}],
                "namespaceSelector": {"matchExpressions": [unseen]},
                "failurePolicy": "Ignore",
                "timeoutSeconds": TIMEOUT,
                "sideEffects": "NoneOnDryRun",
                "admissionReviewVersions": ["v1"],
                **fields,
            }

        dry_runs = [{"name": "dry-run", "expression": "request.dryRun == true"}]
        return [
            webhook(POD_HOOK, PODS, "CREATE", reinvocationPolicy="IfNeeded"),  # again, for injected sidecars
            webhook(SIZER_HOOK, SIZERS, "CREATE", "UPDATE"),
            webhook(PROBE_HOOK, SIZERS.sub("status"), "UPDATE", matchConditions=dry_runs),
        ]
