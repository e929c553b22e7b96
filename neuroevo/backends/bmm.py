"""The general backend: batched matrix products on any device and dtype, in bounded memory."""

import torch
from torch import Tensor

from neuroevo.formulas.losses import ERROR_OF_LOSS, SOFTMAX_LOSSES
from neuroevo.formulas.on_torch import formulas
from neuroevo.network import forward
from neuroevo.operators.variation import CHUNK_ELEMENTS, breed, chunks
from neuroevo.state import Patterns, Task

FEWEST_INDIVIDUALS = 16  # per chunk: rows are split before the products get thinner than this


class Bmm:
    name = "bmm"
    breed = staticmethod(breed)

    def __init__(self, task: Task) -> None:
        self.task = task

    def score(self, genomes: Tensor, dataset: Tensor, *, validation: bool = False) -> Tensor:
        patterns = self.task.validation if validation else self.task.train
        assert patterns is not None
        runs, individuals, _ = genomes.shape
        _, features, rows = patterns.inputs.shape
        elements = CHUNK_ELEMENTS[genomes.device.type]
        cells = max(1, elements // max(self.task.topology.sizes[1:]))
        span = min(rows, max(64, cells // min(individuals, FEWEST_INDIVIDUALS)))
        # A chunk of several runs also holds a copy of each one's inputs.
        most = min(cells, individuals * elements // features) // span
        losses = torch.zeros(runs, individuals, dtype=torch.float64, device=genomes.device)
        for first in range(0, rows, span):
            block = [columns[:, :, first : first + span] for columns in patterns]
            for some_runs, some in chunks(losses.shape, max(1, most)):
                own = Patterns(*(columns.index_select(0, dataset[some_runs]) for columns in block))
                losses[some_runs, some] += self._weighted_error(genomes[some_runs, some], own)
        return losses.to(genomes.dtype).nan_to_num(torch.inf, torch.inf, torch.inf)

    def _weighted_error(self, genomes: Tensor, patterns: Patterns) -> Tensor:
        outputs = forward(self.task.topology, genomes, patterns.inputs)
        if self.task.loss in SOFTMAX_LOSSES:
            outputs = outputs.log_softmax(2)
        error = getattr(formulas, ERROR_OF_LOSS[self.task.loss])
        return error(outputs, patterns.targets[:, None]).mul_(patterns.weights[:, None]).sum((2, 3))
