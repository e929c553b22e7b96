"""Gradient steps as tensor ops."""

from collections.abc import Callable

import torch
from torch import Tensor

from neuroevo.formulas.on_torch import formulas
from neuroevo.operators.sampling import minibatch
from neuroevo.state import Descent, Learners, Patterns


def descend(
    gradient: Callable[[Tensor, Patterns, Tensor], Tensor],
    patterns: Patterns,
    learners: Learners,
    descent: Descent,
    key: Tensor,
    dataset: Tensor,
) -> Learners:
    """`learners` after their steps. Those of one run see the same minibatches."""
    genomes, velocity, variance, in_use, *each = learners
    age, learning_rate, weight_decay = (value[:, :, None] for value in each)
    gain, inertia, floor, ceiling = (value[:, None, None] for value in descent[-4:])
    optimizer = getattr(formulas, descent.optimizer)
    for step_key in formulas.draw(key, torch.arange(descent.steps, device=key.device)[:, None]):
        batch, own = patterns, dataset
        if descent.rows < patterns.inputs.shape[2]:
            batch = minibatch(patterns, dataset, descent.lengths, step_key, descent.rows)
            own = torch.arange(len(key), device=key.device)
        slope, age = gain * gradient(genomes, batch, own), age + 1
        direction, velocity, variance = optimizer(slope, velocity, variance, age, inertia)
        genomes = formulas.stepped(genomes, direction, learning_rate, weight_decay)
        genomes = formulas.clamp(genomes, floor, ceiling) * in_use
    return Learners(genomes, velocity, variance, in_use, age[:, :, 0], *each[1:])
