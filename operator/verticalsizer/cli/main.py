"""The `verticalsizer` command."""

import os
import re
import shlex
import sys
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from verticalsizer.cli.backtest.command import backtest
from verticalsizer.cli.doctor.command import doctor
from verticalsizer.cli.explain.command import explain
from verticalsizer.cli.export.command import export
from verticalsizer.cli.import_vpa.command import import_vpa
from verticalsizer.cli.plan.command import plan
from verticalsizer.cli.run import run


class _AsKubectl(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Accept `-o=json` as well as `-o json`, as kubectl does."""
        return super().parse_args(ctx, [re.sub(r"^(-[cflno])=", r"\1", each) for each in args])


app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (plan, explain, backtest, export, import_vpa, doctor, run):
    app.command(cls=_AsKubectl)(command)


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
    """Print shell completions for the kubectl plugin.

    kubectl runs `kubectl_complete-PLUGIN` with the words typed so far, and reads one completion per line.
    """
    words = sys.argv[1:] or [""]
    os.environ |= {
        "_VSZ_COMPLETE": "complete_bash",
        "COMP_WORDS": shlex.join(["vsz", *words]),
        "COMP_CWORD": str(len(words)),
    }
    app(prog_name="vsz")
