"""The reference backend: tensor ops on any device and dtype. The others replace what they can."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from neuroevo.backends.turns import Ask, Tell, Turns
from neuroevo.formulas.on_torch import formulas
from neuroevo.formulas.progress import RUNNING
from neuroevo.operators import archives, pareto, sampling, statistics, variation
from neuroevo.operators.descent import descend
from neuroevo.operators.perturbations import Perturbed
from neuroevo.state import Breeding, Descent, Learners, Limits, Progress, Scores, Tally
from neuroevo.tasks import Score, Task


class Backend:
    """The steps that kernels can speed up. `score`, `steady` and `validation` are the task's."""

    name = "bmm"

    def __init__(self, task: Task) -> None:
        self.task, self.score = task, task.scored_with(self.scorer)
        self.steady: Any = task.steady and task.steady.scored_with(self.scorer)
        self.validation: Any = task.validation and task.validation.scored_with(self.scorer)

    def fused_name(self) -> str:
        """For a backend with kernels: whether they do the scoring too."""
        return self.task.scored_by or ("fused+bmm" if self.score == self.task.score else "fused")

    def captures(self, algorithm: Any) -> bool:
        """Whether this algorithm's steps can be replayed as CUDA graphs."""
        return False

    def replay(self, step: Callable[..., Any], pack: Any) -> Callable[..., Any] | None:
        """If it can record `step` and compile it: a function of such a pack and of its rows of
        history, which takes it on, fills some or all of those, and returns the new pack."""
        return None

    def scorer(self, task: Task) -> Score:
        return task.score

    def turns(self, ask: Ask, tell: Tell, pack: Any, tree: Any) -> Turns:
        """Of a search by ask and tell, whose `tree` has this `pack` of one run."""
        return Turns(ask, tell, tree)

    def score_perturbed(self, members: Perturbed, instance: Tensor, key: Tensor) -> Tensor:
        """Whatever takes only genomes gets them a few at a time."""
        task = self.task
        scorer = task if self.score == task.score else self.score
        if own := getattr(scorer, "score_perturbed", None):
            return own(members, instance, key)
        pairs = max(1, variation.CHUNK_ELEMENTS[task.device.type] // task.genes)
        parts = (members._replace(factors=some) for some in members.factors.split(pairs, 1))
        return torch.cat(
            [self.score(each.genomes(task.layers), instance, key) for each in parts], 1
        )

    def breed(self, genomes: Tensor, parents: Tensor, keys: Tensor, breeding: Breeding) -> Tensor:
        return variation.breed(genomes, parents, keys, breeding)

    def noise(self, seed: Tensor, generation: Tensor, count: int, genes: int, law: str) -> Tensor:
        return sampling.noise(seed, generation, count, genes, law)

    def stream_key(self, seed: Tensor, generation: Tensor, stream: int) -> Tensor:
        return sampling.stream_key(seed, generation, stream)

    def observe(self, scores: Scores, before: Progress, limits: Limits) -> tuple[Progress, Tensor]:
        """A backend that `captures` steps keeps the progress of a run that has met its `limits`."""
        return statistics.observe(scores, before)

    def running(self, tally: Tally, limits: Limits) -> Tensor:
        return formulas.progress.stop_reason(tally, limits) == RUNNING

    def descend(
        self, learners: Learners, descent: Descent, key: Tensor, instance: Tensor
    ) -> Learners:
        return descend(self.task.gradient, learners, descent, key, instance)

    def pareto_keys(self, losses: Tensor, violations: Tensor, needed: int) -> Tensor:
        return pareto.pareto_keys(losses, violations, needed)

    def hypervolume(self, corners: Tensor) -> Tensor:
        return pareto.hypervolume(corners)

    def insert(
        self, archive: archives.Elites, genomes: Tensor, losses: Tensor, cell: Tensor
    ) -> None:
        archives.insert(archive, genomes, losses, cell)

    def ga_loop(
        self, breeding: Breeding, momentum: Tensor | None = None
    ) -> Callable[..., None] | None:
        """Whole generations of the plain GA with no return to Python, if this task allows it.

        The loop takes the runs, their state and progress, which it updates in place, and
        `history[run, generation]`, which it fills.
        """
        return None
