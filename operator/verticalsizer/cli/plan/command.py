"""`verticalsizer plan`."""

from collections.abc import Iterator, Sequence

import typer

from verticalsizer.cli.shared.kubectl_flags import (
    Choice,
    Cluster,
    Output,
    dry_runs,
    require_history,
    with_choice,
    with_cluster,
)
from verticalsizer.cli.shared.output import Format, arrow, remark, show_data, show_table
from verticalsizer.cli.shared.prometheus_flags import with_prometheus
from verticalsizer.kube.quantity import Resource, parse_quantity
from verticalsizer.kube.sizes import Json, Side
from verticalsizer.prometheus.settings import PrometheusSettings


@with_prometheus
@with_choice
@with_cluster
def plan(cluster: Cluster, choice: Choice, prometheus: PrometheusSettings, output: Output = Format.TABLE) -> None:
    """Show the size that each workload would get, and what that does to quota."""
    from verticalsizer.cli.plan.summary import plan_summary

    found = dry_runs(cluster, choice, prometheus)
    require_history(found)
    summary = plan_summary(found)
    if any(run.unread and run.snapshot.quotas for run in found):
        remark("The quota figures count the other workloads at the targets in their status, or else as they are now.")
    if output is not Format.TABLE:
        show_data([summary], output)
        return
    skip = not choice.everywhere and len(found) == 1  # The namespace column.
    columns = ("Namespace", "Workload", "Container", "Pods", "QoS class", "CPU", "Memory", "Capped by")
    show_table(columns[skip:], (row[skip:] for workload in summary["workloads"] for row in _rows(workload)))
    if summary["quotas"]:
        typer.echo()
        heads = ("Namespace", "Quota", "Resource", "Hard", "Wanted", "Priority class", "Used")
        show_table(heads[skip:], (row[skip:] for quota in summary["quotas"] for row in _quota_rows(quota)))
    typer.echo(f"\nRequests in all: {', '.join(_total(name, **each) for name, each in summary['requests'].items())}")
    for workload in summary["workloads"]:
        for note in workload["notes"]:
            subject = f"{workload['kind']} {workload['name']}"
            typer.echo(f"Note: {note}" if subject in note else f"Note: {subject}: {note}")


def _rows(workload: Json) -> Iterator[Sequence[str]]:
    for container in workload["containers"]:
        before, after = container["current"], container.get("target", container["current"])
        caps = {f"{cap['reason']} {cap.get('name', '')}".strip(): None for cap in container.get("cappedBy", ())}
        yield (
            workload["namespace"],
            f"{workload['kind'].lower()}/{workload['name']}",
            container["name"],
            str(workload["pods"]),
            arrow(workload["qosClass"], workload["targetQosClass"]),
            *(arrow(_size(before, resource), _size(after, resource)) for resource in Resource),
            ", ".join(caps) if "target" in container else "(no target yet)",
        )


def _size(resources: Json, resource: Resource) -> str:
    return "/".join(resources.get(side, {}).get(resource, "-") for side in Side).removesuffix("/-")


def _quota_rows(quota: Json) -> Iterator[Sequence[str]]:
    for each in quota["priorityClasses"]:
        head = (quota[key] for key in ("namespace", "name", "resource", "hard", "wanted"))
        yield *head, each["name"], arrow(each["before"], each["after"])


def _total(resource: str, before: str, after: str) -> str:
    old, new = parse_quantity(before), parse_quantity(after)
    return f"{resource} {arrow(before, after)}" + (f" ({new / old - 1:+.0%})" if old and new != old else "")
