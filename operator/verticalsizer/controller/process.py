"""The Kopf process: login, watches, the health probe and shutdown. Its handlers decide nothing."""

import asyncio
import logging

import kopf

from verticalsizer.cluster.api import Api
from verticalsizer.cluster.resources import SIZERS, WATCHED
from verticalsizer.controller.fleet import Fleet
from verticalsizer.controller.options import Options

log = logging.getLogger(__name__)


def run_operator(api: Api, options: Options) -> None:
    """Returns after SIGTERM or SIGINT."""
    kopf.run(
        registry=_handlers(api, Fleet(api, options)),
        settings=_settings(),
        clusterwide=True,
        standalone=True,
        liveness_endpoint=f"http://{options.health_address}/healthz" if options.health_address else None,
    )
    log.info("stopped")


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True  # or Kopf would watch every CRD and namespace
    settings.posting.enabled = False  # or its log lines would become events
    settings.watching.chunk_size = 500
    settings.queueing.idle_timeout = 0.1  # Kopf keeps a worker for each object this long
    settings.networking.connect_timeout = 5
    settings.networking.request_timeout = 30
    return settings


def _handlers(api: Api, fleet: Fleet) -> kopf.OperatorRegistry:
    # Only `on.event`, returning nothing: any other handler puts finalizers, annotations or status on objects.
    registry = kopf.OperatorRegistry()

    @kopf.on.login(registry=registry)
    def login(**_: object) -> kopf.ConnectionInfo:
        found = api.credentials()
        scheme, _space, token = (found.authorization or "").rpartition(" ")
        return kopf.ConnectionInfo(
            server=found.server,
            ca_path=found.ca_path,
            insecure=found.insecure,
            scheme=scheme or None,
            token=token or None,
            certificate_path=found.certificate_path,
            private_key_path=found.private_key_path,
        )

    @kopf.on.startup(registry=registry)
    async def start(**_: object) -> None:
        fleet.start()
        log.info("started")

    @kopf.on.cleanup(registry=registry)
    async def stop(**_: object) -> None:
        await asyncio.to_thread(fleet.stop)

    async def changed(*, resource: kopf.Resource, namespace: str | None, **_: object) -> None:
        (fleet.adopt if resource.plural == SIZERS.plural else fleet.wake)(namespace or "")

    for resource in WATCHED:
        kopf.on.event(*resource, id=resource.plural, registry=registry)(changed)
    return registry
