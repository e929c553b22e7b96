"""Settings in order of merit. A setting is the jobs that differ in their seed only."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuroevo.reports.terminal import shown, table
from neuroevo.sweep.plan import RESULTS, SUMMARY, Plan
from neuroevo.sweep.results import Outcome

SEEDS = ("seed", "problem.seed")
# Losses under different values of these are in different units, so each gets its own ranking.
TASKS = ("file", "problem", "problem.target", "loss")
SHOWN = 10


@dataclass(frozen=True)
class Setting:
    values: dict[str, str]
    outcomes: list[Outcome]  # those that finished, the best first

    @property
    def label(self) -> str:
        return (
            _label({key: value for key, value in self.values.items() if key not in TASKS})
            or "all jobs"
        )

    @cached_property
    def scores(self) -> np.ndarray:
        return np.array([outcome.score for outcome in self.outcomes])

    @cached_property
    def quartiles(self) -> list[float]:
        return np.quantile(self.scores, [0.25, 0.5, 0.75]).tolist()


@dataclass(frozen=True)
class Ranking:
    task: str  # empty if the sweep has only one
    validated: bool
    settings: list[Setting]  # by median score

    @property
    def measure(self) -> str:
        return "validation loss" if self.validated else "training loss"


def rankings(outcomes: Sequence[Outcome]) -> list[Ranking]:
    tasks: dict[tuple[str, bool], dict[str, Setting]] = defaultdict(dict)
    for outcome in filter(lambda each: each.result, outcomes):
        values = {key: value for key, value in outcome.entry.values.items() if key not in SEEDS}
        task = _label({key: value for key, value in values.items() if key in TASKS})
        settings = tasks[task, outcome.result["validation_loss"] is not None]
        settings.setdefault(_label(values), Setting(values, [])).outcomes.append(outcome)
    for settings in tasks.values():
        for setting in settings.values():
            setting.outcomes.sort(key=lambda outcome: outcome.score)
    return [
        Ranking(*task, sorted(settings.values(), key=lambda setting: setting.quartiles[1]))
        for task, settings in tasks.items()
    ]


def describe_sweep(plan: Plan, outcomes: Sequence[Outcome], summarised: bool) -> str:
    parts = []
    for ranking in rankings(outcomes):
        header = (ranking.task or "setting", "jobs", f"median {ranking.measure}", "25%", "75%")
        rows = [
            (each.label, len(each.outcomes), each.quartiles[1], *each.quartiles[::2])
            for each in ranking.settings[:SHOWN]
        ]
        more = len(ranking.settings) - SHOWN
        parts.append(table([header, *rows]) + (f"\n… and {more:,} more" if more > 0 else ""))
    finished = sum(bool(outcome.result) for outcome in outcomes)
    parts.append(
        f"{finished:,} of {len(outcomes):,} jobs finished: {shown(plan.out / RESULTS)}\n"
        f"Report: neuroevo report {shown(plan.out)}\n"
        f"Curves: tensorboard --logdir {shown(plan.out / SUMMARY if summarised else plan.out)}"
    )
    return "\n\n".join(parts)


def _label(values: dict[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in values.items())
