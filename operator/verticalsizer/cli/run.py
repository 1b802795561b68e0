"""`verticalsizer run`."""

import signal
import sys
from typing import Annotated

from verticalsizer.cli.shared import flags
from verticalsizer.cli.shared.flags import duration, option
from verticalsizer.cli.shared.install_flags import InstallFlags, with_install
from verticalsizer.cli.shared.output import fail
from verticalsizer.cli.shared.prometheus_flags import with_prometheus
from verticalsizer.prometheus.settings import PrometheusSettings
from verticalsizer.telemetry.logs import LogFormat, configure_logs


@with_prometheus
@with_install
def run(
    prometheus: PrometheusSettings,
    install: InstallFlags,
    interval: Annotated[int, duration("interval", "Time between sweeps.")] = "1m",  # type: ignore[assignment]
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
    metrics_address: Annotated[
        str | None, option("metrics-address", "Serve /metrics here.", parser=flags.host_and_port, metavar="HOST:PORT")
    ] = None,
    resizes_per_minute: Annotated[int, option("resizes-per-minute", "For the whole cluster.", min=1)] = 600,
    evictions_per_minute: Annotated[int, option("evictions-per-minute", "For the whole cluster.", min=1)] = 60,
    log_format: Annotated[LogFormat, option("log-format", "How the log is written.")] = LogFormat.TEXT,
    certificate_lifetime: Annotated[
        int, duration("certificate-lifetime", "Of the webhook's certificate, which is renewed half-way.")
    ] = "30d",  # type: ignore[assignment]
) -> None:
    """Start the operator, in a cluster or from KUBECONFIG."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # This applies until Kopf installs its own handler.
    # These are imported here, so that --help and errors in flags do not wait for slow imports.
    from verticalsizer.client.api import Api, ApiError
    from verticalsizer.client.install_scope import Install
    from verticalsizer.client.preflight import check_cluster
    from verticalsizer.controller.options import Address, Options, WebhookOptions
    from verticalsizer.controller.process import run_operator

    configure_logs(log_format)
    health, metrics = (Address.parse(each) if each else None for each in (health_address, metrics_address))
    webhook = WebhookOptions.choose(webhook_url, certificate_lifetime)
    rates = (resizes_per_minute, evictions_per_minute)
    options = Options(prometheus, interval, step, Install(*install), *rates, health, metrics, webhook, log_format)
    try:
        for address in filter(None, (health, metrics, webhook.address if webhook else None)):
            address.check()
        api = Api.connect()
        check_cluster(api, options.install, with_webhook=webhook is not None)
    except (ApiError, OSError) as error:
        fail(error)
    run_operator(api, options)
