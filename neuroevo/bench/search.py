"""A workload as a search in progress, which is all that the harness needs of any library."""

from typing import Any, Protocol

import numpy as np

from neuroevo.algorithms import GA, Algorithm
from neuroevo.bench.workloads import Workload
from neuroevo.engine.packing import require_room
from neuroevo.engine.runs import Run, start
from neuroevo.networks.examples import Examples
from neuroevo.settings import Network, Settings, Stop
from neuroevo.tasks.preparation import Prepared


class Search(Protocol):
    """All runs of one workload, in progress."""

    def advance(self, generations: int) -> None:
        """Run whole generations and wait for them. Only the first call with a count may compile."""

    def best_loss(self) -> float:
        """Return the median over runs of the lowest loss so far."""


class OwnSearch:
    """A shipped `algorithm`, with its statistics and history. `options` go to it."""

    def __init__(
        self,
        workload: Workload,
        seed: int = 0,
        device: str = "cpu",
        backend: str = "auto",
        precision: str = "full",
        batch: int | None = None,
        algorithm: type[Algorithm] = GA,
        **options: Any,
    ) -> None:
        network = Network(hidden=workload.layers[1:-1], activation=workload.activation)
        settings = [
            Settings(
                network=network,
                algorithm=algorithm(population=workload.population, **options),
                stop=Stop(generations=2**31 - 1),
                batch=batch,
                scaling="none",
                seed=seed * workload.runs + run,
                device=device,
                backend=backend,
                precision=precision,
            )
            for run in range(workload.runs)
        ]
        data = Prepared(Examples.from_arrays(workload.data()), settings[0])
        runs = [Run(data, each) for each in settings]
        require_room(runs[0])
        self._evolution = start(runs)

    def advance(self, generations: int) -> None:
        self._evolution.advance(generations)

    def best_loss(self) -> float:
        return self.best_losses[-1]

    @property
    def best_losses(self) -> list[float]:
        """`best_loss()` after each generation so far, generation 0 left out."""
        best = [each.history[1:, 0] for each in self._evolution.snapshots()]
        return np.median(np.minimum.accumulate(best, axis=1), axis=0).tolist()
