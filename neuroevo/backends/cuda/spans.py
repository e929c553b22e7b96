"""The order in which a loss is summed on the card.

Rows are cut into spans whose length depends on the network alone. A program sums one span, and the
spans are added in a fixed order. So neither other runs nor zero-weight padding change a bit.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from neuroevo.backends.cuda.primitives import Array, finite_or_worst, launch

MOST_SUMS = 1 << 26  # per launch, which bounds both the grid and the memory for the spans' sums
SLOTS, SPANS = tl.constexpr(32), tl.constexpr(64)  # that `add_spans` takes at once


def in_spans(
    kernel: Any,
    genomes: Tensor,
    spans: int,
    group: int,
    arrays: Sequence[Tensor],
    numbers: Sequence[int],
    options: Mapping[str, Any],
    shape: Sequence[int] | None = None,
) -> Tensor:
    """Losses by a kernel of which each program sums one span for a `group` of individuals.

    They have a `shape` of their own if the genomes are only means.
    """
    losses, most = genomes.new_empty(shape or genomes.shape[:2]), max(1, MOST_SUMS // spans)
    arrays = (genomes.contiguous(), *arrays)
    for part, some in enumerate(losses.view(-1).split(most)):
        slots = len(some)
        sums = some if spans == 1 else some.new_empty(spans, slots)
        programs, place = spans * triton.cdiv(slots, group), (part * most, slots, losses.shape[1])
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
