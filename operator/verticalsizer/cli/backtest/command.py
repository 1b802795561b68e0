"""`verticalsizer backtest`."""

from pathlib import Path
from typing import Annotated

import typer

from verticalsizer.cli.shared.flags import duration
from verticalsizer.cli.shared.kubectl_flags import (
    Choice,
    Cluster,
    Output,
    dry_runs,
    require_history,
    with_choice,
    with_cluster,
)
from verticalsizer.cli.shared.output import Format, fail, remark, show_data, show_table
from verticalsizer.cli.shared.progress import with_progress
from verticalsizer.cli.shared.prometheus_flags import with_prometheus
from verticalsizer.kube.times import DAY
from verticalsizer.prometheus.settings import PrometheusSettings

_LONGEST_PERIOD = 90 * DAY


@with_prometheus
@with_choice
@with_cluster
def backtest(
    cluster: Cluster,
    choice: Choice,
    prometheus: PrometheusSettings,
    period: Annotated[int, duration("period", "How much of the past to replay.")] = "7d",  # type: ignore[assignment]
    html: Annotated[
        Path | None, typer.Option(help="Also write a page with charts.", dir_okay=False, metavar="FILE")
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Replay your own history, deciding each hour from the past alone, and compare with today's sizes."""
    from verticalsizer.cli.backtest.page import COLUMNS, compared, page
    from verticalsizer.cli.backtest.scores import backtests, totals
    from verticalsizer.cli.shared.dry_run import Detail

    if period > _LONGEST_PERIOD:
        raise typer.BadParameter("it must be at most 90d", param_hint="--period")
    found = dry_runs(cluster, choice, prometheus, Detail(every_sample=True, further_back=period, shares_quota=False))
    require_history(found)
    work = [(run, workload) for run in found for workload in run.shown]
    by_workload = [
        (workload, list(backtests(run, workload, period))) for run, workload in with_progress(work, "Replaying")
    ]
    results = [result for _, own in by_workload for result in own]
    if not results:
        fail("there is no history after the first minHistory to score. Wait, or lower minHistory")
    if left_out := [str(workload.ref) for workload, own in by_workload if not own]:
        remark(f"Too little history to replay: {', '.join(left_out)}")
    scores = [result.scores() for result in results]
    if html:
        try:
            html.write_text(page(results), encoding="utf-8")
        except OSError as error:
            fail(f"{html}: {error.strerror}")
        remark(f"Wrote {html}")
    if output is not Format.TABLE:
        show_data([{"containers": scores, "total": totals(scores)}], output)
        return
    skip = not choice.everywhere and len(found) == 1  # The namespace column.
    rows = [
        (s["namespace"], f"{s['kind'].lower()}/{s['name']}", s["container"], f"{s['days']:g}", *compared(s))
        for s in scores
    ]
    rows.append(("", "all pods", "", "", *compared(totals(scores))))
    show_table(("Namespace", "Workload", "Container", "Days", *COLUMNS)[skip:], (row[skip:] for row in rows))
    typer.echo("\nEach figure goes from today's size to the replayed one. Over is time above the request.")
