"""Losses on the card: which kernel a network gets, and the order in which its errors are summed.

Rows are cut into spans whose length depends on the network alone. A program sums one span, and the
spans are added in a fixed order. So neither other runs nor zero-weight padding change a bit.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from neuroevo.backends.cuda import narrow, wide
from neuroevo.backends.cuda.primitives import (
    STRIP,
    WARP,
    Array,
    finite_or_worst,
    formulas,
    launch,
)
from neuroevo.backends.cuda.programs import network_options
from neuroevo.formulas.losses import ERROR_OF_LOSS
from neuroevo.networks.topology import Topology
from neuroevo.tasks.rows import Rows, tiled

NARROW_REGISTERS = 208  # for weights and activations, of the 255 that a thread can have
PAIRED_REGISTERS = 212
# At these sizes the wide kernel begins to spill registers.
MOST_UNITS, MOST_WEIGHTS = 128, 64 * 64
MOST_SUMS = 1 << 26  # per launch, which bounds both the grid and the memory for the spans' sums
SLOTS, SPANS = tl.constexpr(32), tl.constexpr(64)  # that `add_spans` takes at once


class Layout(NamedTuple):
    kernel: Any
    rows: int  # per tile
    tiles: int  # per span
    individuals: int  # per program
    options: dict[str, Any]


def fits_on_chip(topology: Topology) -> bool:
    padded = _padded(topology.sizes)
    return max(padded) <= MOST_UNITS and max(map(math.prod, pairwise(padded))) <= MOST_WEIGHTS


def choose_layout(topology: Topology, loss: str) -> Layout:
    options = network_options(topology, loss) | {
        "error": getattr(formulas.losses, ERROR_OF_LOSS[loss])
    }
    live = max(layer.inputs + layer.units for layer in topology.layers())
    if topology.genes + live <= NARROW_REGISTERS:
        group = narrow.INDIVIDUALS.value
        # Where registers allow, a thread takes two rows, and so loads half as much for each.
        pairs = topology.genes + 2 * live <= PAIRED_REGISTERS
        options |= {"num_warps": group // 2 if pairs else group}
        return Layout(narrow.score_narrow, WARP.value, narrow.TILES.value, group, options)
    padded = _padded(topology.sizes)
    # An output holds twice the registers, for its targets and weights.
    rows, warps = (128, 4) if max(*padded, 2 * padded[-1]) <= 32 else (64, 8)
    options |= {"padded": padded, "rows": rows, "num_warps": warps, "num_stages": 1}
    return Layout(wide.score_wide, rows, 1, 1, options)


def _padded(sizes: tuple[int, ...]) -> tuple[int, ...]:
    """How many units of each layer the wide kernel holds at once."""
    _, *hidden, outputs = map(triton.next_power_of_2, sizes)
    hidden = [max(units, STRIP.value) for units in hidden]
    first = [min(units, 2 * STRIP.value) for units in hidden[:1]]
    return (STRIP.value, *first, *hidden[1:], outputs)


class RowScorer:
    def __init__(self, task: Rows) -> None:
        self._task, self._layout = task, choose_layout(task.topology, task.loss)
        self._tiles = None if task.batch else tiled(task.patterns, self._layout.rows)

    def __call__(self, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
        layout, tiles = self._layout, self._tiles
        if tiles is None:
            batch, instance = self._task.sampled(instance, key, self._task.batch)
            tiles = tiled(batch, layout.rows)
        spans, arrays = triton.cdiv(tiles.shape[1], layout.tiles), (instance.contiguous(), tiles)
        return in_spans(
            layout.kernel,
            genomes,
            spans,
            layout.individuals,
            arrays,
            tiles.shape[1:2],
            layout.options,
        )


def in_spans(
    kernel: Any,
    genomes: Tensor,
    spans: int,
    group: int,
    arrays: Sequence[Tensor],
    numbers: Sequence[int],
    options: Mapping[str, Any],
) -> Tensor:
    """Losses by a kernel of which each program sums one span for a `group` of individuals."""
    losses, most = genomes.new_empty(genomes.shape[:2]), max(1, MOST_SUMS // spans)
    arrays = (genomes.contiguous(), *arrays)
    for part, some in enumerate(losses.view(-1).split(most)):
        slots = len(some)
        sums = some if spans == 1 else some.new_empty(spans, slots)
        programs, place = spans * triton.cdiv(slots, group), (part * most, slots, genomes.shape[1])
        launch(kernel, programs, *arrays, sums, *place, *numbers, **options)
        if spans > 1:
            launch(add_spans, triton.cdiv(slots, SLOTS.value), sums, some, slots, spans)
    return losses


@triton.jit(do_not_specialize=["slots", "spans"], do_not_specialize_on_alignment=["losses"])
def add_spans(sums: Array, losses: Array, slots: tl.int32, spans: tl.int32) -> None:
    slot = tl.program_id(0) * SLOTS + tl.arange(0, SLOTS)
    total = tl.zeros((SPANS, SLOTS), tl.float64)
    first = 0
    while first < spans:
        span = first + tl.arange(0, SPANS)[:, None]
        inside = (span < spans) & (slot < slots)[None, :]
        total += tl.load(sums + span * slots + slot[None, :], inside, 0.0).to(tl.float64)
        first += SPANS
    tl.store(losses + slot, finite_or_worst(tl.sum(total, 0).to(tl.float32)), slot < slots)
