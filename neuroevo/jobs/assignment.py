"""A job that has passed every check, with its data ready. Making one writes nothing."""

import hashlib
from collections.abc import Hashable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from neuroevo.data.problems.dataset import Dataset, Schema
from neuroevo.engine.preparation import Prepared, Run
from neuroevo.engine.snapshot import Snapshot
from neuroevo.engine.stopping import earlier_stop
from neuroevo.errors import require
from neuroevo.jobs.folder import ANOTHER_FOLDER, CHECKPOINT, MODEL, PLOTS, PREDICTIONS, JobFolder
from neuroevo.jobs.job import Job
from neuroevo.jobs.models import load_model
from neuroevo.networks.examples import Examples, Rows
from neuroevo.reports.baselines import Baselines
from neuroevo.reports.event_files import EVENTS
from neuroevo.settings import Settings


class Material:
    """A data set and what is worked out from it, once for all the jobs that share it."""

    def __init__(self, dataset: Dataset, warm_start: Path | None = None) -> None:
        self.dataset = dataset
        self.baselines = Baselines(dataset)
        self._start = load_model(warm_start) if warm_start else None
        if self._start:
            theirs, ours = Schema.from_dict(self._start.schema), dataset.schema
            require(
                (theirs.features, theirs.classes) == (ours.features, ours.classes),
                f"The model in {warm_start} has other inputs or classes than this data. "
                "Give it the columns and lags that it was trained on.",
            )
        self._prepared: dict[Hashable, Prepared] = {}

    @cached_property
    def digest(self) -> str:
        schema = self.dataset.schema
        digest = hashlib.sha256(repr((schema.features, schema.targets, schema.classes)).encode())
        for name, split in self.dataset.splits.items():
            digest.update(name.encode())
            digest.update(np.ascontiguousarray(split.inputs).data)
            digest.update(np.ascontiguousarray(split.targets).data)
        if self._start:
            digest.update(self._start.genome.data)
        return digest.hexdigest()

    def yardstick(self, data: Prepared) -> str:
        """The same for two runs if their losses can be compared: one function, on the same rows."""
        splits = self.dataset.splits
        targets = splits.get("validation", splits["train"]).targets
        weighting = data.target_scaling.scale.tolist() if targets.shape[1] > 1 else None
        measure = repr((data.loss, weighting, "validation" in splits)).encode()
        return hashlib.sha256(measure + targets.tobytes()).hexdigest()[:16]

    def prepared(self, settings: Settings) -> Prepared:
        key = Prepared.key(settings)
        if key not in self._prepared:
            rows = {
                name: Rows(split.inputs, split.targets)
                for name, split in self.dataset.splits.items()
            }
            examples = Examples(rows["train"], rows.get("validation"), self.dataset.schema.classes)
            self._prepared[key] = Prepared(examples, settings, self._start)
        return self._prepared[key]


@dataclass(frozen=True)
class Assignment:
    job: Job
    material: Material

    @cached_property
    def folder(self) -> JobFolder:
        job = self.job
        expected = [MODEL, PREDICTIONS, *PLOTS * job.plots, *[f"{EVENTS}.*"] * job.tensorboard]
        names, stop = (CHECKPOINT, PREDICTIONS, *PLOTS), asdict(job.settings.stop)
        folder = JobFolder(
            job.out, job.identity, self.material.digest, job.config, names, stop, expected
        )
        folder.check()
        return folder

    def run(self) -> Run:
        """The run from where its checkpoint left off, if it has one."""
        settings, checkpoint = self.job.settings, self.folder.path / CHECKPOINT
        saved = Snapshot.load(checkpoint) if checkpoint.exists() else None
        require(
            saved or not (self.folder.path / MODEL).exists(),
            f"{self.job.out} holds a model but no {CHECKPOINT}, so its run cannot go on. "
            + ANOTHER_FOLDER,
        )
        if saved:
            passed = earlier_stop(saved.history, settings.stop)
            require(
                passed is None,
                f"The run in {self.job.out} is at generation {saved.generation}, but these stop "
                f"rules end it at {passed}. Give a later stop, or choose another out=.",
            )
        return Run(self.material.prepared(settings), settings, saved)
