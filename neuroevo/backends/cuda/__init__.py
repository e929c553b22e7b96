"""The fused backend on CUDA: Triton kernels in float32, and whole GA generations as graphs."""

import warnings
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

from torch import Tensor

from neuroevo.backends.bmm import Bmm
from neuroevo.backends.cuda.breeding import breed, choose_parents
from neuroevo.backends.cuda.learning import Teacher
from neuroevo.backends.cuda.noise import noise
from neuroevo.backends.cuda.progress import observe
from neuroevo.backends.cuda.replacement import survivors
from neuroevo.backends.cuda.scoring import Scorer, fits_on_chip
from neuroevo.backends.graphs import Replay
from neuroevo.state import (
    Descent,
    Headcounts,
    Learners,
    Operators,
    Population,
    Progress,
    Rates,
    Runs,
    Task,
    map_tensors,
)

Score = Callable[[Tensor, Tensor], Tensor]


class Pack(NamedTuple):
    operators: Operators
    counts: Headcounts
    rates: Rates
    runs: Runs
    population: Population
    progress: Progress


class FusedCuda:
    """A GA's generation is six kernels, and a few more for validation rows or many rows."""

    name = "fused"
    capturable = True
    breed = staticmethod(breed)
    noise = staticmethod(noise)

    def __init__(self, task: Task) -> None:
        self.task = task
        if not fits_on_chip(task.topology):
            self.name = "fused+bmm"
            warnings.warn(
                f"The {task.topology} network is too wide for the fused kernels, so bmm scores it.",
                stacklevel=2,
            )
        self._train = _scorer(task, validation=False)
        self._validation = task.validation and _scorer(task, validation=True)
        self._replay = Replay(partial(_next_generation, self._train, self._validation))

    def score(self, genomes: Tensor, dataset: Tensor, *, validation: bool = False) -> Tensor:
        scorer = self._validation if validation else self._train
        assert scorer is not None
        return scorer(genomes, dataset)

    def descend(
        self, learners: Learners, descent: Descent, key: Tensor, dataset: Tensor
    ) -> Learners:
        return self._teacher(learners, descent, key, dataset)

    def run_generations(
        self,
        operators: Operators,
        counts: Headcounts,
        rates: Rates,
        runs: Runs,
        population: Population,
        progress: Progress,
        history: Tensor,
    ) -> None:
        pack = Pack(operators, counts, rates, runs, population, progress)
        last = self._replay(map_tensors(Tensor.contiguous, pack), history)
        map_tensors(Tensor.copy_, population, last.population)
        map_tensors(Tensor.copy_, progress, last.progress)

    @cached_property
    def _teacher(self) -> Teacher:
        return Teacher(self.task)


def _scorer(task: Task, *, validation: bool) -> Score:
    if not fits_on_chip(task.topology):
        return partial(Bmm(task).score, validation=validation)
    patterns = task.validation if validation else task.train
    assert patterns is not None
    return Scorer(task.topology, task.loss, patterns)


def _next_generation(train: Score, validation: Score | None, pack: Pack) -> tuple[Pack, Tensor]:
    operators, counts, rates, runs, population, progress = pack
    parents, keys = choose_parents(
        population.losses, runs.seed, progress.generation, operators, counts
    )
    genomes = breed(population.genomes, parents, keys, operators, rates)
    children = Population(genomes, train(genomes, runs.dataset))
    population = survivors(population, children, counts, progress, runs.limits)
    score = validation(population.genomes[:, :1], runs.dataset) if validation else None
    progress, row = observe(
        population, score, children.losses, counts.children, progress, runs.limits
    )
    return pack._replace(population=population, progress=progress), row
