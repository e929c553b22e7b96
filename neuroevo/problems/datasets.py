"""A network on a data set's rows as a job."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.data.problems.dataset import Dataset, InputColumn, Schema, Split
from neuroevo.engine.result import Result
from neuroevo.errors import require
from neuroevo.networks.examples import Examples, Part
from neuroevo.networks.model import Model
from neuroevo.own_code import name_of
from neuroevo.problems import MODEL, PREDICTIONS, Problem
from neuroevo.problems.stored_models import load_model
from neuroevo.reports.assessment import assess
from neuroevo.reports.baselines import Baselines
from neuroevo.reports.predictions import predictions_csv, predictions_template
from neuroevo.settings import Settings
from neuroevo.storage import write_atomically
from neuroevo.tasks.preparation import Prepared, wants_classes


class DatasetProblem(Problem):
    files = (MODEL, PREDICTIONS)
    plots = ("fit.png", "topology.png")

    def __init__(self, dataset: Dataset, warm_start: Path | Model | None = None) -> None:
        self._dataset, self._baselines = dataset, Baselines(dataset)
        self._start = load_model(warm_start) if isinstance(warm_start, Path) else warm_start
        if isinstance(warm_start, Path) and self._start:
            theirs, ours = Schema.from_dict(self._start.schema), dataset.schema
            require(
                (theirs.features, theirs.classes) == (ours.features, ours.classes),
                f"The model in {warm_start} has other inputs or classes than this data. "
                "Give it the columns and lags that it was trained on.",
            )
        parts = {
            name: Part(rows.inputs, rows.targets, rows.weights)
            for name, rows in dataset.splits.items()
        }
        self._examples = Examples(parts["train"], parts.get("validation"), dataset.schema.classes)
        self._prepared: dict[Hashable, Prepared] = {}

    @classmethod
    def of_arrays(cls, examples: Examples, warm_start: Model | None) -> "DatasetProblem":
        """Its columns have the data frame's names, or are x1, x2 and so on."""
        width, outputs = examples.train.inputs.shape[1], examples.train.targets.shape[1]
        features = examples.features or tuple(f"x{number + 1}" for number in range(width))
        targets = tuple(f"y{number + 1}" for number in range(outputs)) if outputs > 1 else ("y",)
        columns = tuple(map(InputColumn, features))
        schema = Schema(
            "table", features, targets, tuple(map(str, examples.classes)), columns=columns
        )
        splits = {
            name: Split(
                part.inputs, part.targets, list(map(str, range(len(part.inputs)))), part.weights
            )
            for name, part in (("train", examples.train), ("validation", examples.validation))
            if part
        }
        problem = cls(Dataset(schema, splits), warm_start)
        problem._examples = examples
        return problem

    @cached_property
    def digest(self) -> str:  # type: ignore[override]
        schema = self._dataset.schema
        digest = hashlib.sha256(repr((schema.features, schema.targets, schema.classes)).encode())
        for name, split in self._dataset.splits.items():
            digest.update(name.encode())
            for array in (split.inputs, split.targets, split.weights):
                digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        if self._start:
            digest.update(self._start.genome.data)
        return digest.hexdigest()

    def instance(self, settings: Settings) -> Prepared:
        key = Prepared.key(settings)
        if key not in self._prepared:
            require(
                self._examples.classes or not wants_classes(settings, self._examples),
                "This loss, or class_weight, needs classes as targets. "
                "Set problem.task=classification.",
            )
            self._prepared[key] = Prepared(self._examples, settings, self._start)
        return self._prepared[key]

    def measure(self, settings: Settings) -> str:
        """One loss function, with the same weights, on the same rows."""
        prepared, rows = self.instance(settings), self._examples.validation or self._examples.train
        scales = prepared.target_scaling.scale.tolist() if rows.targets.shape[1] > 1 else None
        facts: tuple[Any, ...] = (self._loss(settings), scales, prepared.validates)
        facts += (settings.class_weight,) if settings.class_weight else ()
        weights = b"" if rows.weights is None else rows.weights.tobytes()
        return hashlib.sha256(repr(facts).encode() + rows.targets.tobytes() + weights).hexdigest()

    def save(self, out: Path, result: Result) -> None:
        replace(result.model, schema=self._stored_schema).save(out / MODEL)

    def finish_all(
        self, outs: Sequence[Path], results: Sequence[Result], settings: Sequence[Settings]
    ) -> list[dict[str, Any]]:
        for out, result in zip(outs, results, strict=True):
            self.save(out, result)
        schema, splits = self._dataset.schema, self._dataset.splits
        outputs = [self._outputs(result.model) for result in results]
        for out, own in zip(outs, outputs, strict=True):
            table = predictions_csv(schema, splits, own, template=self._template)
            write_atomically(out / PREDICTIONS, table)
        return list(map(self._facts, (result.model for result in results), outputs, settings))

    @staticmethod
    def draw(folder: Path) -> dict[str, bytes]:
        from neuroevo.problems.plotting import draw_fit  # matplotlib is slow to import

        return draw_fit(folder)

    def _facts(
        self, model: Model, outputs: dict[str, np.ndarray], settings: Settings
    ) -> dict[str, Any]:
        targets = self._dataset.schema.targets
        assessment = assess(model, outputs, self._dataset, self._baselines)
        if self.instance(settings).is_the_line(model.genome):
            assessment["notes"].append(
                "The search did not clearly beat a linear fit, so the network computes that fit."
            )
        return {
            "subject": f"a network ({model.topology}) to predict {', '.join(targets[:3])}",
            "loss_function": self._loss(settings),
            "network": str(model.topology),
            "targets": list(targets),
        } | assessment

    def _outputs(self, model: Model) -> dict[str, np.ndarray]:
        splits = self._dataset.splits
        if model.topology.mixes_rows:
            return {name: model.outputs(split.inputs) for name, split in splits.items()}
        outputs = model.outputs(np.concatenate([split.inputs for split in splits.values()]))
        spans = pairwise(accumulate(map(len, splits.values()), initial=0))
        return {name: outputs[slice(*span)] for name, span in zip(splits, spans, strict=True)}

    @cached_property
    def _stored_schema(self) -> dict[str, Any]:
        return asdict(self._dataset.schema)

    @cached_property
    def _template(self) -> str:
        return predictions_template(self._dataset.schema, self._dataset.splits)

    def _loss(self, settings: Settings) -> str:
        return name_of(settings.loss) if callable(settings.loss) else self.instance(settings).loss
