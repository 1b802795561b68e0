"""`verticalsizer explain`."""

from typing import Annotated

import typer

from verticalsizer.cli.shared.kubectl_flags import (
    Choice,
    Cluster,
    Output,
    dry_runs,
    kubectl_names,
    with_choice,
    with_cluster,
)
from verticalsizer.cli.shared.output import Format, fail, show_data, show_table
from verticalsizer.cli.shared.prometheus_flags import with_prometheus
from verticalsizer.kube.pod import Role
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Side, Slot
from verticalsizer.prometheus.settings import PrometheusSettings


@with_prometheus
@with_choice
@with_cluster
def explain(
    workload: Annotated[str, typer.Argument(help="Such as web, deployment/web, or one of its pods.")],
    cluster: Cluster,
    choice: Choice,
    prometheus: PrometheusSettings,
    container: Annotated[str | None, typer.Option("--container", "-c", help="Instead of the first.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Show one container's usage, and each step from there to its target."""
    from verticalsizer.cli.explain.chart import chart
    from verticalsizer.cli.explain.steps import THE_TARGET, steps
    from verticalsizer.cli.shared.dry_run import Detail
    from verticalsizer.cli.shared.workload_summary import workload_summary
    from verticalsizer.usage.data_quality import counted_samples

    runs = dry_runs(cluster, choice, prometheus, Detail(every_sample=True), workload)
    matches = [(run, each) for run in runs for each in run.shown]
    if len(matches) > 1:
        fail(f"{workload} could be any of these; add its kind or -n: {kubectl_names([w.ref for _, w in matches])}")
    ((run, found),) = matches
    target, all_stats = run.plan.target(run.plan.main_set(found)), run.plan.stats[found.key].containers
    apps = [each.name for each in target.bounds.pod.containers if each.role is Role.APP and each.name in all_stats]
    name = container or next(iter([*apps, *all_stats]), "")
    if not (stats := all_stats.get(name)):
        fail(f"{found.ref} has no managed container {name}. It has: {', '.join(all_stats) or 'none'}")
    if stats.data_problem and not stats.resources:
        fail(stats.data_problem.message)

    summary = workload_summary(run, found)
    (entry,) = (each for each in summary["containers"] if each["name"] == name)
    all_steps = {resource.value: steps(found.spec, stats, target, name, resource) for resource in Resource}
    if output is not Format.TABLE:
        show_data([{**summary, "containers": [{**entry, "steps": all_steps}]}], output)
        return

    typer.echo(f"{found.ref}, container {name}, under VerticalSizer {found.key.sizer}")
    measured = run.usage[found.ref].containers.get(name)
    for resource in Resource:
        typer.echo(f"\n{'CPU' if resource is Resource.CPU else 'Memory'} of the busiest replica")
        if measured and not stats.borrowed_from:
            samples = counted_samples(measured, found.spec.ignore_before)[resource]
            request = target.target.get(Slot(name, Side.REQUEST, resource))
            typer.echo("\n".join(chart(samples, resource, request)) + "\n")
        rows = []
        for step in all_steps[resource]:
            present = entry["current"].get(step["side"], {}).get(resource, "none")
            what = f"{THE_TARGET}; now {present}" if step["what"] == THE_TARGET else step["what"]
            rows.append((step["side"].removesuffix("s"), step["value"], what))
        show_table(("", "Value", "Step"), rows)
    boost = [f"It gets {entry['startupCPU']} of CPU until it is ready."] if "startupCPU" in entry else []
    for note in (*boost, *summary["notes"]):
        typer.echo(f"\nNote: {note}")
