"""The `verticalsizer` command."""

import os
import shlex
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from verticalsizer.cli.backtest import backtest
from verticalsizer.cli.doctor import doctor
from verticalsizer.cli.explain import explain
from verticalsizer.cli.export import export
from verticalsizer.cli.plan import plan
from verticalsizer.cli.run import run

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (plan, explain, backtest, export, doctor, run):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(version("verticalsizer"))
        raise typer.Exit


@app.callback()
def main(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")] = False,
) -> None:
    """Size pods in place, inside their QoS class and their quota."""


def complete_for_kubectl() -> None:
    """kubectl runs `kubectl_complete-PLUGIN` with the words so far, and reads one completion a line."""
    words = sys.argv[1:] or [""]
    os.environ |= {
        "_VSZ_COMPLETE": "complete_bash",
        "COMP_WORDS": shlex.join(["vsz", *words]),
        "COMP_CWORD": str(len(words)),
    }
    app(prog_name="vsz")
