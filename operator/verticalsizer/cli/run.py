"""`verticalsizer run`."""

import logging
import signal
import sys
from typing import Annotated

from verticalsizer.cli import flags
from verticalsizer.cli.flags import duration, option
from verticalsizer.cli.output import fail
from verticalsizer.cli.prometheus_flags import with_prometheus
from verticalsizer.history.settings import PrometheusSettings


@with_prometheus
def run(
    prometheus: PrometheusSettings,
    interval: Annotated[int, duration("interval", "Time between passes.")] = "1m",  # type: ignore[assignment]
    step: Annotated[int, duration("step", "Resolution of the history.")] = "5m",  # type: ignore[assignment]
    health_address: Annotated[
        str | None, option("health-address", "Serve /healthz here.", parser=flags.host_and_port, metavar="HOST:PORT")
    ] = None,
    webhook_url: Annotated[
        str | None,
        option(
            "webhook-url", "Serve and register the webhook at this address.", parser=flags.webhook_url, metavar="URL"
        ),
    ] = None,
    own_namespace: Annotated[
        str, option("own-namespace", "Where the operator and its Service are. The webhook never sees it.")
    ] = "verticalsizer",
    certificate_lifetime: Annotated[
        int, duration("certificate-lifetime", "Of the webhook's certificate, which is renewed half-way.")
    ] = "30d",  # type: ignore[assignment]
) -> None:
    """Start the operator, in a cluster or from KUBECONFIG."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # until Kopf takes over
    # Imported here, so that --help and a wrong flag answer at once.
    from verticalsizer.cluster.api import Api, ApiError
    from verticalsizer.cluster.preflight import check_cluster
    from verticalsizer.controller.options import Address, Options, WebhookOptions
    from verticalsizer.controller.process import run_operator

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # we report its failures ourselves
    logging.getLogger("verticalsizer").setLevel(logging.INFO)
    health = Address.parse(health_address) if health_address else None
    webhook = WebhookOptions.choose(webhook_url, own_namespace, certificate_lifetime)
    try:
        for address in filter(None, (health, webhook.address if webhook else None)):
            address.check()
        api = Api.connect()
        check_cluster(api, with_webhook=webhook is not None)
    except (ApiError, OSError) as error:
        fail(error)
    run_operator(api, Options(prometheus, interval, step, health, webhook))
