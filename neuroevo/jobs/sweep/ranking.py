"""Settings in order of merit. A setting is the jobs that differ in their seed only."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuroevo.jobs.sweep.results import Outcome

SEEDS = ("seed", "problem.seed")

Values = tuple[tuple[str, str], ...]  # swept keys and their values


@dataclass(frozen=True)
class Setting:
    values: dict[str, str]
    outcomes: list[Outcome]  # those that finished, the best first
    label: str  # the values that set it apart within its ranking

    @cached_property
    def scores(self) -> np.ndarray:
        return np.array([outcome.score for outcome in self.outcomes])

    @cached_property
    def figures(self) -> np.ndarray:
        """The scores as they are shown: a set's worth is higher if it is better."""
        return -self.scores if self.outcomes[0].found else self.scores

    @cached_property
    def evaluations(self) -> int:
        return int(np.median([outcome.result["evaluations"] for outcome in self.outcomes]))

    @cached_property
    def quartiles(self) -> list[float]:
        return np.quantile(self.figures, [0.25, 0.5, 0.75]).tolist()


@dataclass(frozen=True)
class Ranking:
    task: str  # empty if the sweep has only one
    validated: bool
    settings: list[Setting]  # by median score

    @property
    def leader(self) -> Outcome:
        return self.settings[0].outcomes[0]

    @property
    def key(self) -> str:
        """The name, in a result, of the figure that the settings are ranked by."""
        if self.leader.found:
            return self.leader.statistics[0]
        return "validation_loss" if self.validated else "loss"

    @property
    def measure(self) -> str:
        return self.key.replace("_", " ").replace("qd ", "QD ")


def rankings(outcomes: Sequence[Outcome]) -> list[Ranking]:
    """One ranking for each loss function and set of rows: across those, losses do not compare."""
    by_setting: dict[Values, list[Outcome]] = defaultdict(list)
    for outcome in filter(lambda each: each.result, outcomes):
        pairs = outcome.entry.values.items()
        by_setting[tuple(pair for pair in pairs if pair[0] not in SEEDS)].append(outcome)
    by_measure: dict[str, dict[Values, list[Outcome]]] = defaultdict(dict)
    for values, own in by_setting.items():
        by_measure[min(outcome.measure_id for outcome in own)][values] = own
    return [_ranking(each, named=len(by_measure) > 1) for each in by_measure.values()]


def _ranking(by_setting: dict[Values, list[Outcome]], *, named: bool) -> Ranking:
    first = next(iter(by_setting))
    common = [pair for pair in first if named and all(pair in values for values in by_setting)]
    settings = [
        Setting(
            dict(values),
            sorted(own, key=lambda outcome: outcome.score),
            _label(pair for pair in values if pair not in common) or "all jobs",
        )
        for values, own in by_setting.items()
    ]
    validated = by_setting[first][0].result["validation_loss"] is not None
    sign = -1 if by_setting[first][0].found else 1
    settings.sort(key=lambda each: sign * each.quartiles[1])
    return Ranking(_label(common), validated, settings)


def _label(values: Iterable[tuple[str, str]]) -> str:
    return " ".join(f"{key}={value}" for key, value in values)
