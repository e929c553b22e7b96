"""What has become of each job, read back from the sweep's folder."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from neuroevo.engine.sets import common_reference, worth
from neuroevo.engine.snapshot import Snapshot
from neuroevo.errors import require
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
    device: str
    statistics: tuple[str, ...] = ()  # the names of the algorithm's own, which are in the result
    found: dict[str, Any] | None = None  # of a set, as in result.json. Its first statistic ranks it
    fits_rows: bool = False  # unlike a function's or a policy's
    remeasured: bool = False  # whether a set's worth is from another reference than its curve

    @property
    def status(self) -> str:
        return "ok" if self.result else "failed" if self.error else "unfinished"

    @property
    def score(self) -> float:
        """Lower is better."""
        return -self.result[self.statistics[0]] if self.found else score(self.result)


def read_outcomes(sweep: Sweep) -> list[Outcome]:
    outcomes = []
    for entry in sweep.entries:
        folder, row, error = sweep.out / entry.name, {}, ""
        if result := read_result(folder):
            row = {key: result[key] for key in FACTS} | flattened(result["metrics"])
            row |= result.get("statistics", {}) | {"seconds": result["seconds"]}
        elif (folder / ERROR).exists():
            error = (folder / ERROR).read_text("utf-8").partition("\n")[0]
        facts = result or {"yardstick": "", "device": ""}
        own = tuple(facts.get("statistics", ())), facts.get("set"), "rows" in facts
        outcomes.append(Outcome(entry, row, error, facts["yardstick"], facts["device"], *own))
    return _from_common_references(sweep, outcomes)


def _from_common_references(sweep: Sweep, outcomes: list[Outcome]) -> list[Outcome]:
    """Rival sets measured again, if their references differ, or one has outgrown a default one."""
    rivals: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    for place, outcome in enumerate(outcomes):
        if outcome.found:
            rivals[outcome.measure_id][place] = outcome.found
    for sets in rivals.values():
        references = {tuple(found["reference"]) for found in sets.values()}
        if len(references) > 1 or any(found.get("outgrown") for found in sets.values()):
            losses = {at: _losses_of(sweep, outcomes[at].entry, sets[at]) for at in sets}
            reference = common_reference(list(losses.values()))
            for place, own in losses.items():
                outcome = outcomes[place]
                result = outcome.result | {outcome.statistics[0]: worth(own, reference)}
                outcomes[place] = outcome._replace(result=result, remeasured=True)
    return outcomes


def _losses_of(sweep: Sweep, entry: Entry, found: dict[str, Any]) -> np.ndarray:
    path, columns = sweep.out / entry.name / f"{found['kind']}.csv", range(len(found["reference"]))
    with reading(path, "table", "Repeat the sweep's command."):
        return np.loadtxt(path, delimiter=",", skiprows=1, usecols=columns, ndmin=2)


def at_evaluations(sweep: Sweep, outcomes: Sequence[Outcome], budget: int) -> list[Outcome]:
    """The outcomes with the losses that each job had once it had used `budget` evaluations."""

    def earlier(outcome: Outcome) -> Outcome:
        require(
            not outcome.remeasured,
            "evaluations= compares curves, which need one reference beyond the losses of all jobs. "
            "Leave it out, or sweep again with algorithm.reference.",
        )
        if not outcome.result or outcome.result["evaluations"] <= budget:
            return outcome
        snapshot = Snapshot.load(sweep.out / outcome.entry.name / CHECKPOINT)
        used = snapshot.evaluations()
        last = min(int(np.searchsorted(used, budget)), snapshot.generation)
        # Under noise, the lowest score so far is the luckiest.
        best = last if snapshot.concluded else snapshot.history[: last + 1, 2].argmin()
        loss, _, validation, _, *own = snapshot.history[best].tolist()
        changes = {"loss": loss, "evaluations": int(used[last]), "generations": last}
        if outcome.result["validation_loss"] is not None:
            changes["validation_loss"] = validation
        changes |= dict(zip(outcome.statistics, own, strict=True))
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
        return np.full((3, 1, len(STATISTICS + outcomes[0].statistics)), np.nan)
    generations = np.arange(max(map(len, histories)))
    stacked = np.stack([history.take(generations, axis=0, mode="clip") for history in histories])
    return np.quantile(stacked, [0.25, 0.5, 0.75], axis=0, method="nearest")
