"""NSGA-II (Deb et al., 2002): a GA whose survivors are the best by front and then by crowding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from neuroevo.algorithms.base import Algorithm, Generation, Solutions, columns
from neuroevo.algorithms.bounds import clamped
from neuroevo.algorithms.ga import GA
from neuroevo.algorithms.sets import SetSearch, numbered
from neuroevo.errors import is_number, require, require_integer
from neuroevo.lazy import Tensor, torch
from neuroevo.operators.pareto import FIRST_FRONT, beyond_the_worst, gains
from neuroevo.operators.variation import pick

MAX_OBJECTIVES, MAX_CONSTRAINTS = 16, 1000
MAX_COMPARED = 1_000_000  # individuals, where sorting them into fronts compares every pair
BREEDING = ("crossover_rate", "crossover_spread", "mutation_rate", "mutation_step")
NEW_WEIGHT = 0.05  # of the starting range, at most, for one that a child takes up


class NSGAState(NamedTuple):
    genomes: Tensor
    losses: Tensor  # [runs, population, objectives and then constraints]
    reference: Tensor  # [runs, objectives], of the hypervolume


@dataclass(frozen=True, kw_only=True)
class NSGA2(SetSearch):
    """The last `constraints` numbers of a score must be 0 or less, and the others are losses."""

    name = "nsga2"
    State = NSGAState
    STATISTICS = ("hypervolume",)
    VARYING = BREEDING
    RANKED = KEEPS_BOUNDS = True

    ga: ClassVar[Any]  # breeds the children
    prunes: ClassVar[bool]  # whether the second loss is the number of weights in use

    population: int = 100
    constraints: int = 0
    reference: Sequence[float] | None = None
    crossover: str | Callable[..., Any] = "uniform_binary"
    crossover_rate: float = 1.0
    crossover_spread: float | None = None
    mutation: str | Callable[..., Any] = "polynomial"
    mutation_rate: float | None = None  # 1 / genes
    mutation_step: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_integer("algorithm.constraints", self.constraints, 0, MAX_CONSTRAINTS)
        require(
            self.reference is None
            or (isinstance(self.reference, tuple) and all(map(is_number, self.reference))),
            f"algorithm.reference={self.reference} must be a list with a number for each loss.",
        )
        self._ga(genes=1)  # checks the operators

    @classmethod
    def pack(cls, runs: Sequence[Self], task: Any) -> Algorithm:
        ga: Any = GA.pack([run._ga(task.genes) for run in runs], task)
        # Deb's operators never reach a bound, where a loss such as cos(x · π / 2) has a wrong sign.
        box = ga.breeding.box
        margin = torch.finfo(task.dtype).eps * (box.high - box.low) * (box.floor < box.ceiling)
        box = box._replace(floor=box.floor + margin, ceiling=box.ceiling - margin)
        ga = ga.with_attributes(breeding=ga.breeding._replace(box=box))
        capturable = ga.capturable and task.device.type == "cpu"  # elsewhere the host counts fronts
        own = {"ga": ga, "prunes": task.counts_weights, "capturable": capturable}
        return super().pack(runs, task).with_attributes(**own)

    def task_for(self, task: Any) -> Any:
        return task.with_weights_in_use() if task.is_network else task

    def continues(self, found: Any) -> bool:
        return found.constraints.shape[1] == self.constraints and super().continues(found)

    def check_numbers(self, numbers: int) -> None:
        losses, rest = numbers - self.constraints, f", and then {self.constraints} constraints"
        require(
            2 <= losses <= MAX_OBJECTIVES,
            f"algorithm=nsga2 needs 2 to {MAX_OBJECTIVES} losses{rest * (self.constraints > 0)}, "
            f"but a candidate has {numbers:,} in all. Return a tuple of them, or use algorithm=ga.",
        )
        require(
            losses == 2 or self.population <= MAX_COMPARED,
            f"algorithm.population={self.population} is over the limit of {MAX_COMPARED:,} for "
            f"{losses} losses, with which a generation takes time in its square.",
        )
        require(
            self.reference is None or len(self.reference) == losses,
            f"algorithm.reference={self.reference} must have a number for each of {losses} losses.",
        )

    def start(self, generation: Generation, known: Tensor | None) -> Tensor:
        genomes = super().start(generation, None)
        if self.prunes:  # from none of the weights to all
            share = generation.uniform(width=1)
            genomes = clamped(genomes.where(generation.uniform() < share, 0), self.box)
        return self._with_known(genomes, known)

    def init(self, genomes: Tensor, losses: Tensor, generation: Generation) -> NSGAState:
        reference = beyond_the_worst(self._split(losses)[0])
        if self.reference:
            given = [self.reference] * len(losses)
            reference = columns(given, generation.backend.task, losses.dtype).T.contiguous()
        return NSGAState(*self._survivors(genomes, losses, generation.backend), reference)

    def ask(self, state: NSGAState, generation: Generation) -> tuple[Tensor, Any]:
        keys = generation.keys(self.ga.brood)
        parents = self.ga.select(state.losses[:, :, 0], keys)
        children = self.ga.breed(state.genomes, parents, keys, generation.backend)
        if self.prunes:
            children = self._pruned(children, pick(state.genomes, parents), generation)
        return children[:, : self.population], generation.backend

    def tell(self, state: NSGAState, genomes: Tensor, losses: Tensor, notes: Any) -> NSGAState:
        both = torch.cat([state.genomes, genomes], 1), torch.cat([state.losses, losses], 1)
        genomes, losses = self._survivors(*both, notes)
        reference = state.reference
        if self.constraints and not self.reference:
            # Meeting them has a price, so the reference gives way until a candidate does.
            unmet = self._split(state.losses)[1].amin(1, keepdim=True) > 0
            wider = beyond_the_worst(self._split(losses)[0]).maximum(reference)
            reference = wider.where(unmet, reference)
        return NSGAState(genomes, losses, reference)

    def statistics(self, state: NSGAState, generation: Generation) -> Tensor:
        losses, violations = self._split(state.losses)
        corners = gains(losses, state.reference) * (violations == 0)[:, :, None]
        return generation.backend.hypervolume(corners)[:, None]

    def solutions(self, state: NSGAState) -> Solutions:
        names = numbered("loss", state.reference.shape[1]) + numbered(
            "constraint", self.constraints
        )
        names = ("loss", "weights in use") if self.prunes else names
        return Solutions(state.genomes, state.losses, names, state.reference)

    def chosen(self, losses: Tensor, backend: Any) -> Tensor:
        return backend.pareto_keys(*self._split(losses), 1) < FIRST_FRONT

    def _split(self, losses: Tensor) -> tuple[Tensor, Tensor]:
        """The objectives, and the sum of the violations, which is +inf if they are."""
        objectives = losses.shape[2] - self.constraints
        if not self.constraints:
            return losses, losses[:, :, 0].where(losses[:, :, 0] == torch.inf, 0)
        return losses[:, :, :objectives], losses[:, :, objectives:].clamp_min(0).sum(2)

    def _survivors(self, genomes: Tensor, losses: Tensor, backend: Any) -> tuple[Tensor, Tensor]:
        keys = backend.pareto_keys(*self._split(losses), self.population)
        order = keys.argsort(dim=1, stable=True)[:, : self.population]
        return pick(genomes, order), pick(losses, order)

    def _pruned(self, children: Tensor, own: Tensor, generation: Generation) -> Tensor:
        """A weight is in use if the nearer parent's is. About one in a child changes that."""
        other, count = own.unflatten(1, (-1, 2)).flip(2).flatten(1, 2), children.shape[1]
        nearer = torch.where((children - own).abs() <= (children - other).abs(), own, other)
        flips = generation.uniform(count) < 1 / children.shape[2]
        new = (2 * generation.uniform(count) - 1) * NEW_WEIGHT * (self.box.high - self.box.low)
        return clamped(children.where(nearer != 0, new).where((nearer != 0) ^ flips, 0), self.box)

    def _ga(self, genes: int) -> GA:
        own = self.common_settings() | {key: getattr(self, key) for key in BREEDING}
        own |= {"mutation_rate": min(1 / genes, 0.5)} if self.mutation_rate is None else {}
        operators: dict[str, Any] = {"crossover": self.crossover, "mutation": self.mutation}
        return GA(tournament=2, replacement="plus", **operators, **own)
