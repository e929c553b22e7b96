"""Losses on the card: which kernel a network gets, and the order in which its errors are summed.

Rows are cut into spans whose length depends on the network alone. A program sums one span, and the
spans are added in a fixed order. So neither other runs nor zero-weight padding change a bit.
"""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import torch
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
    network_options,
)
from neuroevo.formulas.losses import ERROR_OF_LOSS
from neuroevo.networks.topology import Topology
from neuroevo.state import Patterns

NARROW_REGISTERS = 208  # for weights and activations, of the 255 that a thread can have
PAIRED_REGISTERS = 212
# At these sizes the wide kernel begins to spill registers.
MOST_UNITS, MOST_WEIGHTS = 128, 64 * 64
MOST_SUMS = 1 << 26  # per launch, which bounds both the grid and the memory for the spans' sums
SLOTS, SPANS = tl.constexpr(32), tl.constexpr(64)  # that `add_spans` takes at once


class Plan(NamedTuple):
    kernel: Any
    rows: int  # per tile
    tiles: int  # per span
    individuals: int  # per program
    options: dict[str, Any]


def fits_on_chip(topology: Topology) -> bool:
    padded = _padded(topology.sizes)
    return max(padded) <= MOST_UNITS and max(map(math.prod, pairwise(padded))) <= MOST_WEIGHTS


def make_plan(topology: Topology, loss: str) -> Plan:
    options = network_options(topology, loss) | {"error": getattr(formulas, ERROR_OF_LOSS[loss])}
    live = max(layer.inputs + layer.units for layer in topology.layers())
    if topology.genes + live <= NARROW_REGISTERS:
        group = narrow.INDIVIDUALS.value
        # Where registers allow, a thread takes two rows, and so loads half as much for each.
        pairs = topology.genes + 2 * live <= PAIRED_REGISTERS
        options |= {"num_warps": group // 2 if pairs else group}
        return Plan(narrow.score_narrow, WARP.value, narrow.TILES.value, group, options)
    padded = _padded(topology.sizes)
    # An output holds twice the registers, for its targets and weights.
    rows, warps = (128, 4) if max(*padded, 2 * padded[-1]) <= 32 else (64, 8)
    options |= {"padded": padded, "rows": rows, "num_warps": warps, "num_stages": 1}
    return Plan(wide.score_wide, rows, 1, 1, options)


def _padded(sizes: tuple[int, ...]) -> tuple[int, ...]:
    """How many units of each layer the wide kernel holds at once."""
    _, *hidden, outputs = map(triton.next_power_of_2, sizes)
    hidden = [max(units, STRIP.value) for units in hidden]
    first = [min(units, 2 * STRIP.value) for units in hidden[:1]]
    return (STRIP.value, *first, *hidden[1:], outputs)


class Scorer:
    """Scores genomes on one set of patterns."""

    def __init__(self, topology: Topology, loss: str, patterns: Patterns) -> None:
        self._plan = make_plan(topology, loss)
        self._tiles = _tiled(patterns, self._plan.rows)

    def __call__(self, genomes: Tensor, dataset: Tensor) -> Tensor:
        plan, length = self._plan, self._tiles.shape[1]
        runs, individuals, _ = genomes.shape
        spans = triton.cdiv(length, plan.tiles)
        losses = genomes.new_empty(runs, individuals)
        arrays = (genomes.contiguous(), dataset.contiguous(), self._tiles)
        most = max(1, MOST_SUMS // spans)
        for part, some in enumerate(losses.view(-1).split(most)):
            slots = len(some)
            sums = some if spans == 1 else some.new_empty(spans, slots)
            programs = spans * triton.cdiv(slots, plan.individuals)
            numbers = (part * most, slots, individuals, length)
            launch(plan.kernel, programs, *arrays, sums, *numbers, **plan.options)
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


def _tiled(patterns: Patterns, rows: int) -> Tensor:
    """`[datasets, tiles, inputs + targets + weights, rows]`, padded as `Patterns` are."""
    _, outputs, count = patterns.targets.shape
    row = torch.arange(count + -count % rows, device=patterns.inputs.device)
    columns = torch.cat(patterns, 1)[:, :, row.clamp_max(count - 1)]
    columns[:, -outputs:, count:] = 0
    return columns.unflatten(2, (-1, rows)).transpose(1, 2).contiguous()
