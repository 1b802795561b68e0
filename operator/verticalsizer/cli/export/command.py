"""`verticalsizer export`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from verticalsizer.cli.shared.kubectl_flags import (
    Choice,
    Cluster,
    dry_runs,
    errors_in_one_line,
    require_history,
    with_choice,
    with_cluster,
)
from verticalsizer.cli.shared.output import Format, fail, remark, show_objects
from verticalsizer.cli.shared.progress import with_progress
from verticalsizer.cli.shared.prometheus_flags import with_prometheus
from verticalsizer.prometheus.settings import PrometheusSettings

if TYPE_CHECKING:
    from verticalsizer.manifest_files.workloads import Target


@with_prometheus
@with_choice
@with_cluster
def export(
    cluster: Cluster,
    choice: Choice,
    prometheus: PrometheusSettings,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Manifests to edit, or directories of them.", exists=True, metavar="[PATH]..."),
    ] = None,
    always: Annotated[bool, typer.Option("--all", help="Put unchanged workloads in the patch too.")] = False,
    bare: Annotated[
        bool, typer.Option("--omit-namespace", help="In the patch, for manifests that name none themselves.")
    ] = False,
    output: Annotated[Format, typer.Option("--output", "-o", help="Of the patch.", metavar="yaml|json")] = Format.YAML,
) -> None:
    """Put the targets into Git: print a Kustomize patch, or edit the given manifests."""
    from verticalsizer.cli.export.targets import export_targets
    from verticalsizer.cli.shared.workload_summary import qos_note
    from verticalsizer.manifest_files.workloads import patch_for

    found = dry_runs(cluster, choice, prometheus)
    require_history(found)
    targets = [target for run in found for target in export_targets(run)]
    for run in found:
        for workload in run.shown:
            if note := qos_note(run, workload):
                remark(f"{workload.ref}: {note}")
    if paths:
        with errors_in_one_line():
            _edit(paths, targets)
        return
    if unpatchable := [str(target.workload) for target in targets if not patch_for(target, always=True)]:
        remark(f"No patch can be made for {', '.join(unpatchable)}. Give the manifests as arguments instead.")
    if patches := [patch for target in targets if (patch := patch_for(target, always=always, with_namespace=not bare))]:
        show_objects(patches, output)
    else:
        remark("The templates are at their targets.")


def _edit(paths: Sequence[Path], targets: "Sequence[Target]") -> None:
    """Write the targets into the manifests under these paths, and report what was edited, skipped or not found."""
    from verticalsizer.manifest_files.documents import UnsafeError, files_under
    from verticalsizer.manifest_files.workloads import by_name, edit_of, write_all

    edits, skipped, named = [], [], by_name(targets)
    files = {file.resolve(): file for path in paths for file in files_under(path)}
    for file in with_progress(list(files.values()), "Reading manifests"):
        try:
            edits.append(edit_of(file, named))
        except UnsafeError as error:
            skipped.append(f"{error}, so it was left untouched.")
    files_by_workload = defaultdict(list)
    for edit in edits:
        for target in edit.targets:
            files_by_workload[target.namespace, target.workload].append(str(edit.path))
    for (_, workload), names in files_by_workload.items():
        if len(names) > 1:
            fail(f"{workload} is in both {names[0]} and {names[1]}. Name only the one to edit. No file was changed")
    if not files_by_workload:
        fail(" ".join(skipped) or "these files hold none of the selected workloads")
    changed = [edit for edit in edits if edit.after != edit.before]
    write_all(changed)
    for edit in changed:
        typer.echo(f"edited {edit.path}")
    absent = [
        str(target.workload) for target in targets if (target.namespace, target.workload) not in files_by_workload
    ]
    for text in (*skipped, *([f"Not in these files: {', '.join(absent)}"] if absent else ())):
        remark(text)
    if not changed:
        remark("The manifests are at their targets.")
