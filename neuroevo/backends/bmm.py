"""The general backend: batched matrix products on any device and dtype, in bounded memory."""

from collections.abc import Iterator

import torch
from torch import Tensor

from neuroevo.errors import require
from neuroevo.formulas.losses import ERROR_OF_LOSS, SOFTMAX_LOSSES
from neuroevo.formulas.on_torch import formulas
from neuroevo.operators.descent import descend
from neuroevo.operators.sampling import noise
from neuroevo.operators.variation import CHUNK_ELEMENTS, breed, chunks
from neuroevo.state import Descent, Learners, Patterns, Task

FEWEST_INDIVIDUALS = 16  # per chunk: rows are split before the products get thinner than this


class Bmm:
    name = "bmm"
    breed = staticmethod(breed)
    noise = staticmethod(noise)

    def __init__(self, task: Task) -> None:
        self.task = task

    def score(self, genomes: Tensor, dataset: Tensor, *, validation: bool = False) -> Tensor:
        patterns = self.task.validation if validation else self.task.train
        assert patterns is not None
        losses = torch.zeros(genomes.shape[:2], dtype=torch.float64, device=genomes.device)
        for some, own in self._chunks(genomes, patterns, dataset):
            losses[some] += self._weighted_error(genomes[some], own)
        return losses.to(genomes.dtype).nan_to_num(torch.inf, torch.inf, torch.inf)

    def descend(
        self, learners: Learners, descent: Descent, key: Tensor, dataset: Tensor
    ) -> Learners:
        return descend(self._gradient, self.task.train, learners, descent, key, dataset)

    @torch.enable_grad()
    def _gradient(self, genomes: Tensor, patterns: Patterns, dataset: Tensor) -> Tensor:
        gradient = torch.zeros_like(genomes)
        for some, own in self._chunks(genomes, patterns, dataset):
            chosen = genomes[some].detach().requires_grad_()
            total = self._weighted_error(chosen, own).sum()
            require(
                total.requires_grad,
                "algorithm=hybrid needs gradients, and this function has none. "
                "Write it in differentiable torch ops, or use another algorithm.",
            )
            gradient[some] += torch.autograd.grad(total, chosen)[0]
        return gradient

    def _chunks(
        self, genomes: Tensor, patterns: Patterns, dataset: Tensor
    ) -> Iterator[tuple[tuple[slice, slice], Patterns]]:
        """Some runs' individuals, with some of their rows. A user's loss sees all rows at once."""
        individuals, (_, features, rows) = genomes.shape[1], patterns.inputs.shape
        elements = CHUNK_ELEMENTS[genomes.device.type]
        cells = max(1, elements // max(self.task.topology.sizes[1:]))
        span = min(rows, max(64, cells // min(individuals, FEWEST_INDIVIDUALS)))
        span = rows if self.task.own_loss else span
        # A chunk of several runs also holds a copy of each one's inputs.
        most = min(cells, individuals * elements // features) // span
        for first in range(0, rows, span):
            block = [columns[:, :, first : first + span] for columns in patterns]
            for runs, some in chunks(genomes.shape[:2], max(1, most)):
                yield (
                    (runs, some),
                    Patterns(*(each.index_select(0, dataset[runs]) for each in block)),
                )

    def _weighted_error(self, genomes: Tensor, patterns: Patterns) -> Tensor:
        outputs = self.task.topology.forward(genomes, patterns.inputs)
        if self.task.own_loss:
            return self.task.own_loss(outputs, patterns.targets)
        if self.task.loss in SOFTMAX_LOSSES:
            outputs = outputs.log_softmax(2)
        error = getattr(formulas, ERROR_OF_LOSS[self.task.loss])
        return error(outputs, patterns.targets[:, None]).mul_(patterns.weights[:, None]).sum((2, 3))
