"""Column-wise affine maps between the user's units and the network's."""

from typing import NamedTuple

import numpy as np

from neuroevo.errors import require
from neuroevo.settings import Settings

# What a bounded output can produce, and the part that it reaches without saturating.
OUTPUT_RANGES: dict[object, tuple[tuple[float, float], ...]] = {
    "sigmoid": ((0.0, 1.0), (0.1, 0.9)),
    "tanh": ((-1.0, 1.0), (-0.8, 0.8)),
    "sine": ((-1.0, 1.0), (-0.8, 0.8)),
    **dict.fromkeys(("relu", "gelu", "swish"), ((0.0, np.inf), (0.1, 1.1))),
}


class Scaling(NamedTuple):
    """user's value = network's value × `scale` + `offset`.

    An input that never varied in training taught the network nothing, so it always sees that
    `constant`. That is NaN for the others.
    """

    offset: np.ndarray
    scale: np.ndarray
    constant: np.ndarray

    def to_network(self, values: np.ndarray) -> np.ndarray:
        if not (varies := np.isnan(self.constant)).all():
            values = np.where(varies, values, self.constant)
        return (values - self.offset) / self.scale

    def to_user(self, values: np.ndarray) -> np.ndarray:
        return values * self.scale + self.offset

    def gain(self) -> np.ndarray:
        """How much the network's value moves with the user's."""
        return np.isnan(self.constant) / self.scale

    def with_constants_of(self, values: np.ndarray) -> "Scaling":
        return self._replace(constant=np.where(np.ptp(values, axis=0) > 0, np.nan, values[0]))


def affine(offset: np.ndarray, scale: np.ndarray) -> Scaling:
    return Scaling(offset, scale, np.full(len(scale), np.nan))


def unscaled(columns: int) -> Scaling:
    return affine(np.zeros(columns), np.ones(columns))


def fit_inputs(values: np.ndarray, settings: Settings) -> Scaling:
    return _fit(values, settings).with_constants_of(values)


def fit_targets(values: np.ndarray, settings: Settings) -> Scaling:
    output = settings.network.output
    if output not in OUTPUT_RANGES:
        return _fit(values, settings)
    (low, high), comfortable = OUTPUT_RANGES[output]
    if settings.scaling != "none":
        return _into_range(values, *comfortable)
    require(
        low <= values.min() and values.max() <= high,
        f"network.output={output} gives values from {low:g} to {high:g}, but the targets run from "
        f"{values.min():g} to {values.max():g}. Use scaling=standard or network.output=identity.",
    )
    return unscaled(values.shape[1])


def _fit(values: np.ndarray, settings: Settings) -> Scaling:
    if settings.scaling == "none":
        return unscaled(values.shape[1])
    if settings.scaling == "range":
        return _into_range(values, 0.0, 1.0)
    # Centring would give a network without biases an intercept after all.
    offset = values.mean(0) if settings.network.bias else np.zeros(values.shape[1])
    spread = np.sqrt(np.mean((values - offset) ** 2, axis=0))
    return affine(offset, np.where(np.ptp(values, axis=0) > 0, spread, _size(values)))


def _into_range(values: np.ndarray, low: float, high: float) -> Scaling:
    extent = np.ptp(values, axis=0)
    scale = np.where(extent > 0, extent, _size(values)) / (high - low)
    return affine(values.min(0) - low * scale, scale)


def _size(values: np.ndarray) -> np.ndarray:
    """A unit for columns that never vary."""
    return np.where(values[0] == 0, 1.0, np.abs(values[0]))
