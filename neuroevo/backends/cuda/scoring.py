"""Losses on rows: which kernels a network gets, and how exactly they compute."""

from functools import cached_property

import triton
from torch import Tensor

from neuroevo.backends.cuda import narrow
from neuroevo.backends.cuda.primitives import WARP, formulas
from neuroevo.backends.cuda.programs import APPROXIMATE, activation, network_options
from neuroevo.backends.cuda.spans import in_spans
from neuroevo.backends.cuda.tables import Table
from neuroevo.backends.cuda.tiling import WideScorer
from neuroevo.formulas.activations import program_of
from neuroevo.formulas.losses import ERROR_OF_LOSS
from neuroevo.networks.topology import Topology
from neuroevo.operators.perturbations import Perturbed
from neuroevo.tasks.rows import Rows, tiled

NARROW_REGISTERS = 208  # for weights and activations, of the 255 that a thread can have
PAIRED_REGISTERS = 212  # likewise, for a thread that takes two rows
MOST_GENES = 2**31 - 1  # within a genome, the kernels count in 32 bits


def is_narrow(topology: Topology) -> bool:
    return topology.genes + _live(topology) <= NARROW_REGISTERS


class RowScorer:
    def __init__(self, task: Rows) -> None:
        self._task, topology = task, task.topology
        self._options = network_options(topology, task.loss)
        self._options["error"] = getattr(formulas.losses, ERROR_OF_LOSS[task.loss])
        if task.fast:
            self._options["hidden"] = activation(program_of(topology.activation), APPROXIMATE)

    def __call__(self, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
        task, group = self._task, narrow.INDIVIDUALS.value
        if not is_narrow(task.topology):
            return self._wide(genomes, instance, key)
        if task.batch:
            rows, instance = self._table.sampled(instance, key, task.batch)
            columns = sum(each.shape[1] for each in task.patterns)
            tiles = rows[:, :, :columns].unflatten(1, (-1, WARP.value)).mT.contiguous()
        else:
            tiles = self._tiles
        # Where registers allow, a thread takes two rows, and so loads half as much for each.
        pairs = task.genes + 2 * _live(task.topology) <= PAIRED_REGISTERS
        options = self._options | {"num_warps": group // 2 if pairs else group}
        spans = triton.cdiv(tiles.shape[1], narrow.TILES.value)
        arrays = (instance.contiguous(), tiles)
        return in_spans(
            narrow.score_narrow, genomes, spans, group, arrays, tiles.shape[1:2], options
        )

    def score_perturbed(self, members: Perturbed, instance: Tensor, key: Tensor) -> Tensor:
        return self._wide(members, instance, key)

    @cached_property
    def _tiles(self) -> Tensor:
        return tiled(self._task.patterns, WARP.value)

    @cached_property
    def _table(self) -> Table:
        return Table(self._task, WARP.value)

    @cached_property
    def _wide(self) -> WideScorer:
        return WideScorer(self._task, self._options)


def _live(topology: Topology) -> int:
    return max(layer.inputs + layer.units for layer in topology.layers())
