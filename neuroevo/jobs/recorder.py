"""Turns a run's snapshots into its folder's files."""

import time
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from neuroevo.api.training import Result
from neuroevo.engine.preparation import Run
from neuroevo.engine.snapshot import Snapshot
from neuroevo.jobs.assignment import Assignment
from neuroevo.jobs.folder import CHECKPOINT, MODEL, PLOTS, PREDICTIONS
from neuroevo.jobs.job import flattened
from neuroevo.networks.model import Model
from neuroevo.reports.assessment import assess
from neuroevo.reports.event_files import event_files
from neuroevo.reports.events import EventLog
from neuroevo.reports.predictions import predictions_csv
from neuroevo.storage import write_atomically

CHECKPOINT_SHARE = 0.05  # of the time, at most, however large the population
_ARRAYS = ("model", "history", "population")  # of a result; they have files of their own


class Recorder:
    def __init__(
        self, assignment: Assignment, run: Run, hparams: dict[str, Any] | None = None
    ) -> None:
        self._job, self._material, self._data = assignment.job, assignment.material, run.data
        self._checkpoint_due = time.monotonic() + self._job.checkpoint_seconds
        for stale in PLOTS:
            (self._job.out / stale).unlink(missing_ok=True)
        self._events = None
        if self._job.tensorboard:
            validates = run.data.validation is not None
            logged = run.saved if event_files(self._job.out) else None
            hparams = hparams or self._job.hyperparameters
            self._events = EventLog(self._job.out, hparams, logged, validates)

    def update(self, snapshot: Snapshot, *, save: bool = False) -> None:
        """Curves come before the checkpoint, so that a resumed run leaves no gap in them.

        `save` is for a pause: it writes the checkpoint, and the best model so far.
        """
        if self._events:
            self._events.curves(snapshot)
        started = time.monotonic()
        if save or snapshot.stopped or started >= self._checkpoint_due:
            snapshot.save(self._job.out / CHECKPOINT)
            cost = time.monotonic() - started
            self._checkpoint_due = started + max(
                self._job.checkpoint_seconds, cost / CHECKPOINT_SHARE
            )
        if save and np.isfinite(snapshot.progress["champion_score"]):
            self._save_model(snapshot)

    def _save_model(self, snapshot: Snapshot) -> Model:
        model = replace(self._data.model(snapshot), schema=asdict(self._material.dataset.schema))
        model.save(self._job.out / MODEL)
        return model

    def finish(self, snapshot: Snapshot) -> dict[str, Any]:
        """Write what a run that has stopped leaves behind, and return its result."""
        out, dataset = self._job.out, self._material.dataset
        model, outcome = self._save_model(snapshot), Result.of(snapshot, self._data)
        outputs = {name: model.outputs(split.inputs) for name, split in dataset.splits.items()}
        write_atomically(
            out / PREDICTIONS, predictions_csv(dataset.schema, dataset.splits, outputs)
        )
        result = (
            {key: value for key, value in vars(outcome).items() if key not in _ARRAYS}
            | {"loss_function": self._data.loss, "yardstick": self._material.yardstick(self._data)}
            | {"network": str(model.topology), "targets": list(dataset.schema.targets)}
            | {"stop": asdict(self._job.settings.stop)}
            | {"files": [MODEL, PREDICTIONS, *PLOTS * self._job.plots]}
            | assess(model, outputs, dataset, self._material.baselines)
        )
        fit = self._draw() if self._job.plots else None
        if self._events:
            scores = {"loss": result["loss"], "validation_loss": result["validation_loss"]}
            self._events.finish(
                snapshot.generation,
                flattened({"result": scores, "metrics": result["metrics"]}),
                fit,
            )
        return result

    def _draw(self) -> bytes:
        from neuroevo.jobs.plotting import draw_run  # matplotlib is slow to import

        return draw_run(self._job.out)["fit.png"]
