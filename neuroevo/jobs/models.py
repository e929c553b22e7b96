"""Finding a run's model."""

from pathlib import Path

from neuroevo.errors import require
from neuroevo.jobs.folder import MODEL
from neuroevo.training.model import Model


def find_model(run_dir: Path) -> Path:
    """The model file in a run's folder, or the file itself."""
    path = run_dir / MODEL if run_dir.is_dir() else run_dir
    require(path.is_file(), f"There is no model at {path}. Give the out= folder of a finished run.")
    return path


def load_model(run_dir: Path) -> Model:
    """A model from `train`, which knows its columns."""
    path = find_model(run_dir)
    model = Model.load(path)
    require(
        model.schema, f"{path} was trained on arrays, so it knows no columns. Use it in Python."
    )
    return model
