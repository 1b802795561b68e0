"""The Kopf process: login, watches, the health probe and shutdown. Its handlers decide nothing."""

import asyncio
import logging
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import kopf

from verticalsizer.cluster.api import Api
from verticalsizer.cluster.mirror import Mirror
from verticalsizer.cluster.neighbours import Neighbourhood
from verticalsizer.cluster.reader import Reader
from verticalsizer.cluster.resources import SIZERS, WATCHED
from verticalsizer.cluster.writer import Writer
from verticalsizer.controller.admission import register_webhooks
from verticalsizer.controller.fleet import Fleet
from verticalsizer.controller.options import Address, Options
from verticalsizer.controller.services import Services
from verticalsizer.history.prometheus import Prometheus
from verticalsizer.model.container_state import container_states
from verticalsizer.webhook.keeper import Keeper
from verticalsizer.webhook.pods import PodAdmission

log = logging.getLogger(__name__)


def run_operator(api: Api, options: Options) -> None:
    """Returns after SIGTERM or SIGINT."""
    interval, registry, settings = options.interval, kopf.OperatorRegistry(), _settings()
    mirror, reader, neighbourhood = Mirror(api), Reader(api, interval), Neighbourhood(api, interval)
    with TemporaryDirectory() as directory:
        keeper = None
        if webhook := options.webhook:
            keeper = Keeper(api, webhook.endpoint, webhook.certificate_lifetime, interval, Path(directory))
            settings.admission.server = _admission_server(webhook.address, keeper)
            register_webhooks(registry, PodAdmission(mirror, reader, neighbourhood))
        else:
            log.info("running with no webhook, so new pods start at their template's size. --webhook-url adds one")
        prometheus = Prometheus(options.prometheus, interval)
        services = Services(reader, Writer(api), neighbourhood, prometheus, keeper, interval, options.step)
        _register_handlers(registry, api, mirror, Fleet(services, mirror), keeper)
        health = options.health_address
        kopf.run(
            registry=registry,
            settings=settings,
            clusterwide=True,
            standalone=True,
            liveness_endpoint=f"http://{health}/healthz" if health else None,
        )
    log.info("stopped")


def _admission_server(address: Address, keeper: Keeper) -> kopf.WebhookServer:
    pem = keeper.first_pem
    return kopf.WebhookServer(addr=address.host, port=address.port, context=keeper.context, certfile=pem, pkeyfile=pem)


def _settings() -> kopf.OperatorSettings:
    # Kopf's watches can fail to close as the process exits, which is of no consequence.
    logging.getLogger("asyncio").addFilter(
        lambda record: "closing of asynchronous generator" not in record.getMessage()
    )
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True  # or Kopf would watch every CRD and namespace
    settings.posting.enabled = False  # or its log lines would become events
    settings.watching.chunk_size = 500
    settings.queueing.idle_timeout = 0.1  # Kopf keeps a worker for each object this long
    settings.networking.connect_timeout = 5
    settings.networking.request_timeout = 30
    return settings


def _register_handlers(
    registry: kopf.OperatorRegistry, api: Api, mirror: Mirror, fleet: Fleet, keeper: Keeper | None
) -> None:
    # Only `on.event`, returning nothing: any other handler puts finalizers, annotations or status on objects.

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
        if keeper:
            keeper.start()
        fleet.start()
        log.info("started")

    @kopf.on.cleanup(registry=registry)
    async def stop(**_: object) -> None:
        await asyncio.to_thread(fleet.stop)
        if keeper:
            await asyncio.to_thread(keeper.stop)

    async def changed(*, resource: kopf.Resource, namespace: str | None, event: kopf.RawEvent, **_: object) -> None:
        mirror.note(resource.plural, event["object"], deleted=event["type"] == "DELETED")
        if resource.plural == SIZERS.plural:
            fleet.adopt(namespace or "")
        else:
            states = container_states(event["object"].get("status", {}))
            fleet.wake(namespace or "", urgent=any(state.was_just_killed(time.time()) for state in states.values()))

    for resource in WATCHED:
        kopf.on.event(*resource, id=resource.plural, registry=registry)(changed)
