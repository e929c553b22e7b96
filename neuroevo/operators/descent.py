"""Gradient steps as tensor ops."""

from collections.abc import Callable

from neuroevo.formulas.on_torch import formulas
from neuroevo.lazy import Tensor, torch
from neuroevo.state import Descent, Learners


def descend(
    gradient: Callable[[Tensor, Tensor, Tensor, int], Tensor],
    learners: Learners,
    descent: Descent,
    key: Tensor,
    instance: Tensor,
) -> Learners:
    """`learners` after their steps. Those of one run see the same minibatches."""
    genomes, velocity, variance = learners.genomes, learners.velocity, learners.variance
    rate, decay = learners.learning_rate[:, :, None], learners.weight_decay[:, :, None]
    optimizer, box = getattr(formulas.learning, descent.optimizer), descent.box
    age, inertia = learners.age[:, :, None], descent.momentum[:, None, None]
    steps = torch.arange(descent.steps, device=key.device)[:, None]
    for step_key in formulas.draws.draw(key, steps):
        slope, age = box.scale * gradient(genomes, instance, step_key, descent.rows), age + 1
        direction, velocity, variance = optimizer(slope, velocity, variance, age, inertia)
        genomes = formulas.learning.stepped(genomes, box.scale * direction, rate, decay)
        genomes = formulas.mutations.clamp(genomes, box.floor, box.ceiling) * learners.in_use
    return learners._replace(
        genomes=genomes, velocity=velocity, variance=variance, age=age[:, :, 0]
    )
