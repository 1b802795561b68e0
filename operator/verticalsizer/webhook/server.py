"""Serves the API server's admission requests. Whatever goes wrong, the object is admitted.

Kopf's server is not used here. It takes four times the CPU for a request, which loses most of a burst of pods. It also
denies a request whose handler fails, and refuses one over 1 MiB, such as an edit of a large sizer.
"""

import asyncio
import base64
import hmac
import logging
import ssl
import time
from collections.abc import Callable
from tempfile import NamedTemporaryFile
from typing import Any

import orjson
from aiohttp import web

from verticalsizer.client.api import ApiError
from verticalsizer.client.webhook_registration import POD_HOOK, PROBE_ANSWER, PROBE_HOOK, SIZER_HOOK, TIMEOUT
from verticalsizer.kube.sizes import Json
from verticalsizer.webhook.edits import pod_patch, sizer_patch
from verticalsizer.webhook.load_shedding import WaitingLine
from verticalsizer.webhook.messages import AdmissionResult, Answered, Identity
from verticalsizer.webhook.pod_admission import PodAdmission

log = logging.getLogger(__name__)
_MAX_REVIEW_BYTES = 8 * 2**20  # The review of an update holds the object twice.
_BACKLOG = 2048  # In a burst, the API server opens a connection for each pod at once.
_DEADLINE = 0.8 * TIMEOUT


class WebhookServer:
    def __init__(self, pods: PodAdmission, report: Callable[[Answered], None]) -> None:
        self._pods, self._report, self._line = pods, report, WaitingLine(longest_wait=0.6 * TIMEOUT)
        application = web.Application(client_max_size=_MAX_REVIEW_BYTES)
        application.router.add_post(f"/{{secret}}/{{hook:{POD_HOOK}|{SIZER_HOOK}|{PROBE_HOOK}}}", self._review)
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)

    def set_identity(self, identity: Identity) -> None:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        with NamedTemporaryFile(buffering=0) as file:  # Python can load a key only from a file.
            file.write(identity.pem)
            context.load_cert_chain(file.name)
        self._context, self._secret = context, identity.secret

    async def listen(self, host: str, port: int) -> None:
        # Each TLS handshake picks up the newest certificate, so a renewal does not close any connection.
        self._context.sni_callback = lambda connection, *_: setattr(connection, "context", self._context)
        await self._runner.setup()
        await web.TCPSite(self._runner, host or None, port, ssl_context=self._context, backlog=_BACKLOG).start()

    async def close(self) -> None:
        await self._runner.cleanup()

    async def _review(self, http_request: web.Request) -> web.Response:
        # Only the API server reads the secret from the registration. To anyone else, nothing is served here.
        if not hmac.compare_digest(ascii(http_request.match_info["secret"]), ascii(self._secret)):
            raise web.HTTPNotFound
        arrived, hook = time.monotonic(), http_request.match_info["hook"]
        try:
            request = orjson.loads(await http_request.read())["request"]
            response: dict[str, Any] = {"uid": request["uid"], "allowed": True}
        except (ValueError, KeyError, TypeError, ConnectionError):
            raise web.HTTPBadRequest(text="This is not an AdmissionReview.") from None

        if hook == POD_HOOK:
            result, patch = await self._size_pod(request, arrived)
            self._report(Answered(result, time.monotonic() - arrived))
        elif hook == SIZER_HOOK:
            patch = sizer_patch(request["object"])
        else:
            patch = [{"op": "add", "path": "/observedGeneration", "value": PROBE_ANSWER}]
        if patch:
            response |= {"patchType": "JSONPatch", "patch": base64.b64encode(orjson.dumps(patch)).decode()}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
        return web.Response(body=orjson.dumps(review), content_type="application/json")

    async def _size_pod(self, request: Json, arrived: float) -> tuple[AdmissionResult, list[Json]]:
        namespace = request.get("namespace", "")
        if not self._pods.has_sizer(namespace):
            return "unchanged", []
        if not self._pods.knows_rules_of(namespace):
            return "failed", []
        if not await self._line.wait_for_turn():
            return "shed", []
        try:
            async with asyncio.timeout(_DEADLINE - (time.monotonic() - arrived)):
                new = await self._pods.size(namespace, request["object"], dry_run=bool(request.get("dryRun")))
            patch = pod_patch(request["object"], new) if new else []
        except TimeoutError:
            return "shed", []
        except Exception as error:
            log.warning("%s: admitted a pod unchanged: %r", namespace, error, exc_info=not isinstance(error, ApiError))
            return "failed", []
        return "sized" if new and new.sizes != new.template else "unchanged", patch
