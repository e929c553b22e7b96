"""The plots of a network on rows, drawn from the files in its folder."""

from pathlib import Path

from neuroevo.data.problems.dataset import Schema
from neuroevo.networks.model import Model
from neuroevo.problems import MODEL, PREDICTIONS
from neuroevo.reports import plots
from neuroevo.reports.predictions import read_predictions
from neuroevo.storage import load_arrays, reading


def draw_fit(folder: Path) -> dict[str, bytes]:
    with reading(folder / MODEL, "model", "Repeat the run's command."):
        facts = load_arrays(folder / MODEL, "model", ["genome"])[1]
        schema = Schema.from_dict(facts["schema"])
    with reading(folder / PREDICTIONS, "table", "Repeat the run's command."):
        figures = {"fit.png": plots.fit(read_predictions(folder / PREDICTIONS, schema), schema)}
    if "module" not in facts:  # which has no layers that we know of
        figures["topology.png"] = plots.topology(Model.load(folder / MODEL), schema)
    return {name: plots.png(figure) for name, figure in figures.items()}
