"""Evolve your own torch module under a loss that has no gradient, and get the module back."""

import numpy as np
import torch
from torch import nn

from neuroevo import CMAES, Settings, Stop, TorchModule, train


def share_wrong(scores: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
    return (scores.argmax(1) != classes).float().mean()


points = np.random.default_rng(0).normal(size=(400, 2))
inside = (points**2).sum(1) < 1.4

torch.manual_seed(0)
settings = Settings(
    network=TorchModule(nn.Sequential(nn.Linear(2, 6), nn.GELU(), nn.Linear(6, 2))),
    algorithm=CMAES(step=0.5),
    loss=share_wrong,
    stop=Stop(generations=200),
)
module = train(points, inside, settings).model.to_torch()
print(f"share wrong: {share_wrong(module(torch.tensor(points)), torch.tensor(inside)):.3f}")
