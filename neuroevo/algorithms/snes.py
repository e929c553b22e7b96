"""Separable natural evolution strategies (Schaul, Glasmachers and Schmidhuber, 2011)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from neuroevo.algorithms.base import Generation
from neuroevo.algorithms.bounds import farthest
from neuroevo.algorithms.gaussian import Gaussian, by_rank, each_run
from neuroevo.errors import require_positive
from neuroevo.lazy import Tensor, torch


class SNESState(NamedTuple):
    """The latest samples, and their distribution. Its vectors are `[runs, 1, genes]`."""

    genomes: Tensor
    losses: Tensor
    mean: Tensor
    step: Tensor


@dataclass(frozen=True, kw_only=True)
class SNES(Gaussian):
    """The learning rates multiply the paper's, which follow from the number of genes."""

    name = "snes"
    State = SNESState

    population: int = 32
    learning_rate: float = 1.0
    step_learning_rate: float = 1.0
    restarts: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in ("learning_rate", "step_learning_rate"):
            require_positive(f"algorithm.{key}", getattr(self, key))

    def init(self, genomes: Tensor, losses: Tensor, generation: Generation) -> SNESState:
        mean = self.mean_at_start(genomes, losses)
        return SNESState(genomes, losses, mean, torch.zeros_like(mean) + self.first_step)

    def ask(self, state: SNESState, generation: Generation) -> tuple[Tensor, Tensor]:
        noise = generation.normal()
        return self.folded(state.mean + state.step * noise), noise

    def tell(self, state: SNESState, genomes: Tensor, losses: Tensor, notes: Tensor) -> SNESState:
        size, genes = notes.shape[1:]
        ranks = torch.arange(1, size + 1, dtype=notes.dtype, device=notes.device)
        utilities = (math.log(size / 2 + 1) - ranks.log()).clamp_min(0)
        utilities = by_rank(losses, utilities / utilities.sum() - 1 / size)
        mean = state.mean + self.learning_rate * state.step * each_run(torch.bmm, utilities, notes)
        # The utilities sum to 0, so the squares need no baseline.
        wider = each_run(torch.bmm, utilities, notes * notes)
        rate = self.step_learning_rate * ((3 + math.log(genes)) / (10 * math.sqrt(genes)))
        step, far = self.wide_enough(state.step * (rate * wider).exp()), farthest(mean)
        return SNESState(genomes, losses, mean.clamp(-far, far), step.clamp_max(far))
