"""A trained model applied to a new file."""

from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.data.problems import load_for_prediction
from neuroevo.data.problems.dataset import Schema
from neuroevo.data.tables import ReadOptions
from neuroevo.errors import require
from neuroevo.jobs.folder import ERROR, MARKER, SWEEP_MARKER
from neuroevo.networks.model import Model
from neuroevo.problems import GENOME, PREDICTIONS
from neuroevo.problems.stored_models import load_model
from neuroevo.reports.predictions import predictions_csv
from neuroevo.storage import write_atomically


def predict(
    model_file: Path, file: Path, reading: ReadOptions, module: Any = None
) -> tuple[str, list[str]]:
    """The predictions as CSV, and notes on how the file was read."""
    model = load_model(model_file, module)
    schema = Schema.from_dict(model.schema)
    rows, notes = load_for_prediction(schema, file, reading, _training_sizes(model, schema))
    outputs = model.outputs(rows.inputs)
    chances = model.probabilities(outputs) if schema.classes else None
    return predictions_csv(schema, {"": rows}, {"": outputs}, chances), notes


def save_predictions(table: str, out: Path) -> Path:
    """Write to `out`, or into it if it is a folder. Only earlier predictions are overwritten."""
    path = out / PREDICTIONS if out.is_dir() else out
    require(
        path.suffix.lower() in (".csv", ".txt", ""),
        f"Predictions are written as CSV. Use out={path.with_suffix('.csv')}",
    )
    require(
        not _belongs_to_run(path.resolve()),
        f"{path} is one of a run's own files. Choose another out=. Nothing was changed.",
    )
    if path.exists():
        with path.open("rb") as file:
            header = file.readline().rstrip()
        ours = table.partition("\n")[0].encode()
        require(
            header in (b"", ours, ours.partition(b",probability_")[0]),
            f"{path} exists and holds something else. Choose another out=. Nothing was changed.",
        )
    write_atomically(path, table)
    return path


def _belongs_to_run(path: Path) -> bool:
    if not any((path.parent / marker).exists() for marker in (MARKER, SWEEP_MARKER)):
        return False
    from neuroevo.demand.output import FILES  # slow to import

    return path.name.casefold() in (PREDICTIONS, GENOME, ERROR, "results.csv", *FILES)


def _training_sizes(model: Model, schema: Schema) -> dict[str, float]:
    """Of each numeric column's values: from the model's scaling, or else their median."""
    sizes = {column.name: abs(column.fill) for column in schema.columns if not column.categories}
    numeric = {*sizes, *(() if schema.classes else schema.targets)}
    for names, (offset, scale, _) in (
        (schema.features, model.input_scaling),
        (schema.targets, model.target_scaling),
    ):
        scaled = (offset != 0) | (scale != 1)
        for name, size in zip(names, (np.abs(offset) + np.abs(scale)) * scaled, strict=False):
            if name in numeric and 0 < size < np.inf:
                sizes[name] = float(size)
    return {name: size for name, size in sizes.items() if size}
