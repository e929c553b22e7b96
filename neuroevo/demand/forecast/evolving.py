"""The forecast's way into the engine: a network for each of many data sets, side by side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neuroevo.backends import choose_device
from neuroevo.engine.evolution import Evolution
from neuroevo.engine.snapshot import Snapshot
from neuroevo.networks.topology import Topology
from neuroevo.settings import Settings
from neuroevo.state import Patterns
from neuroevo.tasks.rows import Rows, side_by_side


class Dataset(NamedTuple):
    """`[rows, columns]`. The loss is the sum of `weights` times each output's error."""

    inputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


def evolve(
    topology: Topology,
    loss: str,
    train: Sequence[Dataset],
    settings: Sequence[Settings],
    validation: Sequence[Dataset] | None = None,
    populations: Sequence[dict[str, np.ndarray]] | None = None,
) -> list[Snapshot]:
    """A run on each data set. With `populations`, those states of earlier runs are generation 0."""
    device = choose_device(settings[0].device)

    def patterns(datasets: Sequence[Dataset]) -> Patterns:
        columns = [
            tuple(part.T.astype(np.float32, copy=False) for part in each) for each in datasets
        ]
        return side_by_side(columns, device)

    held_out = patterns(validation) if validation else None
    task = Rows(topology, loss, patterns(train), held_out, batch=settings[0].batch)
    return Evolution(task, settings, instance=range(len(train)), populations=populations).run()
