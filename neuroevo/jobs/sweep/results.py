"""What has become of each job, read back from the sweep's folder."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from neuroevo.engine.snapshot import Snapshot
from neuroevo.jobs.folder import CHECKPOINT, ERROR, read_result, score
from neuroevo.jobs.job import flattened
from neuroevo.jobs.sweep.manifest import Entry, Sweep
from neuroevo.reports.spreadsheet import as_text, to_csv
from neuroevo.state import STATISTICS
from neuroevo.storage import load_arrays, reading

FACTS = ("loss", "validation_loss", "generations", "evaluations", "stop_reason")


class Outcome(NamedTuple):
    entry: Entry
    result: dict[str, Any]  # the FACTS, the seconds and the metrics; empty unless it finished
    error: str  # the first line
    measure_id: str  # of the loss function and its rows: equal where losses can be compared

    @property
    def status(self) -> str:
        return "ok" if self.result else "failed" if self.error else "unfinished"

    @property
    def score(self) -> float:
        return score(self.result)


def read_outcomes(sweep: Sweep) -> list[Outcome]:
    outcomes = []
    for entry in sweep.entries:
        folder, row, error = sweep.out / entry.name, {}, ""
        if result := read_result(folder):
            row = {key: result[key] for key in FACTS} | flattened(result["metrics"])
            row["seconds"] = result["seconds"]
        elif (folder / ERROR).exists():
            error = (folder / ERROR).read_text("utf-8").partition("\n")[0]
        outcomes.append(Outcome(entry, row, error, result["yardstick"] if result else ""))
    return outcomes


def at_evaluations(sweep: Sweep, outcomes: Sequence[Outcome], budget: int) -> list[Outcome]:
    """The outcomes with the losses that each job had once it had used `budget` evaluations."""

    def earlier(outcome: Outcome) -> Outcome:
        if not outcome.result or outcome.result["evaluations"] <= budget:
            return outcome
        snapshot = Snapshot.load(sweep.out / outcome.entry.name / CHECKPOINT)
        used = snapshot.evaluations()
        last = min(int(np.searchsorted(used, budget)), snapshot.generation)
        # Under noise, the lowest score so far is the luckiest.
        best = last if snapshot.concluded else snapshot.history[: last + 1, 2].argmin()
        loss, _, validation, _ = snapshot.history[best].tolist()
        changes = {"loss": loss, "evaluations": int(used[last]), "generations": last}
        changes |= (
            {} if outcome.result["validation_loss"] is None else {"validation_loss": validation}
        )
        return outcome._replace(result=outcome.result | changes)

    return list(map(earlier, outcomes))


def results_csv(sweep: Sweep, outcomes: Sequence[Outcome]) -> str:
    """A row per job. A swept key that has a result's name, as `loss` has, is `config.loss`."""
    names = list(dict.fromkeys([*FACTS, *(name for each in outcomes for name in each.result)]))
    taken = {"status", "error", "job", *names}
    keys = [f"config.{key}" if key in taken else key for key in sweep.keys]
    rows = [
        [
            *map(as_text, each.entry.values.values()),
            each.status,
            *map(each.result.get, names),
            as_text(each.error),
            as_text(each.entry.name),
        ]
        for each in outcomes
    ]
    return to_csv([[*keys, "status", *names, "error", "job"], *rows])


def quartile_curves(sweep: Sweep, outcomes: Sequence[Outcome]) -> np.ndarray:
    """`[3, generations, STATISTICS]` over jobs. One that stopped early keeps its last values."""
    histories = []
    for outcome in outcomes:
        path = sweep.out / outcome.entry.name / CHECKPOINT
        if not path.exists():  # they are large, and people tidy them away
            continue
        with reading(path, "checkpoint", "Delete its folder and repeat the sweep's command."):
            histories.append(load_arrays(path, "checkpoint", ["history"])[0]["history"])
    if not histories:
        return np.full((3, 1, len(STATISTICS)), np.nan)
    generations = np.arange(max(map(len, histories)))
    stacked = np.stack([history.take(generations, axis=0, mode="clip") for history in histories])
    return np.quantile(stacked, [0.25, 0.5, 0.75], axis=0, method="nearest")
