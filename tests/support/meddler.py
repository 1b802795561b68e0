"""A third-party mutating webhook for tests, such as a sidecar injector."""

import base64
import json
import ssl
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sandbox import wait_until
from tests.support import manifests as m
from verticalsizer.client.api_resources import WEBHOOKS
from verticalsizer.webhook.certificate import ServingCertificate, merged_bundle


@contextmanager
def meddling(stage, patch_for, *, refusal=None, resizes=False, once=False):
    """Register a webhook that answers each new pod with the JSON patch that `patch_for` returns for it.

    It runs after ours, because webhooks are called in order of name. With `resizes`, it is also called for resizes.
    With `refusal`, which is a Status object, it rejects every resize with that. With `once`, the API server does not
    call it again after a later change.
    """
    calls, seen = [], [("pods", "CREATE"), *[("pods/resize", "UPDATE")] * bool(resizes or refusal)]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            calls.append(request["uid"])
            patch = base64.b64encode(json.dumps(patch_for(request["object"])).encode()).decode()
            review["response"] = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": patch}
            if refusal and request.get("subResource"):
                review["response"] = {"uid": request["uid"], "allowed": False, "status": refusal}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body := json.dumps(review).encode())))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    identity, path = (
        ServingCertificate.issue("127.0.0.1", "meddler", 3600, time.time()),
        stage.box.directory / "meddler.pem",
    )
    path.write_bytes(identity.pem)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(path)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        bundle = base64.b64encode(merged_bundle(b"", [identity], 0)).decode()
        webhook = {
            "name": "meddler.example.org",
            "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": bundle},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "resources": [resource], "operations": [operation]}
                for resource, operation in seen
            ],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": stage.namespace}},
            "reinvocationPolicy": "Never" if once else "IfNeeded",
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        stage.box.api.create(WEBHOOKS.path(), {"metadata": {"name": "zz-meddler"}, "webhooks": [webhook]})
        try:
            probe = m.pod("probe", m.container("app", "10m"))
            wait_until("the meddler", lambda: stage.create_pod(probe, dryRun="All") and calls)
            yield
        finally:
            stage.box.api.delete(WEBHOOKS.path(None, "zz-meddler"))
            server.shutdown()


def injecting(sidecar):
    def patch_for(pod):
        inits = pod["spec"].get("initContainers", [])
        is_there = any(container["name"] == sidecar["name"] for container in inits)
        return [] if is_there else [{"op": "add", "path": "/spec/initContainers", "value": [*inits, sidecar]}]

    return patch_for
