"""The kubectl-style flags that choose a cluster and workloads, and the dry runs over what they select."""

import gc
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from verticalsizer.api.spec_enums import Strategy
from verticalsizer.cli.shared.flags import duration, shared
from verticalsizer.cli.shared.output import Format, fail, remark
from verticalsizer.cli.shared.progress import activity
from verticalsizer.kube.pod import QosClass
from verticalsizer.kube.selector import parse_selector_text
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.workload_kinds import Ref
from verticalsizer.prometheus.settings import PrometheusSettings

if TYPE_CHECKING:  # These take a second to import, which --help and shell completion must not wait for.
    from verticalsizer.cli.shared.dry_run import Detail, DryRun
    from verticalsizer.client.api import Api

_OBJECTS_PER_COLLECTION = 100_000

Output = Annotated[Format, typer.Option("--output", "-o", help="How to print the result.", case_sensitive=False)]


@dataclass(frozen=True, slots=True)
class Cluster:
    """The flags that choose the cluster and the namespace."""

    kubeconfig: Annotated[str | None, typer.Option(help="Instead of KUBECONFIG.", metavar="FILE")] = None
    context: Annotated[str | None, typer.Option(help="Instead of the current one.")] = None
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", help="Instead of the context's.")] = None

    def connect(self) -> "Api":
        from verticalsizer.client.api import Api

        logging.getLogger("urllib3").setLevel(logging.ERROR)  # We report connection failures ourselves.
        return Api.connect(self.kubeconfig, self.context)


@dataclass(frozen=True, slots=True)
class Choice:
    """The flags that choose which workloads a command shows, and which sizer settings it tries."""

    everywhere: Annotated[bool, typer.Option("--all-namespaces", "-A", help="Look at every namespace.")] = False
    selector: Annotated[str | None, typer.Option("--selector", "-l", help="Pods by label, such as app=web.")] = None
    files: Annotated[
        list[Path] | None, typer.Option("--filename", "-f", help="VerticalSizers to try: a file, a directory or -.")
    ] = None
    strategy: Annotated[Strategy | None, typer.Option(help="Try this strategy.", case_sensitive=False)] = None
    qos_class: Annotated[QosClass | None, typer.Option(help="Try this QoS class.", case_sensitive=False)] = None
    step: Annotated[int, duration("step", "Resolution of the history.")] = "5m"  # type: ignore[assignment]

    def label_selector(self) -> Json | None:
        try:
            return parse_selector_text(self.selector) if self.selector else None
        except ValueError as error:
            raise typer.BadParameter(str(error), param_hint="--selector") from error


with_cluster, with_choice = shared("cluster", Cluster), shared("choice", Choice)


@contextmanager
def errors_in_one_line() -> Iterator[None]:
    """Turn an error from the API server, Prometheus or a file into a one-line message and exit status 1."""
    from verticalsizer.client.api import ApiError
    from verticalsizer.manifest_files.documents import FileError
    from verticalsizer.prometheus.failures import HistoryError

    try:
        yield
    except (ApiError, HistoryError, FileError) as error:
        fail(error)


def dry_runs(
    cluster: Cluster,
    choice: Choice,
    settings: PrometheusSettings,
    detail: "Detail | None" = None,
    workload: str | None = None,
) -> "list[DryRun]":
    """Dry-run a reconcile of each chosen namespace, and print any warnings. Fail if no workload is selected.

    `workload` narrows the choice to the workloads of that name.
    """
    from verticalsizer.cli.shared.dry_run import Detail, DryRunner
    from verticalsizer.cli.shared.scope import Scope, WorkloadName
    from verticalsizer.manifest_files.sizers import read_sizers

    # A command keeps nearly all that it reads until it ends, so frequent garbage collections would free nothing.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    selector = choice.label_selector()
    overrides = {key: v.value for key, v in (("strategy", choice.strategy), ("qosClass", choice.qos_class)) if v}
    with errors_in_one_line():
        from_files = [body for path in choice.files or () for body in read_sizers(path)]
        for body in from_files:
            if cluster.namespace and (own := body["metadata"].get("namespace", cluster.namespace)) != cluster.namespace:
                fail(f"VerticalSizer {body['metadata']['name']} is in {own}, not in {cluster.namespace}")
        api = cluster.connect()
        name = None if workload is None else WorkloadName.parse(workload)
        scope = Scope(cluster.namespace or api.namespace, choice.everywhere, selector, from_files, overrides, name)
        with activity() as say:
            runner = DryRunner(api, settings, scope, choice.step, detail or Detail(), say)
            namespaces = runner.namespaces()
            runs = list(runner.run_all(namespaces))
    warnings = list(dict.fromkeys(runner.warnings))
    if not (found := [run for run in runs if run.shown]):
        if runner.other_workloads:
            fail(f"no selected workload is called {workload}. There are: {kubectl_names(runner.other_workloads)}")
        where = f"namespace {namespaces[0]}" if len(namespaces) == 1 else "any namespace"
        what = choice.selector or ("the sizers" if runner.has_seen_pods else None)
        fail(
            warnings[0] if warnings else f"no pod matches {what} in {where}" if what else f"there is no pod in {where}"
        )
    if runner.forbidden:
        warnings.append(f"You may not list {' or '.join(sorted(runner.forbidden))}, so this takes no account of them.")
    for text in warnings:
        remark(text)
    return found


def kubectl_names(workloads: Sequence[Ref]) -> str:
    """Name the first few of these workloads, in the form that `explain` takes."""
    return ", ".join(f"{ref.kind.lower()}/{ref.name}" for ref in workloads[:10])


def require_history(runs: "list[DryRun]") -> None:
    """Fail unless some container has enough usage for a target."""
    stats = [
        each for run in runs for workload in run.shown for each in run.plan.stats[workload.key].containers.values()
    ]
    if not any(each.resources for each in stats):
        fail(next((each.data_problem.message for each in stats if each.data_problem), "no container is managed"))
