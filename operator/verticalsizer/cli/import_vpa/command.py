"""`verticalsizer import-vpa`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from verticalsizer.cli.shared.kubectl_flags import Cluster, errors_in_one_line, with_cluster
from verticalsizer.cli.shared.output import Format, fail, remark, show_objects
from verticalsizer.cli.shared.progress import with_progress


@with_cluster
def import_vpa(
    cluster: Cluster,
    everywhere: Annotated[bool, typer.Option("--all-namespaces", "-A", help="Look at every namespace.")] = False,
    files: Annotated[
        list[Path] | None, typer.Option("--filename", "-f", help="Instead of the cluster's: a file, a directory or -.")
    ] = None,
    output: Annotated[Format, typer.Option("--output", "-o", help="Of the sizers.", metavar="yaml|json")] = Format.YAML,
) -> None:
    """Print a VerticalSizer for each VerticalPodAutoscaler."""
    from verticalsizer.cli.import_vpa.convert import VPA_KIND, NotImportedError, imported
    from verticalsizer.cli.import_vpa.sources import Sources

    with errors_in_one_line():
        sources = Sources(files or [], cluster.connect, cluster.namespace)
        autoscalers = sources.autoscalers(everywhere=everywhere)
    if not autoscalers:
        where = "these files" if files else "any namespace" if everywhere else f"namespace {sources.namespace}"
        fail(f"found no {VPA_KIND} in {where}")
    names = [
        "/".join(str(v["metadata"][key]) for key in ("namespace", "name") if key in v["metadata"]) for v in autoscalers
    ]
    sizers, remarks, counts = [], [], Counter(names)
    for name, vpa in with_progress(list(zip(names, autoscalers, strict=True)), "Reading their targets"):
        try:
            if counts[name] > 1:
                raise NotImportedError("the files have several of that name. Name only one file")
            sizer, own = imported(vpa, sources.selector_for(vpa))
        except NotImportedError as error:
            remarks.append(f"{name} is not imported: {error}")
        else:
            sizers.append(sizer)
            remarks += [f"{name}: {text}" for text in own]
    if sizers:
        show_objects(sizers, output)
    for text in remarks:
        remark(text)
    if len(sizers) < len(autoscalers):
        raise typer.Exit(1)
