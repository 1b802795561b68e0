"""`verticalsizer explain`."""

from typing import TYPE_CHECKING, Annotated

import typer

from verticalsizer.cli.output import Format, fail, show_data, show_table
from verticalsizer.cli.prometheus_flags import with_prometheus
from verticalsizer.cli.target import Choice, Cluster, Output, surveys, with_choice, with_cluster
from verticalsizer.history.settings import PrometheusSettings
from verticalsizer.model.pod import Role
from verticalsizer.model.quantity import Resource
from verticalsizer.model.sizes import Side, Slot

if TYPE_CHECKING:
    from verticalsizer.advisor.survey import Survey
    from verticalsizer.sizing.plan import WorkloadPlan

_SHORT_KINDS = {
    "deploy": "deployment",
    "sts": "statefulset",
    "ds": "daemonset",
    "rs": "replicaset",
    "cj": "cronjob",
    "po": "pod",
}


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
    from verticalsizer.advisor.explanation import steps
    from verticalsizer.advisor.summary import workload_summary
    from verticalsizer.cli.chart import chart
    from verticalsizer.sizing.goals.estimate import counted_samples

    survey, made = _find(workload, surveys(cluster, choice, prometheus))
    goal, group = made.target.goal, made.group
    estimates = goal.cohort.estimates
    apps = [each.name for each in goal.pod.containers if each.role is Role.APP and each.name in estimates]
    name = container or next(iter([*apps, *estimates]), "")
    if name not in estimates:
        fail(f"{group.workload} has no managed container {name}. It has: {', '.join(estimates) or 'none'}")
    if (doubt := estimates[name].doubt) and not estimates[name].figures:
        fail(doubt.message)
    summary = workload_summary(survey, made)
    (entry,) = (each for each in summary["containers"] if each["name"] == name)
    ways = {resource.value: steps(goal, name, resource) for resource in Resource}
    if output is not Format.TABLE:
        show_data([{**summary, "containers": [{**entry, "steps": ways}]}], output)
        return
    typer.echo(f"{group.workload}, container {name}, under VerticalSizer {group.sizer.name}")
    measured = survey.usage[group.workload].containers.get(name)
    for resource in Resource:
        typer.echo(f"\n{'CPU' if resource is Resource.CPU else 'Memory'} of the busiest replica")
        if measured and not estimates[name].borrowed_from:
            samples = counted_samples(measured, group.spec.ignore_before)[resource]
            typer.echo("\n".join(chart(samples, resource, goal.sizes.get(Slot(name, Side.REQUEST, resource)))) + "\n")
        now = {side: entry["current"].get(side, {}).get(resource, "none") for side in Side}
        rows = [
            (
                each["side"][:-1],
                each["value"],
                each["what"] + f"; now {now[each['side']]}" * (each["what"] == "the target"),
            )
            for each in ways[resource]
        ]
        show_table(("", "Value", "Step"), rows)
    lent = [f"It gets {entry['startupCPU']} of CPU until it is ready."] if "startupCPU" in entry else []
    for note in (*lent, *summary["notes"]):
        typer.echo(f"\nNote: {note}")


def _find(written: str, found: "list[Survey]") -> "tuple[Survey, WorkloadPlan]":
    kind, _, name = written.rpartition("/")
    kind = kind.lower().partition(".")[0]
    kind = _SHORT_KINDS.get(kind, kind)
    everything = [(survey, made) for survey in found for made in survey.shown]
    matches = [
        (survey, made)
        for survey, made in everything
        for own_kind, own_name in {made.group.workload, *(("Pod", pod.name) for pod in made.group.pods)}
        if own_name == name and kind in ("", own_kind.lower(), f"{own_kind.lower()}s")
    ]
    if len(matches) != 1:
        names = [f"{made.group.workload.kind.lower()}/{made.group.workload.name}" for _, made in matches or everything]
        problem = (
            f"{written} could be any of these; add its kind or -n"
            if matches
            else f"no selected workload is called {written}. There are"
        )
        fail(f"{problem}: {', '.join(names[:10])}")
    return matches[0]
