"""Prints the output of commands.

Results go to standard output, without styling if that is a pipe. Remarks and errors go to standard error.
"""

import json
import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NoReturn

import typer
from rich.console import Console
from rich.table import Table

from verticalsizer.kube.sizes import Json
from verticalsizer.manifest_files.yaml_writer import as_yaml

_UNWRAPPED = 10_000  # A width in columns, so large that piped output is never wrapped.


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


def console(*, errors: bool = False) -> Console:
    """Return a Rich console with markup turned off, so that names are printed exactly as they are."""
    is_terminal = (sys.stderr if errors else sys.stdout).isatty()
    return Console(stderr=errors, markup=False, emoji=False, highlight=False, width=None if is_terminal else _UNWRAPPED)


def show_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for column in columns:
        table.add_column(column.upper(), overflow="fold")
    for row in rows:
        table.add_row(*row)
    with (out := console()).capture() as captured:
        out.print(table)
    typer.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def show_data(documents: Sequence[Json], output: Format) -> None:
    if output is Format.JSON:
        typer.echo("\n".join(json.dumps(document, indent=2) for document in documents))
    else:
        typer.echo(as_yaml(json.loads(json.dumps(documents))), nl=False)


def show_objects(bodies: Sequence[Json], output: Format) -> None:
    """Print Kubernetes objects in a form that `kubectl apply` accepts."""
    show_data([{"apiVersion": "v1", "kind": "List", "items": bodies}] if output is Format.JSON else bodies, output)


def remark(text: str) -> None:
    """Print a note or a warning to standard error."""
    console(errors=True).print(text, style="yellow")


def fail(problem: object) -> NoReturn:
    """Print the problem on one line to standard error, and exit with status 1."""
    typer.echo(f"verticalsizer: {' '.join(str(problem).split())}", err=True)
    raise typer.Exit(1)


def arrow(before: object, after: object) -> str:
    """Return `before -> after`, or just the value if it does not change."""
    return f"{before}" if before == after else f"{before} -> {after}"
