"""A trained model applied to a new file."""

from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.data.problems import load_for_prediction
from neuroevo.data.problems.dataset import Schema
from neuroevo.data.tables import ReadOptions, read_table
from neuroevo.errors import require, require_integer
from neuroevo.jobs.folder import ERROR, MARKER, SWEEP_MARKER
from neuroevo.networks.model import Model
from neuroevo.networks.scaling import Scaling
from neuroevo.problems import GENOME, PREDICTIONS
from neuroevo.problems.stored_models import load_model
from neuroevo.reports.predictions import predictions_csv
from neuroevo.storage import stored_kind, write_atomically

MAX_HORIZON = 10_000


def predict(
    model_file: Path, file: Path, reading: ReadOptions, module: Any = None, horizon: Any = None
) -> tuple[str, list[str]]:
    """The predictions as CSV, and notes on how the file was read."""
    if horizon is not None:
        require_integer("horizon", horizon, 1, MAX_HORIZON)
    if stored_kind(model_file) == "system":
        return _simulate(model_file, file, reading, horizon)
    model = load_model(model_file, module)
    schema = Schema.from_dict(model.schema)
    require(not horizon or schema.kind == "series", "horizon is not for a table. Leave it out.")
    sizes = _training_sizes(schema, model.input_scaling, model.target_scaling)
    rows, notes = load_for_prediction(schema, file, reading, sizes, horizon)
    outputs = _outputs(model, rows.inputs, schema.lags, (horizon or 1) - 1)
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


def _outputs(model: Model, inputs: np.ndarray, lags: int, later: int) -> np.ndarray:
    """In the last `later` rows, the predictions before each stand in for its unknown lags."""
    first = len(inputs) - later
    outputs = np.pad(model.outputs(inputs[:first]), [(0, later), (0, 0)])
    for row in range(first, len(inputs)):
        require(
            np.isfinite(outputs[row - 1]).all(),
            f"The predictions overflow after {row - first:,} periods. Use a shorter horizon.",
        )
        inputs[row, :lags] = np.append(outputs[row - 1], inputs[row - 1, : lags - 1])
        outputs[row] = model.outputs(inputs[row : row + 1])[0]
    return outputs


def _simulate(
    model_file: Path, file: Path, reading: ReadOptions, horizon: int | None
) -> tuple[str, list[str]]:
    from neuroevo.data.problems.percentages import match_percentages
    from neuroevo.data.problems.system import system_rows  # SciPy is slow to import
    from neuroevo.networks.systems import SystemModel

    model = SystemModel.load(model_file)
    require(model.schema, f"{model_file} was trained on arrays. Use it in Python.")
    schema = Schema.from_dict(model.schema)
    require(
        not (horizon and schema.features),
        "A system is simulated for as long as the file gives its inputs. Leave horizon out.",
    )
    sizes = _training_sizes(schema, model.input_scaling, model.output_scaling)
    table = match_percentages(read_table(file, reading, schema.reading), sizes)
    rows, given = system_rows(schema, table, model.warm_up, horizon or 0)
    outputs = model.simulate(rows.inputs, rows.targets[:given])
    return predictions_csv(schema, {"": rows}, {"": outputs}), table.notes


def _belongs_to_run(path: Path) -> bool:
    if not any((path.parent / marker).exists() for marker in (MARKER, SWEEP_MARKER)):
        return False
    from neuroevo.demand.output import FILES  # slow to import

    return path.name.casefold() in (PREDICTIONS, GENOME, ERROR, "results.csv", *FILES)


def _training_sizes(schema: Schema, inputs: Scaling, targets: Scaling) -> dict[str, float]:
    """Of each numeric column's values: from the model's scaling, or else their median."""
    sizes = {column.name: abs(column.fill) for column in schema.columns if not column.categories}
    numeric = {*sizes, *(() if schema.classes else schema.targets)}
    numeric |= {*schema.features} if schema.kind == "system" else set()
    for names, (offset, scale, _) in (
        (schema.features, inputs),
        (schema.targets, targets),
    ):
        scaled = (offset != 0) | (scale != 1)
        for name, size in zip(names, (np.abs(offset) + np.abs(scale)) * scaled, strict=False):
            if name in numeric and 0 < size < np.inf:
                sizes[name] = float(size)
    return {name: size for name, size in sizes.items() if size}
