"""An archive's insertion, as `operators.archives` defines it."""

from typing import Any

import numpy as np
from torch import Tensor

from neuroevo.backends.cpu.compiling import entry_point
from neuroevo.backends.cpu.launching import launch
from neuroevo.backends.cpu.progress import copy
from neuroevo.operators.archives import Elites


def insert(archive: Elites, genomes: Tensor, losses: Tensor, cell: Tensor) -> None:
    launch(_insert_runs, len(cell), genomes.numel(), archive, genomes, losses, cell)


@entry_point
def _insert_runs(
    first: int,
    last: int,
    thread: int,
    archive: Any,
    genomes: np.ndarray,
    losses: np.ndarray,
    cells: np.ndarray,
) -> None:
    elites, elite_losses, filled, coverage, qd_score, reference = archive
    for run in range(first, last):
        worst = np.float64(reference[run, 0])
        for index in range(cells.shape[1]):
            cell = cells[run, index]
            loss, old = losses[run, index, 0], elite_losses[run, cell, 0]
            if loss < old:
                if old == np.inf:
                    # The remainder keeps a damaged checkpoint's count within the array.
                    filled[run, coverage[run] % filled.shape[1]] = cell
                    coverage[run] += 1
                qd_score[run] += max(worst - loss, 0.0) - max(worst - old, 0.0)
                copy(genomes[run, index], elites[run, cell])
                copy(losses[run, index], elite_losses[run, cell])
