"""Blocks of generations: one step at a time, or replayed as CUDA graphs."""

from collections.abc import Callable
from functools import partial
from typing import Any, Generic

import torch
from torch import Tensor

from neuroevo.state import Tree, map_tensors, overwrite, tensors_of

Step = Callable[[Tree], tuple[Tree, Tensor]]  # to the next generation's pack and its statistics

# A graph copies its last pack over its first, and a long one does that seldom.
LENGTHS = (16, 1)
# A larger pack keeps the card busy while the host launches, and graphs would hold copies of it.
LARGEST_PACK_BYTES = 1 << 29


def repeat(step: Step[Tree], pack: Tree, rows: Tensor) -> Tree:
    """Fill `rows`, `[runs, generations, statistics]`, and return the last pack."""
    for row in rows.unbind(1):
        pack, statistics = step(pack)
        row.copy_(statistics)
    return pack


def record_on_cuda(work: Callable[[], object], warm_up: Callable[[], object]) -> Callable[[], None]:
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        warm_up()  # compiles the kernels and sets libraries up, which a capture forbids
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        work()
    return graph.replay


RECORDERS = {"cuda": record_on_cuda}


class Replay(Generic[Tree]):
    """`repeat`, from graphs where the device has them and the block is long enough to pay.

    `step` must not read a value on the host, copy one from it, or keep state in Python. Graphs are
    recorded again only when the pack's shapes, or its parts that are not tensors, change.
    """

    def __init__(self, step: Step[Tree]) -> None:
        self._step = step
        self._shapes: object = None
        self._graphs: _Graphs[Tree] | None = None

    def __call__(self, pack: Tree, rows: Tensor) -> Tree:
        shapes = map_tensors(lambda tensor: (tensor.shape, tensor.dtype), pack)
        with torch.cuda.device_of(rows):
            if shapes != self._shapes:
                self._shapes, self._graphs = shapes, None
            if self._graphs is None and _worth_recording(pack, rows):
                self._graphs = _Graphs(self._step, pack, rows)
            return self._graphs(pack, rows) if self._graphs else repeat(self._step, pack, rows)


class _Graphs(Generic[Tree]):
    """A graph for each of LENGTHS. They all advance one pack, whose tensors never move."""

    def __init__(self, step: Step[Tree], pack: Tree, rows: Tensor) -> None:
        self._pack = map_tensors(Tensor.clone, pack)
        self._rows = [torch.empty_like(rows[:, :length]) for length in LENGTHS]
        record, warm_up = RECORDERS[rows.device.type], partial(step, self._pack)
        self._replays = [
            record(partial(_advance, step, self._pack, own), warm_up) for own in self._rows
        ]

    def __call__(self, pack: Tree, rows: Tensor) -> Tree:
        map_tensors(Tensor.copy_, self._pack, pack)
        for length, replay, own in zip(LENGTHS, self._replays, self._rows, strict=True):
            while rows.shape[1] >= length:
                replay()
                rows[:, :length] = own
                rows = rows[:, length:]
        return map_tensors(Tensor.clone, self._pack)


def _advance(step: Step[Tree], pack: Tree, rows: Tensor) -> None:
    """Take `pack` through as many generations as `rows` has, in place."""
    last, statistics = pack, []
    for _ in range(rows.shape[1]):
        last, row = step(last)
        statistics.append(row)
    torch.stack(statistics, 1, out=rows)
    overwrite(tensors_of(pack), tensors_of(last))


def _worth_recording(pack: Any, rows: Tensor) -> bool:
    return (
        rows.device.type in RECORDERS
        and rows.shape[1] >= max(LENGTHS)
        and sum(tensor.nbytes for tensor in tensors_of(pack)) <= LARGEST_PACK_BYTES
    )
