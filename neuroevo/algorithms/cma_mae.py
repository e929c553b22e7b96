"""CMA-MAE (Fontaine and Nikolaidis, 2023), with thresholds that move once a generation.

Each emitter is a CMA-ES that ranks a candidate by how far it is below its cell's threshold. That
follows the losses found there, so the emitters are driven on to other cells.
"""

from collections import namedtuple
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from neuroevo.algorithms.base import Algorithm, Generation, packed
from neuroevo.algorithms.cmaes import CMAES
from neuroevo.algorithms.grid import Grid, GridState
from neuroevo.errors import require, require_integer, require_number
from neuroevo.formulas.on_torch import formulas
from neuroevo.lazy import Tensor, torch
from neuroevo.state import map_tensors

EMITTER_FIELDS = [f"emitter_{name}" for name in CMAES.State._fields]  # [runs, emitters, …]
FLAT = 8  # roundings of a loss, within which an emitter's candidates are all alike

MAEState = namedtuple("MAEState", [*GridState._fields, "thresholds", *EMITTER_FIELDS])  # type: ignore[misc]


@dataclass(frozen=True, kw_only=True)
class CMAMAE(Grid):
    """The `emitters` share the population. Thresholds start at the `reference`."""

    name = "cma_mae"
    State: ClassVar[Any] = MAEState
    START, DITHERED, SMALLEST_POPULATION = CMAES.START, CMAES.DITHERED, CMAES.SMALLEST_POPULATION

    emitter: ClassVar[Any]  # with tensors `[runs, emitters, …]`

    population: int = 180
    emitters: int = 5
    learning_rate: float = 0.01
    separable: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_integer("algorithm.emitters", self.emitters, 1)
        require_number("algorithm.learning_rate", self.learning_rate, 0, 1)
        each, rest = divmod(self.population, self.emitters)
        require(
            each >= CMAES.SMALLEST_POPULATION and not rest,
            f"algorithm.population={self.population} must give each of algorithm.emitters="
            f"{self.emitters} an equal share of {CMAES.SMALLEST_POPULATION} or more.",
        )
        require(
            self.reference is not None,
            "algorithm=cma_mae needs algorithm.reference: the loss at which a solution is worth "
            "nothing. The search keeps to where losses are below it.",
        )
        self._emitter()  # checks the rest

    @classmethod
    def pack(cls, runs: Sequence[Self], task: Any) -> Algorithm:
        first = runs[0]
        emitter = packed([run._emitter() for run in runs for _ in range(run.emitters)], task)
        emitter = emitter.with_attributes(copies=first.emitters)
        own = {"emitter": first._by_run(emitter), "capturable": emitter.capturable}
        return super().pack(runs, task).with_attributes(**own)

    def check_size(self, genes: int, room: int) -> int:
        own = self.emitters * self._emitter().check_size(genes, room // self.emitters)
        return own + super().check_size(genes, room)

    def init(self, genomes: Tensor, losses: Tensor, generation: Generation) -> Any:
        state, (emitter, own) = super().init(genomes, losses, generation), self._of(generation)
        emitters = emitter.init(self._apart(genomes), self._apart(losses[:, :, 0]), own)
        thresholds = state.reference.repeat(1, self.size)
        return self.State._make([*state, thresholds, *self._by_run(emitters)])

    def ask(self, state: Any, generation: Generation) -> tuple[Tensor, Any]:
        emitter, own = self._of(generation)
        emitters = CMAES.State(*(getattr(state, name).flatten(0, 1) for name in EMITTER_FIELDS))
        genomes, notes = emitter.ask(emitters, own)
        genomes = genomes.reshape(len(state.genomes), self.population, -1)
        return genomes, (generation, emitter, own, emitters, notes)

    def tell(self, state: Any, genomes: Tensor, losses: Tensor, notes: Any) -> Any:
        generation, emitter, own, emitters, notes = notes
        loss, cell = losses[:, :, 0], self.cell_of(losses)
        excess = loss - state.thresholds.gather(1, cell)
        emitters = emitter.tell(emitters, self._apart(genomes), self._apart(excess), notes)
        archive = self.added(state, genomes, losses, generation)

        # One that can no longer tell its candidates apart starts again from an elite.
        least, most = emitters.losses.amin(1), emitters.losses.amax(1)
        rounding = FLAT * torch.finfo(genomes.dtype).eps * self._apart(loss).abs().amin(1)
        goes_on = most - least > rounding
        elite = self.any_elites(archive, generation, self.emitters).flatten(0, 1)[:, None]
        anew = emitter.init(elite.expand_as(emitters.genomes), emitters.losses, own)
        emitters = map_tensors(
            lambda old, new: old.where(goes_on.view(-1, *[1] * (old.ndim - 1)), new), emitters, anew
        )
        thresholds = self._lowered(state.thresholds, cell, excess)
        return self.State._make([*archive, thresholds, *self._by_run(emitters)])

    def _lowered(self, thresholds: Tensor, cell: Tensor, excess: Tensor) -> Tensor:
        """As if each candidate below its threshold moved that towards their mean, in turn."""

        def sums(values: Tensor) -> Tensor:
            zeros = torch.zeros_like(thresholds, dtype=torch.float64)
            return zeros.scatter_add_(1, cell, values.double()).gather(1, cell)

        count, total = sums(excess < 0), sums(excess.clamp_max(0))
        kept = (1 - self.learning_rate[:, 0]) ** count  # type: ignore[index]
        lowered = thresholds.gather(1, cell) + (1 - kept) * total / count.clamp_min(1)
        return thresholds.scatter(1, cell, lowered.to(thresholds.dtype))

    def _of(self, generation: Generation) -> tuple[Any, Generation]:
        """The emitters of all runs as one pack, and its generation."""
        emitter, seed = (
            map_tensors(lambda each: each.flatten(0, 1), self.emitter),
            generation.runs.seed,
        )
        index = torch.arange(1, self.emitters + 1, dtype=torch.int32, device=seed.device)
        runs = generation.runs._replace(seed=formulas.draws.draw(seed[:, None], index).flatten())
        number = generation.number[:, None].repeat(1, self.emitters).flatten()
        return emitter, Generation(number, runs, generation.backend, emitter.population)

    def _apart(self, candidates: Tensor) -> Tensor:
        return candidates.unflatten(1, (self.emitters, -1)).flatten(0, 1)

    def _by_run(self, tree: Any) -> Any:
        return map_tensors(lambda each: each.unflatten(0, (-1, self.emitters)), tree)

    def _emitter(self) -> CMAES:
        own = self.common_settings()
        own["population"] //= self.emitters
        return CMAES(step=self.step, separable=self.separable, **own)
