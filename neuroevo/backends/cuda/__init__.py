"""The fused backend on CUDA: Triton kernels in float32, and whole GA generations as graphs."""

import warnings
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

from torch import Tensor

from neuroevo.backends.bmm import Backend, Score
from neuroevo.backends.cuda import episodes, formulas
from neuroevo.backends.cuda.breeding import breed, choose_parents
from neuroevo.backends.cuda.learning import Descender
from neuroevo.backends.cuda.noise import noise, stream_key
from neuroevo.backends.cuda.progress import observe, running
from neuroevo.backends.cuda.replacement import Survivors, survivors
from neuroevo.backends.cuda.scoring import MOST_GENES, RowScorer
from neuroevo.backends.graphs import Replay
from neuroevo.state import (
    Breeding,
    Descent,
    Learners,
    Limits,
    Population,
    Progress,
    Runs,
    Scores,
    Tally,
    map_tensors,
)
from neuroevo.tasks import Task
from neuroevo.tasks.episodes import Episodes
from neuroevo.tasks.formulas import Formula
from neuroevo.tasks.rows import Rows


class GAPack(NamedTuple):
    breeding: Breeding
    runs: Runs
    population: Survivors
    progress: Progress


class FusedCuda(Backend):
    """A GA's generation is six kernels, and a few more for validation rows or many rows."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.name = self.fused_name()
        self._graphable = True
        if task.capturable and self.score == task.score and not task.scored_by:
            warnings.warn(
                f"{getattr(task, 'topology', 'This formula')} is too large for the fused kernels, "
                "so bmm scores it.",
                stacklevel=2,
            )
            # A graph of every step of every episode would be too long to record.
            self._graphable = isinstance(task, Rows)
        self._replay = Replay(partial(_next_generation, self.score, self.validation))

    @property
    def capturable(self) -> bool:
        return self._graphable and self.task.can_be_replayed()

    def captures(self, algorithm: Any) -> bool:
        by_autograd = algorithm.USES_GRADIENTS and not isinstance(self.task, Rows)
        return self.capturable and algorithm.capturable and not by_autograd

    def scorer(self, task: Task) -> Score:
        if not task.capturable:
            return task.score
        if isinstance(task, Rows) and task.genes <= MOST_GENES:
            return RowScorer(task)
        if isinstance(task, Episodes) and episodes.fits_on_chip(task.topology):
            return episodes.EpisodeScorer(task)
        if isinstance(task, Formula) and len(task.program.steps) <= formulas.LONGEST:
            return formulas.FormulaScorer(task)
        return task.score

    def breed(self, genomes: Tensor, parents: Tensor, keys: Tensor, breeding: Breeding) -> Tensor:
        return breed(genomes, parents, keys, breeding)

    def noise(self, seed: Tensor, generation: Tensor, count: int, genes: int, law: str) -> Tensor:
        return noise(seed, generation, count, genes, law)

    def stream_key(self, seed: Tensor, generation: Tensor, stream: int) -> Tensor:
        return stream_key(seed, generation, stream)

    def observe(self, scores: Scores, before: Progress, limits: Limits) -> tuple[Progress, Tensor]:
        return observe(scores, before, limits)

    def running(self, tally: Tally, limits: Limits) -> Tensor:
        return running(tally, limits)

    def descend(
        self, learners: Learners, descent: Descent, key: Tensor, instance: Tensor
    ) -> Learners:
        if isinstance(self.task, Rows) and self.capturable and descent.box.floor.shape[2] == 1:
            return self._descender(learners, descent, key, instance)
        return super().descend(learners, descent, key, instance)

    def ga_loop(
        self, breeding: Breeding, momentum: Tensor | None = None
    ) -> Callable[..., None] | None:
        noisy = any(task and task.noisy for task in (self.task, self.task.validation))
        plain = self.capturable and not noisy and momentum is None
        return partial(self._generations, breeding) if plain else None

    def _generations(
        self,
        breeding: Breeding,
        runs: Runs,
        population: Population,
        progress: Progress,
        history: Tensor,
    ) -> None:
        born = breeding.operators.children + breeding.operators.children % 2
        pack = GAPack(breeding, runs, Survivors.of(population, born), progress)
        last = self._replay(map_tensors(Tensor.contiguous, pack), history)
        map_tensors(Tensor.copy_, population, last.population.gathered())
        map_tensors(Tensor.copy_, progress, last.progress)

    @cached_property
    def _descender(self) -> Descender:
        assert isinstance(self.task, Rows)
        return Descender(self.task)


def _next_generation(train: Score, validation: Score | None, pack: GAPack) -> tuple[GAPack, Tensor]:
    breeding, (seed, instance, limits), population, progress = pack
    operators, counts, tally = breeding.operators, breeding.counts, progress.tally
    parents, keys = choose_parents(population.losses, seed, tally.generation, operators, counts)
    genomes = breed(population, parents, keys, breeding)
    children = Population(genomes, train(genomes, instance, seed))
    population = survivors(population, children, counts, tally, limits)
    sample, losses, bred = population.sample, population.losses, counts.children
    score = (validation(sample[:, :1], instance, seed) if validation else losses)[:, 0]
    scores = Scores(sample, losses, sample[:, 0], losses[:, 0], score, children.losses, bred, bred)
    progress, row = observe(scores, progress, limits)
    return pack._replace(population=population, progress=progress), row
