"""A user's loss for one network, applied to a population."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.func import vmap

from neuroevo.errors import require
from neuroevo.networks.custom import OwnFunction
from neuroevo.networks.scaling import Scaling


@dataclass
class OwnLoss:
    """`function` takes outputs and targets, `[rows, outputs]` in the user's units, to a number.

    For classes it takes their scores and each row's class index, as torch's own losses do.
    """

    function: Callable[[Tensor, Tensor], Any]
    scaling: Scaling
    classify: bool
    vectorises: bool = True

    def __post_init__(self) -> None:
        self.function = OwnFunction(self.function)

    def __call__(self, outputs: Tensor, targets: Tensor) -> Tensor:
        offset, scale = map(outputs.new_tensor, self.scaling)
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
        loss = loss.to(outputs) if isinstance(loss, Tensor) else outputs.new_tensor(loss)
        require(
            loss.numel() == 1,
            f"The loss function must return one number, but its shape is {tuple(loss.shape)}. "
            "Take the mean.",
        )
        return loss.reshape(())
