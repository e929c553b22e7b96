"""A task's rows on the card, and minibatches of them as `operators.sampling` defines those."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from neuroevo.backends.cuda.primitives import WARP, Array, launch, learning, to_int64
from neuroevo.tasks.rows import Rows, tiled

ALIGNMENT = 4  # floats that a thread loads at once


class Table:
    """`[datasets, rows, columns]`: inputs, targets and weights, in whole tiles of `rows`."""

    def __init__(self, task: Rows, rows: int) -> None:
        self._task, self._rows, values = task, rows, tiled(task.patterns, rows).mT.flatten(1, 2)
        self.values = torch.nn.functional.pad(
            values, (0, -values.shape[2] % ALIGNMENT)
        ).contiguous()

    def split(self, columns: Tensor) -> list[Tensor]:
        """The inputs, targets and weights in `[..., columns, rows]`."""
        sizes = [each.shape[1] for each in self._task.patterns]
        return list(columns[..., : sum(sizes), :].split(sizes, -2))

    def sampled(self, instance: Tensor, key: Tensor, rows: int | None) -> tuple[Tensor, Tensor]:
        """As `Rows.sampled`."""
        if rows is None:
            return self.values, instance.contiguous()
        task, (_, longest, columns) = self._task, self.values.shape
        rows = min(rows, task.patterns.inputs.shape[2])
        batch = self.values.new_empty(len(key), rows + -rows % self._rows, columns)
        strip = min(triton.next_power_of_2(columns), 128)
        launch(
            gather_rows,
            len(key) * batch.shape[1] // WARP.value * triton.cdiv(columns, strip),
            *(self.values, instance.contiguous(), task.lengths, key.contiguous(), batch),
            *(longest, rows, batch.shape[1]),
            *(columns, task.topology.sizes[0] + task.topology.sizes[-1], strip),
        )
        return batch, torch.arange(len(key), device=key.device)


@triton.jit(
    do_not_specialize=["longest", "rows", "padded"],
    do_not_specialize_on_alignment=["instance", "keys"],
)
def gather_rows(
    table: Array,
    instance: Array,
    lengths: Array,
    keys: Array,
    batch: Array,
    longest: tl.int32,
    rows: tl.int32,
    padded: tl.int32,
    columns: tl.constexpr,
    weights: tl.constexpr,
    strip: tl.constexpr,
) -> None:
    """Past a minibatch's end, its last row comes again with no weight."""
    strips: tl.constexpr = (columns + strip - 1) // strip
    first = to_int64(tl.program_id(0) // strips) * WARP
    run, place = first // padded, first % padded + tl.arange(0, WARP)[:, None]
    column = tl.program_id(0) % strips * strip + tl.arange(0, strip)[None, :]
    dataset = tl.load(instance + run)
    length = tl.load(lengths + dataset)
    count = tl.minimum(length, rows)
    row = learning.batch_row(tl.load(keys + run), tl.minimum(place, count - 1), count, length)
    values = tl.load(table + (dataset * longest + row) * columns + column, column < columns)
    share = tl.where(place < count, tl.div_rn(length.to(tl.float32), count.to(tl.float32)), 0.0)
    values = tl.where(column < weights, values, values * share)
    tl.store(batch + (run * padded + place) * columns + column, values, column < columns)
