"""Runs the Kopf process: login, start-up, the health probe and shutdown. Its handlers make no sizing decisions."""

import asyncio
import ctypes
import gc
import itertools
import logging
import os
import time
from collections.abc import Iterator

import kopf

from verticalsizer.client.api import Api
from verticalsizer.client.api_resources import NAMESPACES
from verticalsizer.client.lease import Leadership
from verticalsizer.client.snapshot_reader import SnapshotReader
from verticalsizer.client.watch_cache import WatchCache
from verticalsizer.controller.admission_feed import AdmissionFeed
from verticalsizer.controller.admission_process import AdmissionProcess
from verticalsizer.controller.cert_rotator import CertRotator
from verticalsizer.controller.dependencies import Dependencies
from verticalsizer.controller.operator import Operator
from verticalsizer.controller.options import Options
from verticalsizer.controller.rate_limit import RateLimit
from verticalsizer.prometheus.client import Prometheus
from verticalsizer.telemetry.metrics import serve_metrics
from verticalsizer.webhook.messages import Settings

log = logging.getLogger(__name__)
_MAX_LOGIN_PAUSE = 3  # Seconds.
# With Python's default of 700, each large reconcile would walk the whole watch cache, and find next to no garbage.
_OBJECTS_PER_COLLECTION = 20_000
_M_ARENA_MAX = -8  # The `mallopt` parameter that limits glibc's number of heaps.
_MAX_POINTS_PER_SECOND = 100_000  # Limits reads from Prometheus, so that a cold start does not cause a burst of load.


class _EndlessBackoff:
    """Retry delays that never run out. Kopf exits when they do, and all usage history would have to be read again."""

    def __iter__(self) -> Iterator[float]:
        return itertools.chain((1, 1, 2, 5, 10), itertools.repeat(30))


def run_operator(api: Api, options: Options) -> None:
    """Run the operator until it receives SIGTERM or SIGINT."""
    _tune_memory()
    # Without POD_ID, Kopf looks up the user's name, and the user in our pod has none.
    os.environ.setdefault("POD_ID", options.install.name)
    registry = kopf.OperatorRegistry()
    _register_handlers(registry, api, options, _operator(api, options))
    if not options.webhook:
        log.info("running with no webhook, so new pods start at their template's size. --webhook-url adds one")
    if options.metrics_address:
        serve_metrics(*options.metrics_address)
    kopf.run(
        registry=registry,
        settings=_settings(),
        clusterwide=True,
        standalone=True,
        liveness_endpoint=f"http://{options.health_address}/healthz" if options.health_address else None,
    )
    log.info("stopped")


def _tune_memory() -> None:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    # By default glibc keeps a heap for each thread, so what a listing has freed could not hold usage history.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def _operator(api: Api, options: Options) -> Operator:
    install, interval, webhook = options.install, options.interval, options.webhook
    leadership, cache = Leadership(api, install), WatchCache(api, install)
    cert_rotator = admission = None
    if webhook:
        feed, lifetime = AdmissionFeed(cache, install), webhook.certificate_lifetime
        cert_rotator = CertRotator(api, install, leadership, webhook.url, lifetime, interval, feed.set_identity)
        admission = AdmissionProcess(Settings(*webhook.address, options.log_format), feed)
    deps = Dependencies(
        api=api,
        install=install,
        leadership=leadership,
        cache=cache,
        reader=SnapshotReader(api, install, max_age=2 * interval),  # Each resync reads the VPAs, so no reconcile must.
        prometheus=Prometheus(options.prometheus, interval, _MAX_POINTS_PER_SECOND),
        cert_rotator=cert_rotator,
        resize_rate=RateLimit(options.resizes_per_minute),
        eviction_rate=RateLimit(options.evictions_per_minute),
        interval=interval,
        step=options.step,
    )
    return Operator(deps, admission)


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


def _register_handlers(registry: kopf.OperatorRegistry, api: Api, options: Options, operator: Operator) -> None:
    logins = itertools.count()

    @kopf.on.login(registry=registry)
    def login(**_: object) -> kopf.ConnectionInfo:
        # After a 401, Kopf logs in again, and exits if it gets the same credentials back. So each login returns a
        # different `priority`.
        if number := next(logins):
            log.warning("the API server refused our credentials. Logging in again")
            time.sleep(min(number, _MAX_LOGIN_PAUSE))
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
            priority=number,
        )

    @kopf.on.startup(registry=registry)
    async def start(**_: object) -> None:
        operator.start()

    @kopf.on.cleanup(registry=registry)
    async def stop(**_: object) -> None:
        await asyncio.to_thread(operator.stop)

    @kopf.on.probe(id="loop", registry=registry)
    async def probe(**_: object) -> str:
        if cause := operator.manager.why_stuck():
            raise kopf.PermanentError(cause)
        return "running"

    if not options.install.only:
        # Only an `on.event` handler that returns nothing keeps Kopf from writing to the object.
        @kopf.on.event(*NAMESPACES, registry=registry)
        async def namespace_changed(**_: object) -> None:
            operator.manager.wake_cluster_sizers()
