"""`verticalsizer doctor`."""

from contextlib import suppress

import typer

from verticalsizer.cli.shared.install_flags import InstallFlags, with_install
from verticalsizer.cli.shared.kubectl_flags import Cluster, Output, errors_in_one_line, with_cluster
from verticalsizer.cli.shared.output import Format, console, show_data
from verticalsizer.cli.shared.prometheus_flags import with_prometheus
from verticalsizer.prometheus.settings import PrometheusSettings

_STYLES = {"ok": "green", "warning": "yellow", "failed": "red"}


@with_prometheus
@with_install
@with_cluster
def doctor(
    cluster: Cluster,
    prometheus: PrometheusSettings,
    install: InstallFlags,
    output: Output = Format.TABLE,
) -> None:
    """Check the cluster, the operator and Prometheus, and say how to fix what is wrong."""
    from verticalsizer.cli.doctor.checks import check_kubernetes, check_prometheus, some_running_pods
    from verticalsizer.client.api import ApiError
    from verticalsizer.client.install_scope import Install
    from verticalsizer.prometheus.client import Prometheus

    with errors_in_one_line():
        api, pods = cluster.connect(), []
        namespace = cluster.namespace or api.namespace
        findings = list(check_kubernetes(api, namespace, Install(*install)))
    with suppress(ApiError):  # The checks above have already reported this error.
        pods = some_running_pods(api, namespace)
    findings += check_prometheus(Prometheus(prometheus, interval=1), namespace, pods)
    if output is Format.TABLE:
        for check, result, detail, fix in findings:
            console().print(
                f"{result:<8} {check}: {detail}" + (f"\n{'':<8} Fix: {fix}" if fix else ""), style=_STYLES[result]
            )
    else:
        show_data([{"findings": [finding._asdict() for finding in findings]}], output)
    raise typer.Exit(any(finding.result == "failed" for finding in findings))
