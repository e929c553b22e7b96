"""The fused backend on the CPU: vectorised, threaded kernels, in float32."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from neuroevo.backends.bmm import Backend, Score
from neuroevo.backends.cpu import batches, generations, progress
from neuroevo.backends.cpu.breeding import Breeder
from neuroevo.backends.cpu.episodes import EpisodeScorer
from neuroevo.backends.cpu.formulas import formula_scorer
from neuroevo.backends.cpu.learning import Descender
from neuroevo.backends.cpu.rows import RowScorer
from neuroevo.backends.cpu.scoring import KernelScorer
from neuroevo.state import Breeding, Descent, Learners, Limits, Progress, Scores, Tally
from neuroevo.tasks import Task
from neuroevo.tasks.episodes import Episodes
from neuroevo.tasks.formulas import Formula
from neuroevo.tasks.rows import Rows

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
        kernels = SCORERS.get(type(task)) if task.capturable else None
        return kernels(task) if kernels else task.score

    def breed(self, genomes: Tensor, parents: Tensor, keys: Tensor, breeding: Breeding) -> Tensor:
        children, breeder = genomes.new_empty(*parents.shape, genomes.shape[2]), Breeder(breeding)
        arrays = (each.contiguous().numpy() for each in (genomes, parents, keys, children))
        batches.fill(batches.breed_all, children, breeder.arguments, *arrays)
        return children

    def noise(self, seed: Tensor, generation: Tensor, count: int, genes: int, law: str) -> Tensor:
        noise = torch.empty(len(seed), count, genes, dtype=torch.float32)
        arrays: list[np.ndarray] = [each.numpy() for each in (seed, generation, noise)]
        batches.fill(batches.fill_noise, noise, batches.compiled_noise(law).address, *arrays)
        return noise

    def stream_key(self, seed: Tensor, generation: Tensor, stream: int) -> Tensor:
        keys = np.empty(len(seed), np.int32)
        batches.fill_keys(seed.numpy(), generation.numpy(), stream, keys)
        return torch.from_numpy(keys)

    def observe(self, scores: Scores, before: Progress, limits: Limits) -> tuple[Progress, Tensor]:
        if self.task.capturable:  # or else its losses are float64
            return progress.observe(scores, before)
        return super().observe(scores, before, limits)

    def running(self, tally: Tally, limits: Limits) -> Tensor:
        return (progress.running if self.task.capturable else super().running)(tally, limits)

    def descend(
        self, learners: Learners, descent: Descent, key: Tensor, instance: Tensor
    ) -> Learners:
        if isinstance(self.score, RowScorer) and descent.box.floor.shape[2] == 1:
            return self._descender(learners, descent, key, instance)
        return super().descend(learners, descent, key, instance)

    def ga_loop(self, breeding: Breeding) -> Callable[..., None] | None:
        if isinstance(self.score, KernelScorer) and not self.task.noisy:
            return partial(generations.run, self.score, self.validation, breeding)
        return None

    @cached_property
    def _descender(self) -> Descender:
        assert isinstance(self.task, Rows)
        return Descender(self.task)
