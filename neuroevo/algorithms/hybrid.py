"""Evolution with backpropagation. Children inherit what their parent learnt, and how it learns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from neuroevo.algorithms.base import Algorithm, Generation, Usage, columns
from neuroevo.algorithms.bounds import clamped, shrunk_by_inputs
from neuroevo.algorithms.breeding import Breeder
from neuroevo.errors import (
    require,
    require_choice,
    require_integer,
    require_number,
    require_positive,
)
from neuroevo.lazy import Tensor, np, torch
from neuroevo.operators.sampling import LEARNT_ROWS, TRAITS, Draws
from neuroevo.operators.variation import pick
from neuroevo.state import Descent, Learners, map_tensors

OPTIMIZERS = ("adam", "momentum")
MAX_STEPS = 100_000
INHERITED_SPREAD = 0.3  # a child's rate is within this power of the spread of its parent's


class HybridState(NamedTuple):
    """Individuals in order of `scores`: their validation losses, or else `losses` again."""

    genomes: Tensor
    losses: Tensor
    scores: Tensor
    velocity: Tensor
    variance: Tensor
    age: Tensor
    learning_rate: Tensor
    weight_decay: Tensor
    inputs: Tensor  # [runs, individuals, inputs]: whether each is in use


class Traits(NamedTuple):
    """Each run's settings for what evolves beside the weights, as `[runs, 1]`."""

    learning_rate: Tensor
    weight_decay: Tensor
    learning_rate_spread: Tensor  # as a logarithm
    weight_decay_spread: Tensor
    fade: Tensor  # of the learning rate's logarithm, per generation


