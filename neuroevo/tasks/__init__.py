"""What a population is scored on. The engine knows a task by `Task` and `Instance` alone."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from neuroevo.algorithms import Algorithm
from neuroevo.errors import require
from neuroevo.networks.model import Model
from neuroevo.networks.topology import Layer
from neuroevo.settings import Settings
from neuroevo.state import Node

Score = Callable[[Tensor, Tensor, Tensor], Tensor]  # as Task.score


class Task(Node):
    """What all the runs of a pack are scored on, on their device."""

    genes: int
    dtype: torch.dtype
    device: torch.device

    is_network = True  # whether the genes are weights, which belong near zero
    layers: tuple[Layer, ...] = ()  # if they are a perceptron's
    capturable = True  # whether scoring stays on the device, and calls nothing of the user's
    step_scale = 1.0  # of a Gaussian search's usual first step
    noisy = False  # whether a score depends on a key that is new in each generation
    counts_weights = False  # whether the number of weights in use is its second loss
    cost = 1  # the evaluations that one score counts as

    scored_by: str | None = None  # the name of its own backend, if it has one

    steady: "Task | None" = None  # of a noisy task: the same loss with less noise, for the leader
    validation: "Task | None" = None  # chooses the result
    final: "Task | None" = None  # scores the result once more, on draws that chose nothing

    @property
    def loss_dtype(self) -> torch.dtype:
        """The user's own losses keep their precision."""
        return self.dtype if self.capturable else torch.float64

    def score(self, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
        """The losses `[runs, individuals]`, with +inf for one that is not finite.

        A score of several numbers is `[runs, individuals, numbers]`, all +inf if any is not finite.
        `instance` and `key` hold a value per run. A task that is not noisy gets the run's seed.
        """
        raise NotImplementedError

    def can_be_replayed(self) -> bool:
        """Whether, as things stand, a graph of its ops would score as a call does."""
        return self.capturable

    def scored_with(self, scorer: Callable[["Task"], Score]) -> Score:
        """Its `score`, by a backend's kernels."""
        return scorer(self)

    def with_steady_rows(self, rows: int) -> "Task":
        """With at most that many in its `steady`, if it has minibatches of rows."""
        return self

    def with_weights_in_use(self) -> "Task":
        """With the count of genes that are not zero as a second loss, if it has only one."""
        count = WeightsInUse().with_attributes(dtype=self.loss_dtype)
        return Several.of([self, count]).with_attributes(counts_weights=True)

    def gradient(self, genomes: Tensor, instance: Tensor, key: Tensor, rows: int) -> Tensor:
        """Of each genome's loss, on a minibatch of `rows` if the task has rows."""
        with torch.inference_mode(False), torch.enable_grad():
            genomes = genomes.clone().requires_grad_()
            return gradient_of(self.score(genomes, instance, key), genomes)


class Several(Task):
    """A score of one number from each of the `parts`. In all else it is as the first."""

    _parts: Node  # so that `map_tensors` reaches them

    @property
    def parts(self) -> list[Task]:
        return list(vars(self._parts).values())

    @classmethod
    def of(cls, parts: Sequence[Task]) -> Task:
        if len(parts) == 1:
            return parts[0]
        judges = {
            name: cls.of([getattr(part, name) or part for part in parts])
            for name in ("steady", "validation", "final")
            if getattr(parts[0], name)
        }
        node = Node().with_attributes(**{str(place): part for place, part in enumerate(parts)})
        flags = (name for name, value in vars(Task).items() if isinstance(value, int | float))
        facts = {name: getattr(parts[0], name) for name in flags} | vars(parts[0])
        return cls().with_attributes(**facts | judges, _parts=node)

    def score(self, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
        return _stacked([part.score for part in self.parts], genomes, instance, key)

    def scored_with(self, scorer: Callable[[Task], Score]) -> Score:
        scores = list(map(scorer, self.parts))
        return self.score if scores[0] == self.parts[0].score else partial(_stacked, scores)

    def with_weights_in_use(self) -> Task:
        return self


class WeightsInUse(Task):
    def score(self, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
        return genomes.ne(0).sum(2).to(self.dtype)


class Instance:
    """One run's task, on the host. It can be sent to another process."""

    genes: int
    known: np.ndarray | None = None  # genomes for generation 0
    validates: bool  # whether its task has a validation
    takes_last = False  # whether the result is the first of the last state, not the champion
    no_finite_loss: str  # what to tell the user then

    def shape(self, settings: Settings) -> Hashable:
        """Runs can be a pack when this is equal, and their settings' shape too."""
        raise NotImplementedError

    @classmethod
    def task(cls, instances: Sequence[Self], settings: Settings, device: torch.device) -> Task:
        raise NotImplementedError

    def work(self, settings: Settings) -> float:
        """The multiply-adds that take a CPU as long as one score. Infinity if that is unknown."""
        return math.inf

    def search(self, algorithm: Algorithm) -> Algorithm:
        """What evolves its genome, when the user has chosen this algorithm."""
        return algorithm

    def preferred(self, genome: np.ndarray) -> dict[str, Any]:
        """The fields of a result to give in place of this genome's, if any."""
        return {}

    def model(self, genome: np.ndarray) -> Model | None:
        return None


def gradient_of(losses: Tensor, genomes: Tensor) -> Tensor:
    require(
        losses.requires_grad,
        "algorithm=hybrid needs gradients, and this function has none. "
        "Write it in differentiable torch ops, or use another algorithm.",
    )
    return torch.autograd.grad(losses.sum(), genomes)[0]


def worst_unless_finite(losses: Tensor) -> Any:
    if losses.ndim == 3:  # 0 times anything that is not finite is NaN
        losses = losses + (0 * losses).sum(2, keepdim=True)
    return losses.nan_to_num(torch.inf, torch.inf, torch.inf)


def _stacked(scores: Sequence[Score], *arguments: Tensor) -> Tensor:
    return worst_unless_finite(torch.stack([score(*arguments) for score in scores], 2))
