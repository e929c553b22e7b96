"""PGPE (Sehnke et al., 2010): mirrored samples estimate the gradients of a mean and its spread.

Losses count by rank, and the mean moves by ClipUp (Toklu et al., 2020) in units of the spread.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from neuroevo.algorithms.common import columns, each_run, first_generation, mirrored, pack_box
from neuroevo.backends import Backend
from neuroevo.operators.replacement import ascending
from neuroevo.operators.variation import pick
from neuroevo.settings import PGPE
from neuroevo.state import Box, Runs, Task

TOP_SPEED = 2.0  # in learning rates
LARGEST_CHANGE = 0.2  # of a step's logarithm


class Cloud(NamedTuple):
    """The latest samples, and their distribution. Its tensors are `[runs, 1, genes]`."""

    genomes: Tensor
    losses: Tensor
    order: Tensor
    mean: Tensor
    step: Tensor
    velocity: Tensor


class ParameterExploration(NamedTuple):
    population: int
    bounded: bool
    box: Box
    first_step: Tensor
    learning_rate: Tensor
    momentum: Tensor
    step_learning_rate: Tensor

    @classmethod
    def pack(cls, runs: Sequence[PGPE], task: Task, dataset: Tensor) -> Self:
        rates = (
            (run.step, run.learning_rate, run.momentum, run.step_learning_rate) for run in runs
        )
        numbers = columns(rates, task.train.inputs)[:, :, None, None]
        return cls(runs[0].population, bool(runs[0].bounds), pack_box(runs, task), *numbers)

    @property
    def capturable(self) -> bool:
        return True

    @property
    def state_type(self) -> type[Cloud]:
        return Cloud

    @property
    def rivals(self) -> int:
        return 0

    def start(self, seed: Tensor, genes: int, known: Tensor | None) -> tuple[Tensor, None]:
        return first_generation(self.box, seed, self.population, genes, known), None

    def init(self, genomes: Tensor, losses: Tensor, notes: None) -> Cloud:
        losses, order = ascending(losses)
        mean = pick(genomes, order[:, :1])
        still = torch.zeros_like(mean)
        return Cloud(genomes, losses, order, mean, still + self.first_step, still)

    def ask(
        self, state: Cloud, runs: Runs, generation: Tensor, backend: Backend
    ) -> tuple[Tensor, Tensor]:
        pairs, genes = self.population // 2, state.mean.shape[2]
        noise = backend.noise(runs.seed, generation, pairs, genes, "normal").to(state.mean.dtype)
        both_ways = torch.stack([state.step, -state.step], 2)
        samples = (noise[:, :, None] * both_ways).flatten(1, 2).add_(state.mean)
        return mirrored(samples, self.box) if self.bounded else samples, noise

    def tell(self, state: Cloud, genomes: Tensor, losses: Tensor, notes: Tensor) -> Cloud:
        losses, order = ascending(losses)
        merits = torch.linspace(
            0.5, -0.5, self.population, dtype=losses.dtype, device=losses.device
        )
        merits = torch.empty_like(losses).scatter_(1, order, merits.expand_as(losses))
        ahead, behind = merits[:, None, ::2], merits[:, None, 1::2]
        toward = each_run(torch.bmm, ahead - behind, notes)
        # The merits sum to 0, so the squares need no baseline.
        wider = each_run(torch.bmm, ahead + behind, notes * notes) * self.population**-0.5

        velocity = self.momentum * state.velocity + toward / _size(toward).clamp_min(1e-20)
        velocity = velocity * (TOP_SPEED / _size(velocity).clamp_min(TOP_SPEED))
        # With many genes, few pairs point mostly across the gradient. This is about the cosine.
        pairs, genes = notes.shape[1:]
        pace = self.learning_rate * (pairs / (pairs + genes)) ** 0.5
        mean = state.mean + pace * state.step * velocity
        change = (self.step_learning_rate * wider).clamp(-LARGEST_CHANGE, LARGEST_CHANGE)
        return Cloud(genomes, losses, order, mean, state.step * change.exp(), velocity)

    def evaluations(self) -> Tensor:
        return torch.full_like(self.box.low, self.population, dtype=torch.int64)


def _size(vector: Tensor) -> Tensor:
    """The root mean square of the genes."""
    return (vector * vector).mean(2, keepdim=True).sqrt()
