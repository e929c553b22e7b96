"""The fused backend on the CPU: vectorised, threaded kernels, in float32."""

import copy
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Self

import torch
from torch import Tensor

from neuroevo.backends.bmm import Backend, Score
from neuroevo.backends.cpu import batches, generations, progress
from neuroevo.backends.cpu.episodes import EpisodeScorer
from neuroevo.backends.cpu.formulas import formula_scorer
from neuroevo.backends.cpu.learning import Descender
from neuroevo.backends.cpu.perturbed import PerturbedScorer
from neuroevo.backends.cpu.replay import RecordedBlocks
from neuroevo.backends.cpu.rows import RowScorer
from neuroevo.backends.cpu.scoring import KernelScorer
from neuroevo.backends.cpu.turns import RecordedTurns
from neuroevo.backends.recording.recorder import on_host
from neuroevo.backends.turns import Ask, Tell, Turns
from neuroevo.operators.perturbations import Perturbed
from neuroevo.state import Breeding, Descent, Learners, Limits, Progress, Scores, map_tensors
from neuroevo.tasks import Task
from neuroevo.tasks.episodes import Episodes
from neuroevo.tasks.formulas import Formula
from neuroevo.tasks.rows import Rows

# Genes of a population. With more, torch's ops cost little beside their work.
MOST_RECORDED = 1 << 24
SCORERS: dict[type, Callable[..., KernelScorer]] = {
    Rows: RowScorer,
    Episodes: EpisodeScorer,
    Formula: formula_scorer,
}


class FusedCpu(Backend):
    """Uses as many threads as torch is allowed; the results do not depend on that."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.name = self.fused_name()

    def scorer(self, task: Task) -> Score:
        compiles = type(task) in SCORERS and task.capturable and task.dtype == torch.float32
        return SCORERS[type(task)](task) if compiles else task.score

    def replay(self, step: Callable[..., Any], pack: Any) -> Callable[..., Any] | None:
        if not self.records(pack):
            return None
        return RecordedBlocks(partial(step, self._for_recording(pack)), self)

    def turns(self, ask: Ask, tell: Tell, pack: Any, tree: Any) -> Turns:
        if pack.state and self.records(pack):
            return RecordedTurns(ask, tell, tree, pack.state.losses)
        return super().turns(ask, tell, pack, tree)

    def records(self, pack: Any) -> bool:
        algorithm = pack.algorithm
        as_factors = algorithm.HOLDS_MEAN_ONLY and isinstance(self.score, RowScorer)
        genomes = 1 if as_factors else algorithm.population
        return algorithm.capturable and genomes * self.task.genes <= MOST_RECORDED

    def score_perturbed(self, members: Perturbed, instance: Tensor, key: Tensor) -> Tensor:
        if isinstance(self.score, RowScorer):
            return self._perturbed(members, instance, key)
        return super().score_perturbed(members, instance, key)

    def breed(self, genomes: Tensor, parents: Tensor, keys: Tensor, breeding: Breeding) -> Tensor:
        breed = batches.breed if genomes.dtype == torch.float32 else super().breed
        return breed(genomes, parents, keys, breeding)

    def noise(self, seed: Tensor, generation: Tensor, count: int, genes: int, law: str) -> Tensor:
        return batches.noise(seed, generation, count, genes, law)

    def stream_key(self, seed: Tensor, generation: Tensor, stream: int) -> Tensor:
        return batches.stream_key(seed, generation, stream)

    def observe(self, scores: Scores, before: Progress, limits: Limits) -> tuple[Progress, Tensor]:
        if scores.loss.dtype == torch.float32:
            return progress.observe(scores, before)
        return super().observe(scores, before, limits)

    def descend(
        self, learners: Learners, descent: Descent, key: Tensor, instance: Tensor
    ) -> Learners:
        if isinstance(self.score, RowScorer) and descent.box.floor.shape[2] == 1:
            return self._descender(learners, descent, key, instance)
        like = partial(map_tensors, torch.empty_like, learners)
        return on_host(super().descend, like, learners, descent, key, instance)

    def ga_loop(
        self, breeding: Breeding, momentum: Tensor | None = None
    ) -> Callable[..., None] | None:
        if isinstance(self.score, KernelScorer) and not self.task.noisy:
            return partial(generations.run, self.score, self.validation, breeding, momentum)
        return None

    def _for_recording(self, pack: Any) -> Self:
        """A copy whose scores, if the user's code makes them, are calls to Python."""
        numbers, backend = pack.state.losses.shape[2:], copy.copy(self)

        def scored(score: Score, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
            shape = (*genomes.shape[:2], *numbers)
            like = partial(genomes.new_empty, shape, dtype=self.task.loss_dtype)
            return on_host(score, like, genomes, instance, key)

        for name in () if self.task.capturable else ("score", "steady", "validation"):
            setattr(backend, name, partial(scored, getattr(self, name)))
        return backend

    @cached_property
    def _perturbed(self) -> PerturbedScorer:
        assert isinstance(self.task, Rows)
        return PerturbedScorer(self.task)

    @cached_property
    def _descender(self) -> Descender:
        assert isinstance(self.task, Rows)
        return Descender(self.task)
