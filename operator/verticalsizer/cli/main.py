"""The `verticalsizer` command."""

from importlib.metadata import version
from typing import Annotated

import typer

from verticalsizer.cli.run import run

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None, add_completion=False)
app.command()(run)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(version("verticalsizer"))
        raise typer.Exit


@app.callback()
def main(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")] = False,
) -> None:
    """Size pods in place, inside their QoS class and their quota."""
