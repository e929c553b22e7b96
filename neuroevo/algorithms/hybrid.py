"""Evolution with backpropagation. Children inherit what their parent learnt, and how it learns."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from neuroevo.algorithms.common import clamped, columns, first_generation
from neuroevo.algorithms.ga import GeneticAlgorithm
from neuroevo.backends import Backend
from neuroevo.errors import require
from neuroevo.formulas.losses import SOFTMAX_LOSSES
from neuroevo.networks.topology import Layer
from neuroevo.operators.sampling import LEARNT_ROWS, TRAITS, Draws, lengths, stream_key
from neuroevo.operators.selection import individual_keys
from neuroevo.operators.variation import pick
from neuroevo.settings import Hybrid
from neuroevo.state import Descent, Learners, Runs, Task, map_tensors

INHERITED_SPREAD = 0.3  # a child's rate is within this power of the spread of its parent's


class Pupils(NamedTuple):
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
    """Each run's settings for what evolves beside the weights."""

    learning_rate: Tensor
    weight_decay: Tensor
    learning_rate_spread: Tensor  # as a logarithm
    weight_decay_spread: Tensor
    fade: Tensor  # of the learning rate's logarithm, per generation
    input_share: Tensor
    input_flips: Tensor


class HybridAlgorithm(NamedTuple):
    ga: GeneticAlgorithm
    descent: Descent
    traits: Traits
    layers: tuple[Layer, ...]  # none, unless the network is a perceptron
    learners: int
    validates: bool

    @classmethod
    def pack(cls, runs: Sequence[Hybrid], task: Task, dataset: Tensor) -> Self:
        first, like, layers = runs[0], task.train.inputs, tuple(task.topology.layers())
        require(
            layers or not any(run.chooses_inputs for run in runs),
            "Only a Network's inputs can evolve. Use input_share=1 and input_flips=0.",
        )
        kept = first.headcount(first.elites)
        sizes = (first.population - kept, kept, first.population - kept)
        ga = GeneticAlgorithm.breeding(runs, [sizes] * len(runs), task, dataset)
        # Losses in the user's units differ from those in the network's by the sum of the weights.
        weight = task.train.weights.sum((1, 2), dtype=torch.float64)[dataset].to(like.dtype)
        unscaled = task.loss in SOFTMAX_LOSSES or task.own_loss
        descent = Descent(
            first.optimizer,
            first.steps,
            first.rows_per_step or like.shape[2],
            lengths(task.train)[dataset],
            torch.ones_like(weight) if unscaled else 1 / weight,
            columns(([run.momentum] for run in runs), like)[0],
            ga.rates.floor,
            ga.rates.ceiling,
        )
        learners = first.headcount(first.learners or first.population)
        validates = first.rank_by == "validation" and task.validation is not None
        return cls(
            ga, descent, Traits(*columns(map(_traits, runs), like)), layers, learners, validates
        )

    @property
    def capturable(self) -> bool:
        return self.ga.capturable

    @property
    def state_type(self) -> type[Pupils]:
        return Pupils

    @property
    def rivals(self) -> int:
        return 0  # `ask` returns the whole population

    def start(self, seed: Tensor, genes: int, known: Tensor | None) -> tuple[Tensor, Pupils]:
        """Random weights shrink with a unit's inputs. `known` genomes are repeated to fill up."""
        size, traits = self.ga.operators.population, map_tensors(lambda t: t[:, None], self.traits)
        genomes = first_generation(self.ga.box, seed, size, genes, None)
        for layer in self.layers:
            genomes[:, :, layer.offset : layer.end] *= layer.inputs**-0.5
        if known is not None:
            genomes[:] = known[torch.arange(size, device=seed.device) % len(known)]
        rate, decay, chances = self._draws(individual_keys(seed, torch.zeros_like(seed), size))
        inputs = chances < traits.input_share[:, :, None]
        inputs[:, : 1 if known is None else len(known)] = True
        genomes = clamped(genomes, self.ga.box) * self._in_use(genomes, inputs)
        zero, still = torch.zeros_like(genomes[:, :, 0]), torch.zeros_like(genomes)
        rate = traits.learning_rate * (traits.learning_rate_spread * rate).exp()
        decay = traits.weight_decay * (traits.weight_decay_spread * decay).exp()
        return genomes, Pupils(genomes, zero, zero, still, still, zero, rate, decay, inputs)

    def init(self, genomes: Tensor, losses: Tensor, notes: Pupils) -> Pupils:
        return _ranked(notes._replace(losses=losses, scores=losses))

    def ask(
        self, state: Pupils, runs: Runs, generation: Tensor, backend: Backend
    ) -> tuple[Tensor, Pupils]:
        if self.ga.brood:
            state = self._with_children(state, runs, generation, backend)
        state = self._taught(state, runs, generation, backend)
        if self.validates:
            state = state._replace(
                scores=backend.score(state.genomes, runs.dataset, validation=True)
            )
        return state.genomes, state

    def tell(self, state: Pupils, genomes: Tensor, losses: Tensor, notes: Pupils) -> Pupils:
        scores = notes.scores.where(losses.isfinite(), torch.inf) if self.validates else losses
        return _ranked(notes._replace(losses=losses, scores=scores))

    def evaluations(self) -> Tensor:
        return self.ga.counts.children + self.ga.counts.kept_parents

    def _with_children(
        self, state: Pupils, runs: Runs, generation: Tensor, backend: Backend
    ) -> Pupils:
        keys = individual_keys(runs.seed, generation, self.ga.brood)
        parents = self.ga.select(state.scores, keys)
        children, traits = _taken(state, parents), map_tensors(lambda t: t[:, None], self.traits)
        rate, decay, chances = self._draws(keys)
        rate = (INHERITED_SPREAD * traits.learning_rate_spread * rate).exp()
        decay = (INHERITED_SPREAD * traits.weight_decay_spread * decay).exp()
        inputs = children.inputs ^ (chances < traits.input_flips[:, :, None])
        genomes = self.ga.breed(state.genomes, parents, keys, backend)
        children = children._replace(
            genomes=genomes * self._in_use(genomes, inputs),
            learning_rate=children.learning_rate * rate,
            weight_decay=children.weight_decay * decay,
            inputs=inputs,
        )
        kept, born = self.ga.rivals, self.ga.operators.children
        return map_tensors(
            lambda old, new: torch.cat([old[:, :kept], new[:, :born]], 1), state, children
        )

    def _taught(self, state: Pupils, runs: Runs, generation: Tensor, backend: Backend) -> Pupils:
        best = map_tensors(lambda each: each[:, : self.learners], state)
        learners = Learners(
            best.genomes,
            best.velocity,
            best.variance,
            self._in_use(best.genomes, best.inputs),
            best.age,
            best.learning_rate * (self.traits.fade * (generation - 1)).exp()[:, None],
            best.weight_decay,
        )
        key = stream_key(runs.seed, generation, LEARNT_ROWS)
        after = backend.descend(learners, self.descent, key, runs.dataset)._asdict()
        learnt = {
            name: torch.cat([after[name], getattr(state, name)[:, self.learners :]], 1)
            for name in ("genomes", "velocity", "variance", "age")
        }
        return state._replace(**learnt)

    def _draws(self, keys: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Two numbers in (-1, 1) for each individual, and one in (0, 1) for each of its inputs."""
        chances = Draws(keys, TRAITS, 2 + (self.layers[0].inputs if self.layers else 1)).uniform()
        return 2 * chances[:, :, 0] - 1, 2 * chances[:, :, 1] - 1, chances[:, :, 2:]

    def _in_use(self, genomes: Tensor, inputs: Tensor) -> Tensor:
        in_use = genomes.new_ones(genomes.shape)
        if self.layers:
            self.layers[0].parameters(in_use)[0].copy_(inputs[:, :, None])
        return in_use


def _taken(pupils: Pupils, index: Tensor) -> Pupils:
    def taken(values: Tensor) -> Tensor:
        return values.gather(1, index) if values.ndim == 2 else pick(values, index)

    return map_tensors(taken, pupils)


def _ranked(pupils: Pupils) -> Pupils:
    return _taken(pupils, pupils.scores.argsort(dim=1, stable=True))


def _traits(run: Hybrid) -> tuple[float, ...]:
    spreads = map(math.log, (run.learning_rate_spread, run.weight_decay_spread))
    fade = -math.log(2) / (run.half_life or math.inf)
    return (run.learning_rate, run.weight_decay, *spreads, fade, run.input_share, run.input_flips)
