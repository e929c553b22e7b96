"""OpenAI's evolution strategy (Salimans et al., 2017).

Mirrored samples, counted by rank, estimate a gradient, and the mean follows it by Adam.
"""

from dataclasses import dataclass
from typing import NamedTuple

from neuroevo.algorithms.base import Generation
from neuroevo.algorithms.bounds import farthest
from neuroevo.algorithms.gaussian import Paired, each_run
from neuroevo.errors import require_number, require_positive
from neuroevo.lazy import Tensor, torch

MEMORY = 0.999  # Adam's β₂


class OpenESState(NamedTuple):
    """The latest samples, their distribution, and Adam's moments, each `[runs, 1, genes]`."""

    genomes: Tensor
    losses: Tensor
    mean: Tensor
    step: Tensor
    velocity: Tensor
    variance: Tensor
    age: Tensor  # [runs, 1, 1]


@dataclass(frozen=True, kw_only=True)
class OpenES(Paired):
    """`learning_rate` is in steps, so `step_decay` shrinks both."""

    name = "openes"
    State = OpenESState

    learning_rate: float = 0.2
    momentum: float = 0.9
    step_decay: float = 0.002
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("algorithm.learning_rate", self.learning_rate)
        for key in ("momentum", "step_decay", "weight_decay"):
            require_number(f"algorithm.{key}", getattr(self, key), 0, 0.9999)

    def init(self, genomes: Tensor, losses: Tensor, generation: Generation) -> OpenESState:
        mean = self.mean_at_start(genomes, losses)
        still = torch.zeros_like(mean)
        step, age = still + self.first_step, torch.zeros_like(mean[:, :, :1])
        return OpenESState(genomes, losses, mean, step, still, still.clone(), age)

    def noise(self, generation: Generation) -> Tensor:
        """The last pair is the mean itself, which is far better than samples at a set distance."""
        noise = super().noise(generation)
        noise[:, -1] = 0
        return noise

    def tell(
        self, state: OpenESState, genomes: Tensor, losses: Tensor, notes: Tensor
    ) -> OpenESState:
        ahead, behind = self.merits(losses, notes)
        toward, age = each_run(torch.bmm, ahead - behind, notes), state.age + 1
        velocity = self.momentum * state.velocity + (1 - self.momentum) * toward
        variance = MEMORY * state.variance + (1 - MEMORY) * toward * toward
        size = (variance / (1 - MEMORY**age)).sqrt() + 1e-8
        move = self.learning_rate * state.step * velocity / ((1 - self.momentum**age) * size)
        far = farthest(move)
        mean = (state.mean * (1 - self.weight_decay) + move).clamp(-far, far)
        step = self.wide_enough(state.step * (1 - self.step_decay))
        return OpenESState(genomes, losses, mean, step, velocity, variance, age)
