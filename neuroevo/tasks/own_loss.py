"""A user's loss for one network, applied to a population."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.func import vmap

from neuroevo.errors import require
from neuroevo.networks.scaling import Scaling
from neuroevo.tasks.own_functions import OwnFunction

Loss = Callable[[Tensor, Tensor], Any]


@dataclass
class OwnLoss:
    """`function` takes outputs and targets, `[rows, outputs]` in the user's units, to a number.

    For classes it takes their scores and each row's class index, as torch's own losses do.
    """

    function: Loss
    scaling: Scaling
    classify: bool
    vectorises: bool = True

    def __post_init__(self) -> None:
        self.function = OwnFunction(self.function)

    def __call__(self, outputs: Tensor, targets: Tensor) -> Tensor:
        offset, scale = map(outputs.new_tensor, (self.scaling.offset, self.scaling.scale))
        outputs = outputs.mT * scale + offset
        targets = targets.argmax(1) if self.classify else targets.mT * scale + offset
        if self.vectorises:
            try:
                return vmap(vmap(self._one, (0, None)))(outputs, targets)
            except RuntimeError:  # it uses NumPy, or branches on values
                self.vectorises = False
        runs = zip(outputs, targets, strict=True)
        losses = [self._one(each, own) for run, own in runs for each in run]
        return torch.stack(losses).view(outputs.shape[:2])

    def _one(self, outputs: Tensor, targets: Tensor) -> Tensor:
        loss = self.function(outputs, targets)
        loss = loss if isinstance(loss, Tensor) else torch.tensor(loss, dtype=torch.float64)
        require(
            loss.numel() == 1,
            f"The loss function must return one number, but its shape is {tuple(loss.shape)}. "
            "Take the mean.",
        )
        return loss.reshape(()).to(outputs.device, torch.float64)


def is_of_classes(loss: Loss, targets: np.ndarray, dtype: str) -> bool:
    """Whether a loss treats this column of numbers as labels, as `cross_entropy` does.

    Such a loss fails on a single output, or gives every prediction the same value.
    """
    if targets.shape[1] > 1:
        return False
    actual = torch.tensor(targets, dtype=getattr(torch, dtype))
    misses = torch.linspace(-3, 2, len(actual)).to(actual)[:, None] * (1 + actual.abs().max())
    as_numbers = _values(loss, [actual, actual + misses, actual - misses.flip(0)], actual)
    if len(as_numbers) > 1:
        return False
    labels, index = np.unique(targets, return_inverse=True)
    as_labels: set[float] = set()
    if (labels == labels.round()).all() and len(labels) * len(actual) < 1 << 27:
        classes = torch.from_numpy(index.ravel())
        right = torch.nn.functional.one_hot(classes).to(actual)
        as_labels = _values(loss, [right, 1 - right, right.roll(1, 0)], classes)
    require(
        len(as_labels) > 1 or len(labels) == 1 or not as_numbers,
        "The loss function gives every prediction the same value. If it is a loss of classes, "
        "give the labels as text or whole numbers.",
    )
    return len(as_labels) > 1


def _values(loss: Loss, predictions: list[Tensor], targets: Tensor) -> set[float]:
    """The different values that a loss takes. None if it fails, which training will report."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return {float(loss(each.clone(), targets.clone())) for each in predictions}
    except Exception:  # the user's code can raise anything
        return set()
