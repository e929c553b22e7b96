"""Whole generations of any algorithm, from a recording of one run's step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuroevo.backends.bmm import Backend
from neuroevo.backends.cpu.recordings import Recording, UnsettledError
from neuroevo.backends.graphs import repeat
from neuroevo.state import map_tensors, tensors_of
from neuroevo.threads import thread_count

MOST_ROWS = 8192  # generations in one call


class Block(NamedTuple):
    pack: Any
    most: Tensor  # generations
    done: Tensor
    rows: Tensor


class RecordedBlocks:
    """Takes each of a pack's runs on until it stops, or has filled its `rows` of history."""

    def __init__(self, step: Callable[[Any], tuple[Any, Tensor]], backend: Backend) -> None:
        self._step, self._backend = step, backend
        self._recordings: dict[int, Recording] = {}  # by the threads that they have memory for

    def __call__(self, pack: Any, rows: Tensor) -> Any:
        runs, most = len(rows), min(rows.shape[1], MOST_ROWS)
        if not (recording := self._recordings.get(thread_count())):
            zero = torch.zeros(runs, dtype=torch.int64, device="cpu")
            block = Block(pack, zero, zero, rows.new_empty(1, MOST_ROWS, rows.shape[2]))
            try:
                recording = Recording(self._advanced, block)
            except UnsettledError:
                return repeat(self._step, pack, rows[:, :1])
            self._recordings[thread_count()] = recording
        if not most:
            return pack
        given = [each.numpy() for each in tensors_of(pack)]
        after = [
            np.empty(old.shape, old.dtype) if new else old
            for old, new in zip(given, recording.changes, strict=False)
        ]
        *own, own_most, done, own_rows = recording.arrays
        for first in range(0, runs, recording.runs):
            some, count = slice(first, first + recording.runs), min(recording.runs, runs - first)
            own_most[:], done[:] = most, 0
            recording.load([each[some] for each in given])
            recording.repeat(count, most)
            taken = done.max()
            rows.numpy()[some, :taken] = own_rows[:count, :taken]
            for old, new, values in zip(given, after, own, strict=True):
                if new is not old:
                    new[some] = values[:count]
        tensors = map(torch.from_numpy, after)
        return map_tensors(lambda _: next(tensors), pack)

    def _advanced(self, block: Block) -> tuple[Block, Tensor]:
        pack, row = self._step(block.pack)
        block.rows.index_copy_(1, block.done, row[:, None])
        done = block.done + 1
        goes_on = pack.running(self._backend) & (done < block.most)
        return block._replace(pack=pack, done=done), goes_on
