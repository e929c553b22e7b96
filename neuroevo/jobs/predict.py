"""A trained model applied to a new file."""

from pathlib import Path

from neuroevo.data.problems import load_for_prediction
from neuroevo.data.problems.dataset import Schema
from neuroevo.data.tables import ReadOptions
from neuroevo.errors import require
from neuroevo.jobs.folder import PREDICTIONS
from neuroevo.jobs.models import load_model
from neuroevo.reports.predictions import predictions_csv
from neuroevo.storage import write_atomically


def predict(run_dir: Path, file: Path, reading: ReadOptions) -> tuple[str, list[str]]:
    """The predictions as CSV, and notes on how the file was read."""
    model = load_model(run_dir)
    schema = Schema.from_dict(model.schema)
    rows, notes = load_for_prediction(schema, file, reading)
    return predictions_csv(schema, {"": rows}, {"": model.outputs(rows.inputs)}), notes


def save_predictions(table: str, out: Path) -> Path:
    """Write to `out`, or into it if it is a folder. Only earlier predictions are overwritten."""
    path = out / PREDICTIONS if out.is_dir() else out
    require(
        path.suffix.lower() in (".csv", ".txt", ""),
        f"Predictions are written as CSV. Use out={path.with_suffix('.csv')}",
    )
    if path.exists():
        with path.open("rb") as file:
            header = file.readline().rstrip()
        require(
            header in (b"", table.partition("\n")[0].encode()),
            f"{path} exists and holds something else. Choose another out=. Nothing was changed.",
        )
    write_atomically(path, table)
    return path
