"""The identification of a dynamic system as a job."""

from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.data.problems.dataset import Record, Schema
from neuroevo.digests import digest_of
from neuroevo.engine.result import Result
from neuroevo.errors import require
from neuroevo.networks.systems import SystemModel
from neuroevo.problems import MODEL, PREDICTIONS, Problem
from neuroevo.problems.identification import Identification, SystemInstance
from neuroevo.reports.predictions import predictions_csv, read_predictions
from neuroevo.settings import Network, Settings
from neuroevo.storage import reading, write_atomically


class SystemProblem(Problem):
    files = (MODEL, PREDICTIONS)
    plots = ("fit.png",)

    def __init__(self, record: Record, warm_start: Path | None = None) -> None:
        require(warm_start is None, "A system starts from its linear model. Leave warm_start out.")
        self._record, self._instances = record, dict[Network, SystemInstance]()
        signals = (each for rows in record.splits.values() for each in (rows.inputs, rows.targets))
        self.digest = digest_of(record.schema.features, record.schema.targets, *signals)

    def instance(self, settings: Settings) -> SystemInstance:
        require(
            settings.loss in ("auto", "mse") and not (settings.batch or settings.class_weight),
            "A system's loss is the squared error. Leave loss, batch and class_weight out.",
        )
        if settings.network not in self._instances:
            self._instances[settings.network] = SystemInstance(self._shared, settings.network)
        return self._instances[settings.network]

    def measure(self, settings: Settings) -> str:
        return digest_of(self._shared.outputs, self._shared.judged)

    def save(self, out: Path, result: Result) -> None:
        replace(result.model, schema=asdict(self._record.schema)).save(out / MODEL)

    def finish(self, out: Path, result: Result, settings: Settings) -> dict[str, Any]:
        self.save(out, result)
        record, model, instance = self._record, result.model, self.instance(settings)
        outputs, metrics = self._assessed(instance, result.genome)
        write_atomically(out / PREDICTIONS, predictions_csv(record.schema, record.splits, outputs))
        linear, targets = model.baseline, record.schema.targets
        order, members = linear.own.shape[1], self._shared.members
        notes = [*record.notes, f"Errors are of free runs from {record.warm_up} rows of outputs."]
        if "validation" not in record.splits:
            notes.append("Validation is by leaving out each eighth of the training rows in turn.")
        if not len(model.genomes):
            notes.append(f"The networks did not clearly beat ARX({order}), so that is the model.")
        facts = {
            "subject": f"{members} × {model.topology} to simulate {', '.join(targets[:3])}",
            "network": str(model.topology),
            "members": len(model.genomes),
            "targets": list(targets),
            "rows": {name: len(rows) for name, rows in record.splits.items()},
            "metrics": metrics,
            "baselines": {"linear_arx": self._assessed(instance, 0 * result.genome)[1]},
            "arx_order": order,
            "notes": notes,
        }
        return facts | {"arx_coefficients": dict(zip(targets, linear.own.tolist(), strict=True))}

    @staticmethod
    def draw(folder: Path) -> dict[str, bytes]:
        from neuroevo.reports import plots  # matplotlib is slow to import

        schema = Schema.from_dict(SystemModel.load(folder / MODEL).schema)
        with reading(folder / PREDICTIONS, "table", "Repeat the run's command."):
            table = read_predictions(folder / PREDICTIONS, schema)
        return {"fit.png": plots.png(plots.fit(table, schema))}

    @cached_property
    def _shared(self) -> Identification:
        return Identification(self._record)

    def _assessed(self, instance: SystemInstance, genome: np.ndarray) -> tuple[Any, Any]:
        """By split, the simulated outputs and their errors."""
        shared, splits, start = self._shared, self._record.splits, self._record.warm_up
        inputs = np.vstack([rows.inputs for rows in splits.values()])
        actual = np.vstack([rows.targets for rows in splits.values()])
        whole, held = shared.output_scaling.to_user(instance.free_runs(genome))
        trained, known = len(splits["train"]), len(shared.outputs)
        simulated, left_out = np.vstack([actual[:start], whole]), shared.judged[start:]
        misses = {
            "train": (simulated - actual[:known])[start:trained],
            "validation": (held - actual[start:known])[left_out],
        }
        if "test" in splits:  # which starts anew: from its own first rows, but at most half
            given = min(start, len(splits["test"]) // 2)
            first = known + given - start
            test = instance.model(genome).simulate(inputs[first:], actual[first:])[start - given :]
            simulated, misses["test"] = (
                np.vstack([simulated, test]),
                (test - actual[known:])[given:],
            )
        parts = np.split(simulated, np.cumsum([len(rows) for rows in splits.values()]))
        targets = self._record.schema.targets
        metrics = {name: _errors(each, targets) for name, each in misses.items()}
        return dict(zip(splits, parts, strict=False)), metrics


def _errors(misses: np.ndarray, targets: tuple[str, ...] = ()) -> dict[str, Any]:
    with np.errstate(over="ignore"):
        mse = float(np.mean(misses**2))
    errors = {"rmse": mse**0.5, "mse": mse, "mae": float(np.abs(misses).mean())}
    if len(targets) > 1:
        return errors | {"targets": dict(zip(targets, map(_errors, misses.T), strict=True))}
    return errors
