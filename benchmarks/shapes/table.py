"""Prints results as rows of a Markdown table, with one column for each version of the operator."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from benchmarks.shapes.cluster import Version

_Result = TypeVar("_Result")


def print_header(versions: Sequence[Version]) -> None:
    _print_cells("Measure", *(version.name for version in versions))
    print("|---" * (len(versions) + 1) + "|", flush=True)


def print_row(measure: str, results: Sequence[_Result | None], figure: Callable[[_Result], str]) -> None:
    """Print the figure of each version's result. None stands for a version that has no result."""
    _print_cells(measure, *("no result" if result is None else figure(result) for result in results))


def print_ratio(
    measure: str,
    results: Sequence[_Result | None],
    references: Sequence[_Result | None],
    amount: Callable[[_Result], float],
) -> None:
    """Print each version's amount in `results`, divided by its amount in `references`."""
    pairs = zip(results, references, strict=True)
    ratios = [None if one is None or other is None else amount(one) / amount(other) for one, other in pairs]
    print_row(measure, ratios, "{:.2f}x".format)


def _print_cells(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
