"""Runs the Kopf process: login, watches, the health probe and shutdown. Its handlers make no sizing decisions."""

import asyncio
import itertools
import logging
import os
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import kopf

from verticalsizer.client.api import Api
from verticalsizer.client.api_resources import ApiResource
from verticalsizer.client.lease import Leadership
from verticalsizer.client.node_load_cache import NodeLoadCache
from verticalsizer.client.object_cache import ObjectCache
from verticalsizer.client.snapshot_reader import SnapshotReader
from verticalsizer.controller.dependencies import Dependencies
from verticalsizer.controller.interpreter import tune_interpreter
from verticalsizer.controller.operator import Operator
from verticalsizer.controller.options import Options
from verticalsizer.controller.rate_limit import RateLimit
from verticalsizer.controller.right_of_way import RightOfWay
from verticalsizer.controller.webhook_server import admission_server, register_webhooks
from verticalsizer.prometheus.client import Prometheus
from verticalsizer.telemetry.metrics import serve_metrics
from verticalsizer.webhook.cert_rotator import CertRotator

log = logging.getLogger(__name__)
_MAX_LOGIN_PAUSE = 3  # Seconds.
_MAX_POINTS_PER_SECOND = 100_000  # Limits reads from Prometheus, so that a cold start does not cause a burst of load.


class _EndlessBackoff:
    """Retry delays that never run out. Kopf exits when they do, and all usage history would have to be read again."""

    def __iter__(self) -> Iterator[float]:
        return itertools.chain((1, 1, 2, 5, 10), itertools.repeat(30))


def run_operator(api: Api, options: Options) -> None:
    """Run the operator until it receives SIGTERM or SIGINT."""
    tune_interpreter()
    # Without POD_ID, Kopf looks up the user's name, and the user in our pod has none.
    os.environ.setdefault("POD_ID", options.install.name)
    registry, settings, install = kopf.OperatorRegistry(), _settings(), options.install
    with TemporaryDirectory() as directory:
        deps = _dependencies(api, options, Path(directory))
        operator = Operator(deps)
        _register_handlers(registry, deps, operator)
        if options.webhook and deps.cert_rotator:
            settings.admission.server = admission_server(options.webhook.address, deps.cert_rotator, deps.right_of_way)
            register_webhooks(registry, operator.admission)
        else:
            log.info("running with no webhook, so new pods start at their template's size. --webhook-url adds one")
        if options.metrics_address:
            serve_metrics(*options.metrics_address)
        kopf.run(
            registry=registry,
            settings=settings,
            clusterwide=not install.only,
            namespaces=install.only,
            standalone=True,
            liveness_endpoint=f"http://{options.health_address}/healthz" if options.health_address else None,
        )
    log.info("stopped")


def _dependencies(api: Api, options: Options, directory: Path) -> Dependencies:
    install, interval, webhook = options.install, options.interval, options.webhook
    leadership, right_of_way = Leadership(api, install), RightOfWay()
    api.pause = right_of_way.give_way
    return Dependencies(
        api=api,
        install=install,
        leadership=leadership,
        reader=SnapshotReader(api, install, interval),
        object_cache=ObjectCache(api, install),
        node_load_cache=NodeLoadCache(api, install, interval),
        prometheus=Prometheus(options.prometheus, interval, _MAX_POINTS_PER_SECOND, right_of_way.give_way),
        right_of_way=right_of_way,
        cert_rotator=CertRotator(
            api, install, leadership, webhook.url, webhook.certificate_lifetime, interval, directory
        )
        if webhook
        else None,
        resize_rate=RateLimit(options.resizes_per_minute),
        eviction_rate=RateLimit(options.evictions_per_minute),
        interval=interval,
        step=options.step,
    )


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True  # Otherwise Kopf would watch every CRD and namespace.
    settings.posting.enabled = False  # Otherwise Kopf would post its log lines as Kubernetes events.
    settings.watching.chunk_size = 500
    settings.queueing.idle_timeout = 0.1  # Kopf keeps an idle worker for each object for this many seconds.
    settings.networking.connect_timeout = 5
    settings.networking.request_timeout = 30
    settings.networking.error_backoffs = _EndlessBackoff()
    return settings


def _register_handlers(registry: kopf.OperatorRegistry, deps: Dependencies, operator: Operator) -> None:
    # Objects get only `on.event` handlers that return nothing. With any other handler, Kopf would write finalizers,
    # annotations or status to them.
    logins = itertools.count()

    @kopf.on.login(registry=registry)
    def login(**_: object) -> kopf.ConnectionInfo:
        # After a 401, Kopf logs in again, and exits if it gets the same credentials back. So each login returns a
        # different `priority`.
        if number := next(logins):
            log.warning("the API server refused our credentials. Logging in again")
            time.sleep(min(number, _MAX_LOGIN_PAUSE))
        found = deps.api.credentials()
        scheme, _space, token = (found.authorization or "").rpartition(" ")
        return kopf.ConnectionInfo(
            server=found.server,
            ca_path=found.ca_path,
            insecure=found.insecure,
            scheme=scheme or None,
            token=token or None,
            certificate_path=found.certificate_path,
            private_key_path=found.private_key_path,
            priority=number,
        )

    @kopf.on.startup(registry=registry)
    async def start(**_: object) -> None:
        operator.start()
        log.info("started")

    @kopf.on.cleanup(registry=registry)
    async def stop(**_: object) -> None:
        await asyncio.to_thread(operator.stop)

    @kopf.on.probe(id="loop", registry=registry)
    async def probe(**_: object) -> str:
        if cause := operator.resync.why_stuck():
            raise kopf.PermanentError(cause)
        return "running"

    async def changed(*, resource: kopf.Resource, event: kopf.RawEvent, **_: object) -> None:
        ours = ApiResource(resource.group, resource.version, resource.plural)
        operator.cached_object_changed(ours, event["object"], deleted=event["type"] == "DELETED")

    for resource in deps.install.cached_resources:
        kopf.on.event(*resource, id=resource.plural, registry=registry)(changed)
