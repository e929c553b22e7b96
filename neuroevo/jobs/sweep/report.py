"""A sweep's report: which setting won, and whether that can be trusted."""

import math
import textwrap
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import mannwhitneyu

from neuroevo.errors import require
from neuroevo.jobs.sweep.manifest import REPORT, Sweep
from neuroevo.jobs.sweep.ranking import Ranking, Setting, rankings
from neuroevo.jobs.sweep.results import at_evaluations, quartile_curves, read_outcomes
from neuroevo.reports import plots
from neuroevo.reports.pages import render
from neuroevo.state import STATISTICS
from neuroevo.storage import write_atomically

SIGNIFICANCE = 0.05
ROUNDING = 1e-5  # losses that are this close are the same, however many seeds agree
MOST_ROWS, MOST_BOXES, MOST_CURVES, MOST_PLOTTED_TASKS = 200, 12, 5, 20


def write_report(out: Path, evaluations: int = 0) -> Path:
    """With `evaluations`, jobs are ranked as they stood after that many."""
    sweep = Sweep.load(out)
    outcomes = read_outcomes(sweep)
    ranked = rankings(at_evaluations(sweep, outcomes, evaluations) if evaluations else outcomes)
    failed = [outcome for outcome in outcomes if outcome.error]
    require(ranked or failed, f"No job in {out} has ended yet. Repeat the sweep's command first.")
    page = render(
        "sweep.html",
        sweep=sweep,
        finished=sum(bool(outcome.result) for outcome in outcomes),
        failed=failed,
        evaluations=evaluations,
        most_rows=MOST_ROWS,
        significance=SIGNIFICANCE,
        sections=[
            _section(sweep, ranking, plotted=index < MOST_PLOTTED_TASKS)
            for index, ranking in enumerate(ranked)
        ],
    )
    write_atomically(out / REPORT, page)
    return out / REPORT


def p_value(leader: Setting, other: Setting, settings: int) -> float | None:
    """The chance of so large a gap by luck, corrected for all pairs: any could have led.

    None if there are so few seeds that no outcome would be significant.
    """
    least = _least_p(len(leader.scores), len(other.scores), settings)
    if least >= SIGNIFICANCE:
        return None
    if np.isclose(leader.quartiles[1], other.quartiles[1], rtol=ROUNDING, atol=0):
        return 1.0
    if leader.scores.max() < other.scores.min():  # exact, where SciPy might approximate
        return least
    chance = np.nan_to_num(mannwhitneyu(leader.scores, other.scores).pvalue, nan=1.0)
    return min(1.0, float(chance) * math.comb(settings, 2))


def seeds_needed(settings: int) -> int:
    return next(seeds for seeds in count(1) if _least_p(seeds, seeds, settings) < SIGNIFICANCE)


def _least_p(seeds: int, other_seeds: int, settings: int) -> float:
    """That of two samples with no overlap: two of all the ways to deal out their ranks."""
    return 2 * math.comb(settings, 2) / math.comb(seeds + other_seeds, seeds)


def _section(sweep: Sweep, ranking: Ranking, *, plotted: bool) -> dict[str, Any]:
    leader, *others = ranking.settings[:MOST_ROWS]
    chances = [p_value(leader, other, len(ranking.settings)) for other in others]
    figures = []
    if plotted:
        figures = [_spread(ranking.settings[:MOST_BOXES], ranking.measure)]
        figures += [] if ranking.leader.remeasured else [_curves(sweep, ranking)]
    return {
        "ranking": ranking,
        "rows": list(zip([leader, *others], [None, *chances], strict=True)),
        "verdict": _verdict(chances, len(ranking.settings)),
        "command": sweep.command(leader.outcomes[0].entry, leader.outcomes[0].device),
        "images": [plots.png(figure) for figure in figures],
    }


def _verdict(chances: Sequence[float | None], settings: int) -> str:
    if not chances:
        return "There is one setting, so nothing to compare it with."
    if None in chances:
        return (
            f"To tell a real lead from luck among {settings} settings, "
            f"sweep at least {seeds_needed(settings)} seeds per setting."
        )
    level = sum(chance is not None and chance >= SIGNIFICANCE for chance in chances)
    if not level:
        return "The leader is better than every other setting, by more than luck explains."
    which = "1 other setting" if level == 1 else f"{level} other settings"
    return f"The leader cannot be told apart from {which}: the gap may be luck."


def _spread(settings: Sequence[Setting], measure: str) -> Figure:
    figure, (axes,) = plots.new_figure()
    for rank, setting in enumerate(settings, start=1):
        colour = f"C{rank - 1}" if rank <= MOST_CURVES else "0.5"
        scores = setting.figures[:: math.ceil(len(setting.scores) / plots.MOST_POINTS)]
        # The golden ratio spreads the dots evenly, with no random numbers.
        across = rank + (np.arange(len(scores)) * 0.618 + 0.5) % 1 * 0.4 - 0.2
        axes.plot(across, scores, ".", color=colour, alpha=0.4)
    axes.boxplot([each.figures for each in settings], showfliers=False, medianprops={"color": "k"})
    axes.set(xlabel="rank", ylabel=measure, title="Spread over seeds")
    plots.loss_scale(axes, np.concatenate([setting.figures for setting in settings]))
    return figure


def _curves(sweep: Sweep, ranking: Ranking) -> Figure:
    figure, (axes,) = plots.new_figure()
    column = STATISTICS.index("validation")  # the training loss again, without validation rows
    column, what = (len(STATISTICS), "set") if ranking.leader.found else (column, "best")
    bands = [
        quartile_curves(sweep, s.outcomes)[..., column] for s in ranking.settings[:MOST_CURVES]
    ]
    for rank, (low, median, high) in enumerate(bands):
        name = f"{rank + 1}. {ranking.settings[rank].label}"
        label = plots.plain(textwrap.shorten(name, 90, placeholder=" …", break_on_hyphens=False))
        axes.plot(median, color=f"C{rank}", linewidth=1.2, label=label)
        axes.fill_between(range(len(median)), low, high, color=f"C{rank}", alpha=0.15, linewidth=0)
    title = f"Each generation's {what}: the median and the middle half of the seeds"
    axes.set(xlabel="generation", ylabel=ranking.measure, title=title)
    plots.loss_scale(axes, np.concatenate(bands, axis=1))
    axes.legend(frameon=False, loc="lower right" if ranking.leader.found else "upper right")
    return figure
