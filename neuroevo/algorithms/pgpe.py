"""PGPE (Sehnke et al., 2010): mirrored samples estimate the gradients of a mean and its spread.

Losses count by rank, and the mean moves by ClipUp (Toklu et al., 2020) in units of the spread.
"""

from dataclasses import dataclass
from typing import NamedTuple

from neuroevo.algorithms.base import Generation
from neuroevo.algorithms.bounds import farthest
from neuroevo.algorithms.gaussian import Paired, each_run
from neuroevo.errors import require_number, require_positive
from neuroevo.lazy import Tensor, torch

TOP_SPEED = 2.0  # in learning rates
LARGEST_CHANGE = 0.2  # of a step's logarithm


class PGPEState(NamedTuple):
    """The latest samples, and their distribution. Its vectors are `[runs, 1, genes]`."""

    genomes: Tensor
    losses: Tensor
    mean: Tensor
    step: Tensor
    velocity: Tensor


@dataclass(frozen=True, kw_only=True)
class PGPE(Paired):
    """`learning_rate` is in steps, and is scaled down where genes outnumber samples."""

    name = "pgpe"
    State = PGPEState

    learning_rate: float = 0.2
    momentum: float = 0.9
    step_learning_rate: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("algorithm.learning_rate", self.learning_rate)
        require_number("algorithm.momentum", self.momentum, 0, 0.9999)
        require_number("algorithm.step_learning_rate", self.step_learning_rate, 0, 1)

    def init(self, genomes: Tensor, losses: Tensor, generation: Generation) -> PGPEState:
        mean = self.mean_at_start(genomes, losses)
        still = torch.zeros_like(mean)
        return PGPEState(genomes, losses, mean, still + self.first_step, still)

    def tell(self, state: PGPEState, genomes: Tensor, losses: Tensor, notes: Tensor) -> PGPEState:
        ahead, behind = self.merits(losses, notes)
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
        far = farthest(mean)
        step = self.wide_enough(state.step * change.exp()).clamp_max(far)
        return PGPEState(genomes, losses, mean.clamp(-far, far), step, velocity)


def _size(vector: Tensor) -> Tensor:
    """The root mean square of the genes."""
    return (vector * vector).mean(2, keepdim=True).sqrt()
