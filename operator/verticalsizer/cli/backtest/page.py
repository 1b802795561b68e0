"""Formats a backtest's results as table cells, and as a self-contained HTML page with charts."""

from collections.abc import Sequence
from importlib.resources import files

import numpy as np
from jinja2 import Environment

from verticalsizer.cli.backtest.scores import Array, Backtest, ResourceSeries, totals
from verticalsizer.cli.shared.output import arrow
from verticalsizer.kube.quantity import Resource
from verticalsizer.kube.sizes import Json
from verticalsizer.kube.times import format_time

COLUMNS = ("CPU reserved", "CPU over", "Memory reserved", "Memory over", "OOM days", "Resizes")
_WIDTH, _HEIGHT = 500, 120


def compared(score: Json) -> list[str]:
    """Return one cell for each of `COLUMNS`, comparing today's size with the replayed one."""

    def cells(way: Json) -> list[str]:
        reserved = [(_amount(r, way[f"{r}Reserved"]), f"{way[f'{r}OverPercent']:.1f}%") for r in Resource]
        return [*reserved[0], *reserved[1], str(way["oomDays"])]

    return [*map(arrow, cells(score["today"]), cells(score["sized"])), str(score["resizes"])]


def page(results: Sequence[Backtest]) -> str:
    scores = [result.scores() for result in results]
    containers = [
        {
            **score,
            "cells": compared(score),
            "ends": [format_time(int(result.times[index]))[:10] for index in (0, -1)],
            "charts": [_chart(resource, line) for resource, line in result.lines.items()],
        }
        for result, score in zip(results, scores, strict=True)
    ]
    template = Environment(autoescape=True).from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(
        columns=COLUMNS, total=compared(totals(scores)), containers=containers, width=_WIDTH, height=_HEIGHT
    )


def _amount(resource: Resource, value: float) -> str:
    if resource is Resource.CPU:
        return f"{value:.2f}" if value >= 1 else f"{value * 1000:.0f}m"
    return f"{value / 2**30:.1f}Gi" if value >= 10 * 2**30 else f"{value / 2**20:.0f}Mi"


def _chart(resource: Resource, line: ResourceSeries) -> Json:
    curves = {"usage": line.usage, "today": line.today.request, "request": line.sized.request}
    curves |= {"limit": line.sized.limit} if resource is Resource.MEMORY else {}
    top = max(float(np.fmax.reduce(np.concatenate(list(curves.values())))) * 1.05, 1e-3)

    def points(values: Array) -> str:
        highest = np.nan_to_num([np.fmax.reduce(part) for part in np.array_split(values, min(_WIDTH, len(values)))])
        across = np.linspace(0, _WIDTH, len(highest))
        return " ".join(f"{x:.0f},{_HEIGHT * (1 - y / top):.1f}" for x, y in zip(across, highest, strict=True))

    drawn = {name: points(values) for name, values in curves.items() if not np.isnan(values).all()}
    return {"title": "CPU" if resource is Resource.CPU else "Memory", "top": _amount(resource, top), "curves": drawn}
