"""Low-rank search (Sarkar et al., 2025), an evolution strategy for large networks.

A member's layer is W ± (σ/√r) ABᵀ, with thin normal A and B, and is never formed. The mean steps
along the sum of each pair's merit times its ABᵀ, which is one product for each layer.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from neuroevo.algorithms.base import Algorithm, Generation, Usage, columns
from neuroevo.algorithms.bounds import shrunk_by_inputs
from neuroevo.algorithms.gaussian import each_run
from neuroevo.errors import require, require_integer, require_number, require_positive
from neuroevo.lazy import Tensor, torch
from neuroevo.operators.perturbations import Perturbed, by_layer, factor_places
from neuroevo.operators.sampling import LEARNT_ROWS
from neuroevo.operators.variation import pick
from neuroevo.state import Population

MAX_RANK = 16
STEADY_ROWS = 512  # on all rows of a large table, the mean would cost more than the members
LARGEST_MERIT = 4.0  # in mean sizes of a pair's difference


@dataclass(frozen=True, kw_only=True)
class LowRank(Algorithm):
    """`step`, σ, and `learning_rate` are divided by the root of each layer's inputs."""

    name = "lowrank"
    HOLDS_MEAN_ONLY = True
    VARYING = ("half_life",)

    layers: ClassVar[tuple[Any, ...]]
    scales: ClassVar[Tensor]  # [runs, 1, 1, width], of a factor's numbers
    fade: ClassVar[Tensor]  # of the learning rate's logarithm, per generation

    population: int = 512
    rank: int = 1
    step: float = 0.1
    learning_rate: float = 0.03
    half_life: float | None = None  # of the learning rate, in generations
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.population % 2 == 0,
            f"algorithm.population={self.population} must be even: lowrank samples in pairs.",
        )
        require(not self.integers, "algorithm=lowrank has no whole genes. Leave integers out.")
        require_integer("algorithm.rank", self.rank, 1, MAX_RANK)
        require_positive("algorithm.step", self.step)
        require_positive("algorithm.learning_rate", self.learning_rate)
        if self.half_life is not None:
            require_positive("algorithm.half_life", self.half_life)
        require_number("algorithm.weight_decay", self.weight_decay, 0)

    def start(self, generation: Generation, known: Tensor | None) -> Tensor:
        count = 1 if known is None else known.shape[1]
        genomes = Algorithm.start(self.with_attributes(population=count), generation, known)
        return shrunk_by_inputs(genomes, self.layers, self.box) if known is None else genomes

    def init(self, genomes: Tensor, losses: Tensor, generation: Generation) -> Population:
        loss, best = losses.min(1, keepdim=True)
        return Population(pick(genomes, best), loss)

    def ask(self, state: Population, generation: Generation) -> tuple[Tensor, None]:
        """The members are scored here, so that the engine sees only the next mean."""
        pairs, backend, runs = self.population // 2, generation.backend, generation.runs
        noise = generation.normal(pairs * self.rank, self.scales.shape[3])
        members = Perturbed(state.genomes, noise.unflatten(1, (pairs, -1)) * self.scales)
        key = generation.key(LEARNT_ROWS) if backend.task.noisy else runs.seed
        losses = backend.score_perturbed(members, runs.instance, key).to(noise.dtype)

        # A pair with one loss that is not finite gets the largest merit, and with two it gets none.
        gains = (losses[:, 1::2] - losses[:, ::2])[:, :, None]
        merits = (gains / gains.abs().nan_to_num(0, 0).mean(1, keepdim=True)).nan_to_num()
        rate = self.learning_rate * (self.fade * (generation.number[:, None, None] - 1)).exp()
        merits = merits.clamp(-LARGEST_MERIT, LARGEST_MERIT) * (rate / (self.step * pairs**0.5))
        moves = [
            each_run(torch.bmm, (merits[..., None] * a).flatten(1, 2).mT, b.flatten(1, 2))
            for a, b in by_layer(members.factors, self.layers)
        ]
        move = torch.cat([each.flatten(1) for each in moves], 1)[:, None]
        return torch.addcmul(move, state.genomes, 1 - rate * self.weight_decay), None

    def tell(self, state: Population, genomes: Tensor, losses: Tensor, notes: None) -> Population:
        return Population(genomes, losses)

    def centre(self, state: Population) -> Tensor:
        return state.genomes

    @classmethod
    def pack(cls, runs: Sequence[Self], task: Any) -> Algorithm:
        require(
            task.layers,
            "algorithm=lowrank changes the layers of a Network, and these genes are not one's. "
            "Use algorithm=pgpe.",
        )
        packed: Any = super().pack(runs, task)
        scales = packed.step.new_ones(len(runs), 1, 1, factor_places(task.layers)[-1])
        for layer, (a, _) in zip(task.layers, by_layer(scales, task.layers), strict=True):
            a *= packed.step[..., None] / math.sqrt(layer.inputs * packed.rank)
        (fade,) = columns(([-math.log(2) / (run.half_life or math.inf)] for run in runs), task)
        return packed.with_attributes(
            layers=task.layers,
            scales=scales,
            fade=fade[:, None, None],
            own_evaluations=packed.population,
            capturable=task.capturable,
        )

    def task_for(self, task: Any) -> Any:
        return task.with_steady_rows(STEADY_ROWS)

    def usage(self) -> Usage:
        return Usage(None, 0)

    def individuals(self) -> int:
        return 2

    def check_size(self, genes: int, room: int) -> int:
        """A few copies of the factors, if the layers are about square."""
        return super().check_size(genes, room) + self.population * self.rank * 8 * math.isqrt(genes)
