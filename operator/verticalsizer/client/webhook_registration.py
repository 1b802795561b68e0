"""Creates and maintains our MutatingWebhookConfiguration.

We do not let Kopf manage it, because Kopf's would deny requests when the webhook fails, wait 30 seconds for it, and
cover every namespace.
"""

import base64
import re
import secrets
from collections.abc import Callable
from http import HTTPStatus

from verticalsizer.api.sizer import GROUP, VERSION
from verticalsizer.api.slice import SLICE_KIND
from verticalsizer.client.api import Api, ApiError
from verticalsizer.client.api_resources import CLUSTER_SIZERS, PODS, SIZERS, SLICES, WEBHOOKS, ApiResource
from verticalsizer.client.install_scope import Install
from verticalsizer.kube.sizes import Json

TIMEOUT = 2  # Seconds.
POD_HOOK, SIZER_HOOK, PROBE_HOOK = "pods", "sizers", "probe"
PROBE_ANSWER = -1  # The `observedGeneration` that the probe webhook sets, to show that it was called.
_NAMESPACE_LABEL = "kubernetes.io/metadata.name"
_SECRET_BYTES = 24
_POD_HOOK_ADDRESS = re.compile(rf"(?P<base>.*)/(?P<secret>[0-9a-f]{{{2 * _SECRET_BYTES}}})/{POD_HOOK}")


class Registration:
    def __init__(self, api: Api, install: Install, url: str | None) -> None:
        """If `url` is None, the API server reaches the webhook through the install's Service."""
        self._api, self._install, self._url = api, install, url and url.rstrip("/")
        self._path = WEBHOOKS.path(None, install.name)
        self._applied: tuple[str | None, bytes, str | None] | None = None
        # The first part of each webhook's path. Whoever does not know it gets no answer.
        self.secret = secrets.token_hex(_SECRET_BYTES)

    def ensure(self, new_bundle: Callable[[bytes], bytes], *, is_leader: bool) -> None:
        """Bring the configuration up to date. It is written only if something has changed.

        `new_bundle` is given the registered CA bundle, and returns the one to register. If replicas serve at different
        URLs, only the leader replaces the URL that is registered. A secret that is registered is kept, so that all
        replicas come to share one.
        """
        version, present = self._read_current()
        registered_url, secret = _url_and_secret(present)
        self.secret = secret or self.secret
        bundle = new_bundle(base64.b64decode(present.get("caBundle", "")))
        url = self._url if is_leader or not self._url else registered_url or self._url
        if (version, bundle, url) != self._applied:
            self._applied = (self._apply(self._webhooks(bundle, url), version), bundle, url)

    def withdraw(self) -> None:
        """Remove our webhooks from the configuration, if they point at this replica's URL."""
        version, present = self._read_current()
        if _url_and_secret(present)[0] == self._url:
            self._apply([], version)

    def _read_current(self) -> tuple[str | None, Json]:
        """Return the configuration's resource version and the `clientConfig` of its first webhook, if it exists."""
        try:
            present = self._api.call("GET", self._path)
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return None, {}
        return present["metadata"]["resourceVersion"], (present.get("webhooks") or [{}])[0].get("clientConfig", {})

    def is_serving(self, namespace: str) -> bool:
        """Whether the API server can reach our webhook.

        To find out, we create an empty slice as a dry run, which only our probe webhook would change.
        """
        body = {"apiVersion": f"{GROUP}/{VERSION}", "kind": SLICE_KIND, "metadata": {"generateName": "probe-"}}
        answer = self._api.call("POST", SLICES.path(namespace), body, query={"dryRun": "All"})
        return bool(answer.get("observedGeneration") == PROBE_ANSWER)

    def _apply(self, webhooks: list[Json], version: str | None) -> str:
        body = {
            "apiVersion": f"{WEBHOOKS.group}/{WEBHOOKS.version}",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": self._install.name} | ({"resourceVersion": version} if version else {}),
            "webhooks": webhooks,
        }
        query = {"fieldManager": "verticalsizer", "force": "true"}
        applied = self._api.call("PATCH", self._path, body, query=query, content_type="application/apply-patch+yaml")
        return str(applied["metadata"]["resourceVersion"])

    def _webhooks(self, bundle: bytes, url: str | None) -> list[Json]:
        install = self._install
        namespaces = [{"key": _NAMESPACE_LABEL, "operator": "NotIn", "values": install.ignored_namespaces}]
        namespaces += (
            [{"key": _NAMESPACE_LABEL, "operator": "In", "values": list(install.only)}] if install.only else []
        )

        def address(hook: str) -> Json:
            path = f"/{self.secret}/{hook}"
            service = {"namespace": install.own_namespace, "name": install.name, "path": path}
            return {"url": url + path} if url else {"service": service}

        def webhook(hook: str, resources: list[ApiResource], *operations: str, **fields: object) -> Json:
            rule = {"apiGroups": [resources[0].group], "apiVersions": [resources[0].version]}
            rule["resources"] = [each.plural for each in resources]
            return {
                "name": f"{hook}.{GROUP}",
                "clientConfig": {**address(hook), "caBundle": base64.b64encode(bundle).decode()},
                "rules": [{**rule, "operations": list(operations)}],
                "namespaceSelector": {"matchExpressions": namespaces},
                "failurePolicy": "Ignore",
                "timeoutSeconds": TIMEOUT,
                "sideEffects": "NoneOnDryRun",
                "admissionReviewVersions": ["v1"],
                **fields,
            }

        dry_runs = [{"name": "dry-run", "expression": "request.dryRun == true"}]
        return [
            # The pod webhook is invoked again if a later webhook changes the pod, so that it sees injected sidecars.
            webhook(POD_HOOK, [PODS], "CREATE", reinvocationPolicy="IfNeeded"),
            webhook(SIZER_HOOK, [SIZERS] if install.only else [SIZERS, CLUSTER_SIZERS], "CREATE", "UPDATE"),
            webhook(PROBE_HOOK, [SLICES], "CREATE", matchConditions=dry_runs),
        ]


def _url_and_secret(client_config: Json) -> tuple[str, str]:
    """Return the base URL and the secret in a webhook's address. Each is empty if the address has none."""
    address = _POD_HOOK_ADDRESS.fullmatch(client_config.get("url") or client_config.get("service", {}).get("path", ""))
    return (address["base"], address["secret"]) if address else ("", "")
