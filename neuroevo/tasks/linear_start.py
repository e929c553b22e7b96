"""A network that computes a linear fit: evolution starts from it, and must clearly beat it."""

import numpy as np
import torch

from neuroevo.formulas.activations import Activation, program_of
from neuroevo.formulas.losses import NORMALISATION
from neuroevo.formulas.on_torch import run
from neuroevo.formulas.slopes import with_slope
from neuroevo.networks.topology import Topology
from neuroevo.state import Patterns
from neuroevo.tasks.rows import Columns, weighted_errors
from neuroevo.threads import torch_threads

MOST_INPUTS = 4096  # the fit takes their square in memory
SIGNIFICANT = 1.645  # standard errors: luck gives so large a lead one time in twenty
# How far a unit's sum moves per standard deviation of the fit. Less is straighter, but rounds more.
REACHES = 0.1 / 2 ** np.arange(6)


class LinearStart:
    """`genome` is None if this network cannot hold a line."""

    def __init__(self, topology: Topology, loss: str, rows: Columns) -> None:
        self._topology, self._loss, self.genome = topology, loss, None
        inputs, targets, weights = (each.astype(np.float64) for each in rows)
        can_hold = min(topology.sizes[1:]) >= len(targets) and topology.output == "identity"
        if can_hold and len(inputs) <= MOST_INPUTS:
            line, noise = _ridge(inputs, targets, weights.mean(0), topology.bias)
            if loss in NORMALISATION:  # as in linear discriminant analysis, for two classes
                line *= 0.5 / max(noise * targets.var(1).mean(), 0.01)
            genome = _embedded(topology, line, inputs, 0.05 * noise**0.5)
            self.genome = None if genome is None else genome.astype(rows[0].dtype)

    def is_beaten_by(self, genome: np.ndarray, rows: Columns, own_errors: np.ndarray) -> bool:
        """The best of a thousand generations on a few rows is often only the luckiest."""
        lead = own_errors - self.errors(genome, rows)
        return bool(lead.mean() > SIGNIFICANT * lead.std() / len(lead) ** 0.5)

    def errors(self, genome: np.ndarray | None, rows: Columns) -> np.ndarray:
        """Each row's part of the loss."""
        assert genome is not None
        outputs = torch.from_numpy(self._topology.outputs(genome, rows[0])[None, None])
        patterns = Patterns(*(torch.from_numpy(each[None]) for each in rows))
        with torch_threads(1):  # for the same bits in any process
            errors = weighted_errors(self._loss, outputs, patterns).numpy()
        return errors[0, 0].sum(0).astype(np.float64)


def _ridge(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, intercept: bool
) -> tuple[np.ndarray, float]:
    """`[targets, inputs + 1]`, and the share of the targets' variance that it leaves.

    The penalty is that of a prior in which the inputs together explain the targets. It is slight,
    and none where least squares fits exactly.
    """
    weights = weights / weights.sum()
    centre, level = (each @ weights * intercept for each in (inputs, targets))
    x, y = inputs - centre[:, None], targets - level[:, None]
    size = np.sqrt(x**2 @ weights)
    size[size <= 1e-6 * np.abs(centre)] = np.inf  # constant, but for rounding
    x /= size[:, None]
    gram, moments = (x * weights) @ x.T, (x * weights) @ y.T
    total, rows = (y**2 @ weights).sum(), len(weights)
    left = ((y - np.linalg.lstsq(gram, moments)[0].T @ x) ** 2 @ weights).sum()
    noise = min(1.0, left / total * rows / (rows - len(x))) if rows > len(x) and total else 1.0
    penalty = (noise * len(x) / rows + 1e-12) * np.eye(len(x))
    coefficients = np.linalg.solve(gram + penalty, moments).T / size
    return np.column_stack([coefficients, level - coefficients @ centre]), noise


def _embedded(
    topology: Topology, line: np.ndarray, inputs: np.ndarray, most_bend: float
) -> np.ndarray | None:
    """Half of the hidden units carry the line. The rest are random, and nothing reads them yet."""
    fit, outputs = line[:, :-1] @ inputs + line[:, -1:], len(line)
    centre = fit.mean(1) * topology.bias
    spread = np.sqrt(np.mean((fit - centre[:, None]) ** 2, 1))[:, None] + 1e-30
    signal = np.column_stack([line[:, :-1], line[:, -1] - centre]) / spread
    layers, random = [], np.random.default_rng(0)
    for layer in list(topology.layers())[:-1]:
        straight = _straight_stretch(layer.activation, most_bend, topology.bias)
        if straight is None:
            return None
        point, reach, value, slope = straight
        carriers = np.arange(max(outputs, layer.units // 2))
        weights = random.uniform(-1, 1, (layer.units, layer.inputs + 1)) * layer.inputs**-0.5
        weights[carriers] = reach * signal[carriers % outputs]
        weights[carriers, -1] += point
        layers.append(weights)
        read = np.zeros((outputs, layer.units))
        read[carriers % outputs, carriers] = 1
        read /= read.sum(1, keepdims=True) * reach * slope
        signal = np.column_stack([read, -value * read.sum(1)])
    signal *= spread
    signal[:, -1] += centre
    return np.concatenate(
        [each[:, : each.shape[1] - 1 + topology.bias].ravel() for each in (*layers, signal)]
    )


def _straight_stretch(
    activation: Activation, most_bend: float, bias: bool
) -> tuple[float, ...] | None:
    """A point and a reach around it where the activation is nearly a line; its value and slope."""
    points = torch.arange(4 if bias else 1, dtype=torch.float64)
    values, slopes = run(with_slope(program_of(activation)), points)
    slopes = slopes + 0 * points
    for reach in REACHES:
        offsets = torch.tensor([[-3 * reach], [3 * reach]])
        (ends,) = run(program_of(activation), points + offsets)
        bends = (((ends - values) / (slopes * offsets)) - 1).abs().amax(0).nan_to_num(torch.inf)
        if bends.min() <= most_bend:
            break
    best = int(bends.round(decimals=6).argmin())
    if bends[best] > 0.05 or (values[best] and not bias):
        return None
    return float(points[best]), reach, float(values[best]), float(slopes[best])
