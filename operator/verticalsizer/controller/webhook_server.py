"""Serves our webhooks on Kopf's admission server.

Kopf denies a request if its handler raises an exception, so none of these handlers may raise one.
"""

import asyncio
import copy
import logging
import time
from collections.abc import Callable
from typing import Any

import kopf

from verticalsizer.client.api import ApiError
from verticalsizer.client.api_resources import CLUSTER_SIZERS, PODS, REPORTS, SIZERS
from verticalsizer.client.webhook_registration import POD_HOOK, PROBE_ANSWER, PROBE_HOOK, SIZER_HOOK, TIMEOUT
from verticalsizer.controller.options import Address
from verticalsizer.controller.right_of_way import RightOfWay
from verticalsizer.telemetry.metrics import ADMISSIONS
from verticalsizer.webhook.cert_rotator import CertRotator
from verticalsizer.webhook.edits import quote_fractions, resize_pod
from verticalsizer.webhook.pod_admission import PodAdmission

log = logging.getLogger(__name__)
_MAX_REVIEW_BYTES = 8 * 2**20


def admission_server(address: Address, cert_rotator: CertRotator, right_of_way: RightOfWay) -> kopf.WebhookServer:
    """Return Kopf's webhook server, changed to give admissions priority and to accept larger requests."""

    class Server(kopf.WebhookServer):
        @staticmethod
        async def _serve(fn: Any, request: Any) -> Any:
            with right_of_way.taken():
                # Kopf accepts only 1 MiB, and the AdmissionReview of a large sizer holds that sizer twice.
                return await kopf.WebhookServer._serve(fn, request.clone(client_max_size=_MAX_REVIEW_BYTES))

    pem = cert_rotator.first_pem
    return Server(addr=address.host, port=address.port, context=cert_rotator.context, certfile=pem, pkeyfile=pem)


def register_webhooks(registry: kopf.OperatorRegistry, pods: PodAdmission) -> None:
    """Register the handlers that size new pods, quote fractions in sizers, and answer the reachability probe."""

    @kopf.on.mutate(*PODS, id=POD_HOOK, registry=registry)
    async def size_pod(*, body: kopf.Body, patch: kopf.Patch, dryrun: bool, **_: Any) -> None:
        namespace, began, result = body.meta.namespace or "", time.monotonic(), "unchanged"
        try:
            deciding = asyncio.to_thread(pods.size, namespace, body, dry_run=dryrun)
            if new := await asyncio.wait_for(deciding, 0.75 * TIMEOUT):
                _edit(body, patch, lambda edited: resize_pod(edited, new))
                result = "sized" if new.sizes != new.template else result
        except Exception as error:
            result = "failed"
            is_ours = not isinstance(error, ApiError | TimeoutError)
            log.warning("%s: admitted a pod unchanged: %r", namespace, error, exc_info=is_ours)
        ADMISSIONS.labels(result).observe(time.monotonic() - began)

    @kopf.on.mutate(*SIZERS, id=SIZER_HOOK, registry=registry)
    @kopf.on.mutate(*CLUSTER_SIZERS, id=SIZER_HOOK, registry=registry)
    async def normalise_sizer(*, body: kopf.Body, patch: kopf.Patch, **_: Any) -> None:
        try:
            _edit(body, patch, quote_fractions)
        except Exception:
            log.debug("left a malformed sizer to the CRD's validation")

    @kopf.on.mutate(*SIZERS, id=PROBE_HOOK, subresource="status", registry=registry)
    @kopf.on.mutate(*REPORTS, id=PROBE_HOOK, subresource="status", registry=registry)
    async def answer_probe(*, patch: kopf.Patch, dryrun: bool, **_: Any) -> None:
        if dryrun:
            patch.status["observedGeneration"] = PROBE_ANSWER


def _edit(body: kopf.Body, patch: kopf.Patch, change: Callable[[Any], None]) -> None:
    """Apply `change` to a copy of the object, and give the result to Kopf, which turns it into a minimal patch.

    The change runs here and not later inside Kopf, so that the handler can catch its exceptions.
    """
    edited = copy.deepcopy(dict(body))
    change(edited)

    def take_over(target: Any) -> None:
        target.update(edited)

    patch.fns.append(take_over)
