"""Shows long work on standard error if that is a terminal, and erases it when the work is done."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn, track

from verticalsizer.cli.shared.output import console

T = TypeVar("T")


def with_progress(items: Sequence[T], description: str) -> Iterator[T]:
    """Yield the items, and show a bar of how many have been taken."""
    if sys.stderr.isatty():
        yield from track(items, description, console=console(errors=True), transient=True)
    else:
        yield from items


@contextmanager
def activity() -> Iterator[Callable[[str], None]]:
    """For work of unknown length: yield a function that says what is being done now, beside the time so far."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    columns = (SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=console(errors=True), transient=True) as progress:
        task = progress.add_task("", total=None)
        yield lambda text: progress.update(task, description=text)
