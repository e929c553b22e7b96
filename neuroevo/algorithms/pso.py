"""Particle swarm optimisation (Kennedy and Eberhart, 1995), with Clerc's constricted weights."""

from dataclasses import dataclass
from typing import NamedTuple

from neuroevo.algorithms.base import Algorithm, Generation
from neuroevo.algorithms.bounds import mirrored
from neuroevo.errors import require_choice, require_number
from neuroevo.lazy import Tensor, torch
from neuroevo.operators.variation import pick


class Swarm(NamedTuple):
    genomes: Tensor  # each particle's best place so far
    losses: Tensor
    position: Tensor
    velocity: Tensor


@dataclass(frozen=True, kw_only=True)
class PSO(Algorithm):
    """A particle is drawn to its own best place, and to the best of `all` or of its `ring`."""

    name = "pso"
    State = Swarm
    capturable = True

    population: int = 40
    inertia: float = 0.7298
    cognitive: float = 1.4962
    social: float = 1.4962
    neighbours: str = "all"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("algorithm.inertia", self.inertia, -1, 1)
        for key in ("cognitive", "social"):
            require_number(f"algorithm.{key}", getattr(self, key), 0, 4)
        require_choice("algorithm.neighbours", self.neighbours, ("all", "ring"))

    def init(self, genomes: Tensor, losses: Tensor, generation: Generation) -> Swarm:
        """Each sets off half of the way to another."""
        return Swarm(genomes, losses, genomes.clone(), (genomes.roll(1, 1) - genomes) / 2)

    def ask(self, state: Swarm, generation: Generation) -> tuple[Tensor, None]:
        leaders = pick(state.genomes, self._leaders(state.losses))
        own = self.cognitive * generation.uniform() * (state.genomes - state.position)
        social = self.social * generation.uniform() * (leaders - state.position)
        places = state.position + self.inertia * state.velocity + own + social
        return mirrored(places, self.box), None

    def tell(self, state: Swarm, genomes: Tensor, losses: Tensor, notes: None) -> Swarm:
        best = torch.where((losses <= state.losses)[:, :, None], genomes, state.genomes)
        return Swarm(best, losses.minimum(state.losses), genomes, genomes - state.position)

    def individuals(self) -> int:
        return 4 * self.population

    def _leaders(self, losses: Tensor) -> Tensor:
        if self.neighbours == "all":
            return losses.argmin(1, keepdim=True)
        side = torch.stack([losses.roll(1, 1), losses, losses.roll(-1, 1)], 2).argmin(2) - 1
        return (torch.arange(self.population, device=losses.device) + side) % self.population
