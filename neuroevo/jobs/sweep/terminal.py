"""What a sweep prints when it ends."""

from collections.abc import Sequence

from neuroevo.jobs.sweep.manifest import RESULTS, SUMMARY, Sweep
from neuroevo.jobs.sweep.ranking import Ranking, rankings
from neuroevo.jobs.sweep.results import Outcome
from neuroevo.reports.terminal import shown, table

MOST_SETTINGS = 10


def describe_sweep(sweep: Sweep, outcomes: Sequence[Outcome], summarised: bool) -> str:
    finished = sum(bool(outcome.result) for outcome in outcomes)
    files = (
        f"{finished:,} of {len(outcomes):,} jobs finished: {shown(sweep.out / RESULTS)}\n"
        f"Report: neuroevo report {shown(sweep.out)}\n"
        f"Curves: tensorboard --logdir {shown(sweep.out / SUMMARY if summarised else sweep.out)}"
    )
    return "\n\n".join([*map(_leaders, rankings(outcomes)), files])


def _leaders(ranking: Ranking) -> str:
    figures = f"median {ranking.measure}", "25%", "75%", "evaluations"
    rows: list[Sequence[object]] = [(ranking.task or "setting", "jobs", *figures)]
    for each in ranking.settings[:MOST_SETTINGS]:
        low, median, high = each.quartiles
        rows.append((each.label, len(each.outcomes), median, low, high, f"{each.evaluations:,}"))
    more = len(ranking.settings) - MOST_SETTINGS
    return table(rows) + (f"\n… and {more:,} more" if more > 0 else "")