@dataclass(frozen=True, kw_only=True)
class Hybrid(Breeder):
    """Each generation, children replace all but the `elites`, and `learners` backpropagate.

    A spread is the factor by which individuals' values start apart from the given one, in either
    direction, and it sets how far they evolve. A spread of 1 fixes the value.
    """

    name = "hybrid"
    State = HybridState
    SMALLEST_POPULATION = 1
    USES_GRADIENTS = True
    DITHERED = False  # `ask` does that itself, before validation
    VARYING = (*Breeder.VARYING, "half_life")
    SHARED = ("elites",)

    descent: ClassVar[Descent]
    traits: ClassVar[Traits]
    layers: ClassVar[tuple[Any, ...]]  # none, unless the task is a perceptron's
    validates: ClassVar[bool]

    population: int = 16
    elites: float = 0.75
    selection: str | Callable[..., Any] = "truncation"
    tournament: int = 4
    breeders: float = 0.25
    crossover_rate: float = 0.0
    mutation_rate: float = 0.0
    rank_by: str = "validation"  # where there are such rows
    learners: float | None = None
    optimizer: str = "adam"
    steps: int = 10
    rows_per_step: int | None = 128
    learning_rate: float = 0.01
    learning_rate_spread: float = 3.0
    half_life: float | None = None  # of the learning rate, in generations
    momentum: float = 0.9
    weight_decay: float = 0.1
    weight_decay_spread: float = 10.0
    input_share: float = 1.0  # the chance that an individual starts with an input in use
    input_flips: float = 0.0  # the chance that a child takes up or drops an input

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_headcount("elites", 0, self.population)
        require_choice("algorithm.rank_by", self.rank_by, ("validation", "training"))
        require_choice("algorithm.optimizer", self.optimizer, OPTIMIZERS)
        require_integer("algorithm.steps", self.steps, 1, MAX_STEPS)
        if self.learners is not None:
            self._check_headcount("learners", 1, self.population)
        if self.rows_per_step is not None:
            require_integer("algorithm.rows_per_step", self.rows_per_step, 1, 2**31 - 1)
        if self.half_life is not None:
            require_positive("algorithm.half_life", self.half_life)
        require_positive("algorithm.learning_rate", self.learning_rate)
        require_number("algorithm.weight_decay", self.weight_decay, 0)
        require_number("algorithm.momentum", self.momentum, 0, 0.9999)
        for key in ("learning_rate_spread", "weight_decay_spread"):
            require_number(f"algorithm.{key}", getattr(self, key), 1)
        for key in ("input_share", "input_flips"):
            require_number(f"algorithm.{key}", getattr(self, key), 0, 1)
        require(
            not (self._chooses_inputs and self.bounds) or not np.clip(0, *self.bounds).any(),
            "An input is dropped by setting its weights to 0, which algorithm.bounds rules out. "
            "Widen the bounds, or use algorithm.input_share=1 and algorithm.input_flips=0.",
        )

    def start(self, generation: Generation, known: Tensor | None) -> Tensor:
        """`known` genomes are repeated to fill up."""
        genomes = shrunk_by_inputs(super().start(generation, None), self.layers, self.box)
        count = 1 if known is None else known.shape[1]
        if known is not None:
            genomes[:] = known[:, torch.arange(self.population, device=known.device) % count]
        in_use = self._in_use(genomes, self._first_inputs(generation, count))
        return clamped(genomes, self.box) * in_use

    def init(self, genomes: Tensor, losses: Tensor, generation: Generation) -> HybridState:
        (rate, decay, _), traits = self._draws(generation.keys(self.population)), self.traits
        rate = traits.learning_rate * (traits.learning_rate_spread * rate).exp()
        decay = traits.weight_decay * (traits.weight_decay_spread * decay).exp()
        inputs, still = self._first_inputs(generation, 1), torch.zeros_like(genomes)
        if self.layers:  # known genomes keep all of theirs
            inputs |= self.layers[0].parameters(genomes)[0].ne(0).any(2)
        age = torch.zeros_like(rate)
        return _ranked(HybridState(genomes, losses, losses, still, still, age, rate, decay, inputs))

    def ask(self, state: HybridState, generation: Generation) -> tuple[Tensor, HybridState]:
        if self.brood:
            state = self._with_children(state, generation)
        state = self._descended(state, generation)
        state = state._replace(genomes=self._whole(state, generation))
        if self.validates:
            runs, backend = generation.runs, generation.backend
            state = state._replace(
                scores=backend.validation(state.genomes, runs.instance, runs.seed)
            )
        return state.genomes, state

    def tell(
        self, state: HybridState, genomes: Tensor, losses: Tensor, notes: HybridState
    ) -> HybridState:
        scores = notes.scores.where(losses.isfinite(), math.inf) if self.validates else losses
        return _ranked(notes._replace(losses=losses, scores=scores))

    @classmethod
    def pack(cls, runs: Sequence[Self], task: Any) -> Algorithm:
        packed: Any = super().pack(runs, task)
        first, box = runs[0], packed.box
        require(
            task.layers or not any(run._chooses_inputs for run in runs),
            "Only a Network's inputs can evolve. Use input_share=1 and input_flips=0.",
        )
        learners = first.headcount(first.learners or first.population)
        if task.is_network:  # whose learning rates are as given
            box = box._replace(scale=torch.ones_like(box.scale))
        rows = first.rows_per_step or 2**31 - 1
        traits = columns((run._traits(task.is_network) for run in runs), task)
        return packed.with_attributes(
            descent=Descent(first.optimizer, first.steps, rows, packed.momentum.flatten(), box),
            traits=Traits(*traits[:, :, None]),
            layers=task.layers,
            learners=learners,
            validates=first.rank_by == "validation" and task.is_network and bool(task.validation),
            own_evaluations=0 if task.is_network else learners * first.steps,
        )

    def family(self) -> tuple[int, int, int]:
        kept = self.headcount(self.elites)
        return self.population - kept, kept, self.population - kept

    def usage(self) -> Usage:
        return Usage(None, 0)  # `ask` returns the whole population

    def passes(self) -> int:
        return 1 + 3 * self.steps

    def individuals(self) -> int:
        return 5 * self.population  # each has two moments, a mask and a gradient

    @property
    def _chooses_inputs(self) -> bool:
        return self.input_share < 1 or self.input_flips > 0

    def _traits(self, decays: bool) -> tuple[float, ...]:
        spreads = map(math.log, (self.learning_rate_spread, self.weight_decay_spread))
        fade = -math.log(2) / (self.half_life or math.inf)
        return (self.learning_rate, self.weight_decay * decays, *spreads, fade)

    def _with_children(self, state: HybridState, generation: Generation) -> HybridState:
        keys = generation.keys(self.brood)
        parents = self.select(state.scores, keys)
        children, (rate, decay, chances) = _taken(state, parents), self._draws(keys)
        rate = (INHERITED_SPREAD * self.traits.learning_rate_spread * rate).exp()
        decay = (INHERITED_SPREAD * self.traits.weight_decay_spread * decay).exp()
        inputs = children.inputs ^ (chances < self.input_flips)
        genomes = self.breed(state.genomes, parents, keys, generation.backend)
        children = children._replace(
            genomes=genomes * self._in_use(genomes, inputs),
            learning_rate=children.learning_rate * rate,
            weight_decay=children.weight_decay * decay,
            inputs=inputs,
        )
        born, kept, _ = self.family()
        return map_tensors(
            lambda old, new: torch.cat([old[:, :kept], new[:, :born]], 1), state, children
        )

    def _descended(self, state: HybridState, generation: Generation) -> HybridState:
        runs, count = generation.runs, int(self.learners or 0)
        best = map_tensors(lambda each: each[:, :count], state)
        learners = Learners(
            best.genomes,
            best.velocity,
            best.variance,
            self._in_use(best.genomes, best.inputs),
            best.age,
            best.learning_rate * (self.traits.fade * (generation.number[:, None] - 1)).exp(),
            best.weight_decay,
        )
        key = generation.key(LEARNT_ROWS)
        after = generation.backend.descend(learners, self.descent, key, runs.instance)._asdict()
        learnt = {name: after[name] for name in ("genomes", "velocity", "variance", "age")}
        if count < self.population:
            for name in learnt:
                learnt[name] = torch.cat([after[name], getattr(state, name)[:, count:]], 1)
        return state._replace(**learnt)

    def _whole(self, state: HybridState, generation: Generation) -> Tensor:
        """Noise must not bring a dropped input's weights back."""
        if self.least_noise is None:
            return state.genomes
        return self.rounded(state.genomes, generation) * self._in_use(state.genomes, state.inputs)

    def _draws(self, keys: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Two numbers in (-1, 1) for each individual, and one in (0, 1) for each of its inputs."""
        chances = Draws(keys, TRAITS, 2 + (self.layers[0].inputs if self.layers else 1)).uniform()
        return 2 * chances[:, :, 0] - 1, 2 * chances[:, :, 1] - 1, chances[:, :, 2:]

    def _first_inputs(self, generation: Generation, with_all: int) -> Tensor:
        inputs = self._draws(generation.keys(self.population))[2] < self.input_share
        inputs[:, :with_all] = True
        return inputs

    def _in_use(self, genomes: Tensor, inputs: Tensor) -> Tensor:
        in_use = genomes.new_ones(genomes.shape)
        if self.layers:
            self.layers[0].parameters(in_use)[0].copy_(inputs[:, :, None])
        return in_use


def _taken(state: HybridState, index: Tensor) -> HybridState:
    def taken(values: Tensor) -> Tensor:
        return values.gather(1, index) if values.ndim == 2 else pick(values, index)

    return map_tensors(taken, state)


def _ranked(state: HybridState) -> HybridState:
    return _taken(state, state.scores.argsort(dim=1, stable=True))
