"""A network on rows, by batched matrix products on any device and dtype, in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from neuroevo.formulas.losses import ERROR_OF_LOSS, NORMALISATION
from neuroevo.formulas.on_torch import formulas
from neuroevo.networks.topology import Topology
from neuroevo.operators.perturbations import Perturbed
from neuroevo.operators.sampling import lengths, minibatch
from neuroevo.operators.variation import CHUNK_ELEMENTS, chunks, each_chunk
from neuroevo.state import Patterns
from neuroevo.tasks import Task, gradient_of, worst_unless_finite
from neuroevo.threads import ThreadChooser

FEWEST_INDIVIDUALS = 16  # per chunk: rows are split before the products get thinner than this

Columns = tuple[np.ndarray, ...]  # a data set's inputs, targets and weights: [columns, rows]
Chunk = tuple[slice, slice, slice]  # of runs, individuals and rows


class Rows(Task):
    """With `batch`, each generation is scored on that many rows of its own.

    `own_loss` takes the place of `loss`: outputs `[runs, individuals, outputs, rows]` and targets
    to losses.
    """

    fast = False  # whether kernels may give up some of float32's accuracy

    def __init__(
        self,
        topology: Topology,
        loss: str,
        patterns: Patterns,
        validation: Patterns | None = None,
        own_loss: Callable[[Tensor, Tensor], Tensor] | None = None,
        batch: int | None = None,
    ) -> None:
        self.topology, self.loss, self.patterns, self.own_loss = topology, loss, patterns, own_loss
        self.genes, self.layers = topology.genes, tuple(topology.layers())
        self.dtype, self.device = patterns.inputs.dtype, patterns.inputs.device
        self.capturable = bool(self.layers) and not own_loss
        self.batch, self.lengths = batch, lengths(patterns)
        self.smooth_loss = "cross_entropy" if loss == "accuracy" else loss  # for its gradient
        # Losses in the user's units differ from those in the network's by the sum of the weights.
        weight = patterns.weights.sum((1, 2), dtype=torch.float64).to(self.dtype)
        self.gain = torch.ones_like(weight) if loss in NORMALISATION or own_loss else 1 / weight
        self._threads = ThreadChooser()
        if batch:
            self.steady, self.noisy = self.with_attributes(batch=None, cost=0), True
        if validation:
            self.validation = Rows(topology, loss, validation, None, own_loss).with_attributes(
                cost=0
            )

    def score(self, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
        patterns, instance = self.sampled(instance, key, self.batch)

        def losses(chunk: Chunk) -> Tensor:
            part = _part(patterns, instance, chunk)
            return self._losses(
                self.loss, self.topology.forward(genomes[chunk[:2]], part.inputs), part
            )

        total = torch.zeros(genomes.shape[:2], dtype=torch.float64, device=genomes.device)
        return worst_unless_finite(
            self._summed(losses, genomes, patterns, total).to(self.loss_dtype)
        )

    def score_perturbed(self, members: Perturbed, instance: Tensor, key: Tensor) -> Tensor:
        patterns, instance = self.sampled(instance, key, self.batch)

        def losses(chunk: Chunk) -> Tensor:
            part = _part(patterns, instance, chunk)
            outputs = members.part(*chunk[:2]).forward(self.layers, part.inputs)
            return self._losses(self.loss, outputs, part).unflatten(1, (-1, 2))

        total = members.mean.new_zeros(*members.factors.shape[:2], 2, dtype=torch.float64)
        total = self._summed(losses, members.factors, patterns, total).flatten(1)
        return worst_unless_finite(total.to(self.loss_dtype))

    def with_steady_rows(self, rows: int) -> Task:
        if not self.steady:
            return self
        instance = torch.arange(len(self.lengths), device=self.device)
        sample, _ = self.sampled(instance, torch.zeros_like(instance).int(), rows)
        steady = self.steady.with_attributes(patterns=sample, lengths=lengths(sample))
        return self.with_attributes(steady=steady, final=self.final or self.steady)

    def with_fast_kernels(self) -> "Rows":
        """Its result is scored once more, in full."""
        parts = {name: getattr(self, name) for name in ("steady", "validation")}
        parts = {name: part.with_fast_kernels() for name, part in parts.items() if part}
        final = (self.steady or self).with_attributes(cost=0)
        return self.with_attributes(fast=True, final=final, **parts)

    def gradient(self, genomes: Tensor, instance: Tensor, key: Tensor, rows: int) -> Tensor:
        in_batches = rows < self.patterns.inputs.shape[2] and not self.topology.mixes_rows
        patterns, own = self.sampled(instance, key, rows if in_batches else None)

        def slopes(chunk: Chunk) -> Tensor:
            with torch.inference_mode(False), torch.enable_grad():
                some = genomes[chunk[:2]].clone().requires_grad_()
                part = _part(patterns, own, chunk)
                outputs = self.topology.forward(some, part.inputs)
                return gradient_of(self._losses(self.smooth_loss, outputs, part), some)

        total = self._summed(slopes, genomes, patterns, torch.zeros_like(genomes))
        return self.gain[instance, None, None] * total

    def sampled(self, instance: Tensor, key: Tensor, rows: int | None) -> tuple[Patterns, Tensor]:
        """That many rows for each run, or all, and each run's index into them."""
        if rows is None:
            return self.patterns, instance
        batch = minibatch(self.patterns, instance, self.lengths[instance], key, rows)
        return batch, torch.arange(len(key), device=key.device)

    def _summed(
        self,
        function: Callable[[Chunk], Tensor],
        genomes: Tensor,
        patterns: Patterns,
        total: Tensor,
    ) -> Tensor:
        parts = list(self._chunks(genomes, patterns))
        # The user's code may not be safe in two threads at once, so it has torch's.
        own = ((chunk, function(chunk)) for chunk in parts)
        with nullcontext() if self.capturable else self._threads.chosen():
            for chunk, part in each_chunk(function, parts, genomes) if self.capturable else own:
                total[chunk[:2]] += part
        return total

    def _chunks(self, genomes: Tensor, patterns: Patterns) -> Iterator[Chunk]:
        individuals, (_, features, rows) = genomes.shape[1], patterns.inputs.shape
        elements = CHUNK_ELEMENTS[genomes.device.type] * (1 if self.capturable else 2)
        cells = max(1, elements // max(self.topology.sizes[1:]))
        span = min(rows, max(64, cells // min(individuals, FEWEST_INDIVIDUALS)))
        span = rows if self.own_loss or self.topology.mixes_rows else span
        # A chunk of several runs also holds a copy of each one's inputs.
        most = min(cells, individuals * elements // features) // span
        for first in range(0, rows, span):
            for runs, some in chunks(genomes.shape[:2], max(1, most)):
                yield runs, some, slice(first, first + span)

    def _losses(self, loss: str, outputs: Tensor, patterns: Patterns) -> Tensor:
        if self.own_loss:
            return self.own_loss(outputs, patterns.targets)
        return weighted_errors(loss, outputs, patterns).sum((2, 3))


def weighted_errors(loss: str, outputs: Tensor, patterns: Patterns) -> Tensor:
    """Of each of the `outputs`, which are `[runs, individuals, outputs, rows]`."""
    if NORMALISATION.get(loss) == "softmax":
        outputs = outputs.log_softmax(2)
    elif NORMALISATION.get(loss) == "hardmax":  # in which NaN stays NaN
        outputs = (0 * outputs).scatter_add_(2, outputs.argmax(2, True), torch.ones_like(outputs))
    error = getattr(formulas.losses, ERROR_OF_LOSS[loss])
    return error(outputs, patterns.targets[:, None]).mul_(patterns.weights[:, None])


def side_by_side(datasets: Sequence[Columns], device: torch.device) -> Patterns:
    longest, parts = max(inputs.shape[1] for inputs, _, _ in datasets), []
    for field, arrays in zip(Patterns._fields, zip(*datasets, strict=True), strict=True):
        part = np.empty((len(arrays), len(arrays[0]), longest), arrays[0].dtype)
        for padded, array in zip(part, arrays, strict=True):
            padded[:, : array.shape[1]] = array
            padded[:, array.shape[1] :] = 0 if field == "weights" else array[:, -1:]
        parts.append(torch.from_numpy(part).to(device))
    return Patterns(*parts)


def tiled(patterns: Patterns, rows: int) -> Tensor:
    """`[datasets, tiles, inputs + targets + weights, rows]`, as the kernels read them."""
    _, outputs, count = patterns.targets.shape
    columns = torch.cat(patterns, 1)
    if count % rows:
        padding = columns[:, :, -1:].repeat(1, 1, -count % rows)
        padding[:, -outputs:] = 0
        columns = torch.cat([columns, padding], 2)
    return columns.unflatten(2, (-1, rows)).transpose(1, 2).contiguous()


def _part(patterns: Patterns, instance: Tensor, chunk: Chunk) -> Patterns:
    runs, _, rows = chunk
    return Patterns(*(each[:, :, rows].index_select(0, instance[runs]) for each in patterns))
