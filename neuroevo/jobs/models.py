"""Loading a run's model."""

from pathlib import Path

from neuroevo.errors import require
from neuroevo.jobs.folder import find_model
from neuroevo.networks.model import Model


def load_model(run_dir: Path) -> Model:
    """A model from `train`, which knows its columns."""
    path = find_model(run_dir)
    model = Model.load(path)
    require(
        model.schema, f"{path} was trained on arrays, so it knows no columns. Use it in Python."
    )
    return model
