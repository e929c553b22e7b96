"""Loading a run's model."""

from pathlib import Path
from typing import Any

from neuroevo.errors import require
from neuroevo.networks.model import Model
from neuroevo.problems import MODEL


def load_model(path: Path, module: Any = None) -> Model:
    """A model from `train`, which knows its columns. `path` is its file or its run's folder."""
    model = Model.load(path / MODEL if path.is_dir() else path, module)
    require(
        model.schema, f"{path} was trained on arrays, so it knows no columns. Use it in Python."
    )
    return model
