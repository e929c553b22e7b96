"""A run's plots, drawn from the files in its folder."""

from pathlib import Path

from neuroevo.data.problems.dataset import Schema
from neuroevo.engine.snapshot import Snapshot
from neuroevo.jobs.folder import CHECKPOINT, MODEL, PLOTS, PREDICTIONS
from neuroevo.networks.model import Model
from neuroevo.reports import plots
from neuroevo.reports.predictions import read_predictions
from neuroevo.storage import reading, write_atomically


def draw_run(folder: Path) -> dict[str, bytes]:
    """Write the plots, and return them by file name."""
    model, snapshot = Model.load(folder / MODEL), Snapshot.load(folder / CHECKPOINT)
    schema = Schema.from_dict(model.schema)
    with reading(folder / PREDICTIONS, "table", "Delete it and repeat the run's command."):
        table = read_predictions(folder / PREDICTIONS, schema)
    figures = (
        plots.fit(table, schema),
        plots.losses(
            snapshot.history,
            int(snapshot.progress["champion_generation"]),
            validates="validation" in table.splits,
        ),
        plots.topology(model, schema),
    )
    images = {name: plots.png(figure) for name, figure in zip(PLOTS, figures, strict=True)}
    for name, image in images.items():
        write_atomically(folder / name, image)
    return images
