"""The shapes on which speed is measured, and the data that they fit."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

TEACHER_UNITS = 4
NOISE_VARIANCE = 0.05


@dataclass(frozen=True)
class Workload:
    """`runs` independent searches for the weights of a network that fits `rows` rows.

    `layers` lists the widths, inputs first, and `activation` is that of the hidden layers. The
    output is linear, biases are on, the loss is MSE and weights start uniform in [-1, 1].
    """

    name: str
    layers: tuple[int, ...]
    activation: str
    runs: int
    population: int
    rows: int

    @property
    def genes(self) -> int:
        return sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(self.layers))

    def data(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return inputs `[rows, layers[0]]` and targets `[rows, layers[-1]]`, shared by all runs.

        Targets are a fixed random tanh network's outputs plus noise, with variance near 1.
        """
        rng = np.random.default_rng(0)
        features, outputs = self.layers[0], self.layers[-1]
        inputs = rng.standard_normal((self.rows, features))
        hidden = np.tanh(inputs @ rng.normal(0, features**-0.5, (features, TEACHER_UNITS)))
        signal = hidden @ rng.standard_normal((TEACHER_UNITS, outputs))
        signal *= np.sqrt((1 - NOISE_VARIANCE) / np.mean(signal**2, axis=0))
        targets = signal + rng.normal(0, NOISE_VARIANCE**0.5, signal.shape)
        return inputs.astype(np.float32), targets.astype(np.float32)


STANDARD = {
    workload.name: workload
    for workload in (
        Workload("ar6", (6, 3, 3, 1), "identity", runs=1, population=200, rows=94),
        Workload("demand", (12, 9, 1), "sigmoid", runs=1, population=1024, rows=192),
        Workload("large", (12, 9, 1), "sigmoid", runs=1, population=16384, rows=192),
        Workload("long", (8, 16, 1), "tanh", runs=1, population=512, rows=8192),
        Workload("wide", (32, 64, 32, 1), "tanh", runs=1, population=256, rows=2048),
        Workload("sweep", (12, 9, 1), "sigmoid", runs=256, population=128, rows=96),
    )
}
