"""The flags that say what a command looks at, as kubectl has them, and the reading that follows from them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from verticalsizer.cli.flags import duration, shared
from verticalsizer.cli.output import Format, fail, remark, with_progress
from verticalsizer.history.settings import PrometheusSettings
from verticalsizer.model.pod import QosClass
from verticalsizer.model.selector import parse_selector_text
from verticalsizer.model.sizes import Json
from verticalsizer.model.spec import Strategy

if TYPE_CHECKING:  # these take a second to import, which --help and completion must not wait for
    from verticalsizer.advisor.survey import Survey
    from verticalsizer.cluster.api import Api

Output = Annotated[Format, typer.Option("--output", "-o", help="How to print the result.", case_sensitive=False)]


@dataclass(frozen=True, slots=True)
class Cluster:
    kubeconfig: Annotated[str | None, typer.Option(help="Instead of KUBECONFIG.", metavar="FILE")] = None
    context: Annotated[str | None, typer.Option(help="Instead of the current one.")] = None
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", help="Instead of the context's.")] = None

    def connect(self) -> "Api":
        from verticalsizer.cluster.api import Api

        logging.getLogger("urllib3").setLevel(logging.ERROR)  # we report its failures ourselves
        return Api.connect(self.kubeconfig, self.context)


@dataclass(frozen=True, slots=True)
class Choice:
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
    from verticalsizer.cluster.api import ApiError
    from verticalsizer.history.failures import HistoryError
    from verticalsizer.manifests.documents import FileError

    try:
        yield
    except (ApiError, HistoryError, FileError) as error:
        fail(error)


def surveys(cluster: Cluster, choice: Choice, settings: PrometheusSettings, further_back: int = 0) -> "list[Survey]":
    """Fails unless some workload is selected."""
    from verticalsizer.advisor.scope import Scope
    from verticalsizer.advisor.survey import Surveyor
    from verticalsizer.history.prometheus import Prometheus
    from verticalsizer.manifests.sizers import read_sizers

    selector = choice.label_selector()
    overrides = {key: v.value for key, v in (("strategy", choice.strategy), ("qosClass", choice.qos_class)) if v}
    with errors_in_one_line():
        from_files = [body for path in choice.files or () for body in read_sizers(path)]
        for body in from_files:
            if cluster.namespace and (own := body["metadata"].get("namespace", cluster.namespace)) != cluster.namespace:
                fail(f"VerticalSizer {body['metadata']['name']} is in {own}, not in {cluster.namespace}")
        api = cluster.connect()
        scope = Scope(cluster.namespace or api.namespace, choice.everywhere, selector, from_files, overrides)
        surveyor = Surveyor(api, Prometheus(settings, interval=1), scope, choice.step)
        namespaces = surveyor.namespaces()
        found = [surveyor.survey(namespace, further_back) for namespace in with_progress(namespaces, "Reading history")]
    remarks = [text for survey in found for text in survey.remarks]
    if not any(survey.shown for survey in found):
        where = f"namespace {namespaces[0]}" if len(namespaces) == 1 else "any namespace"
        has_pods = any(survey.snapshot.pods for survey in found)
        what = choice.selector or ("the sizers" if has_pods else None)
        fail(remarks[0] if remarks else f"no pod matches {what} in {where}" if what else f"there is no pod in {where}")
    if surveyor.unseen:
        remarks.append(f"You may not list {' or '.join(sorted(surveyor.unseen))}, so this takes no account of them.")
    for text in remarks:
        remark(text)
    return found


def require_history(found: "list[Survey]") -> None:
    estimates = [e for survey in found for w in survey.shown for e in w.target.goal.cohort.estimates.values()]
    if not any(estimate.figures for estimate in estimates):
        fail(next((estimate.doubt.message for estimate in estimates if estimate.doubt), "no container is managed"))
