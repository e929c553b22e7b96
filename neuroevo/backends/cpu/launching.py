"""Calls of Numba kernels: made at once, or written down while a step is being recorded.

A kernel takes `(first, last, thread, results, *arguments)`, and does the items from `first` up to
`last`. Its arguments are whole numbers, routines, tensors and contiguous arrays, in any nesting of
tuples.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from neuroevo.backends.cpu import queues
from neuroevo.backends.cpu.routines import Routine
from neuroevo.backends.recording.fusion import ALIGNMENT
from neuroevo.backends.recording.operations import View
from neuroevo.backends.recording.recorder import current_recorder
from neuroevo.threads import share, thread_count

PIECES = 16  # for each thread, so that one which is held up delays little


class Launch(NamedTuple):
    kernel: Any
    items: int
    work: int  # the multiply-adds of all items, or what takes as long


def launch(kernel: Any, items: int, work: int, results: Any, *arguments: Any) -> None:
    """`results` are the contiguous tensors that the kernel writes to."""
    if recorder := current_recorder():
        recorder.call(Launch(kernel, items, work), results, mapped(_contiguous, arguments))
        return
    arrays, threads = as_arrays((results, *arguments)), min(items, queues.threads_for(work))
    pieces = min(items, PIECES * threads) if threads > 1 else 1
    unclaimed = iter(range(pieces))

    def work_on(thread: int) -> None:
        for piece in unclaimed:
            kernel(items * piece // pieces, items * (piece + 1) // pieces, thread, *arrays)

    share(work_on, threads)


def for_each_thread(count: int, dtype: Any = np.float32) -> np.ndarray:
    """Zeros, `[threads, count or more]`. Each row starts on a cache line, since a vector that
    crosses two lines loads half as fast."""
    width = count + -count % (ALIGNMENT // np.dtype(dtype).itemsize)
    size = thread_count() * width * np.dtype(dtype).itemsize
    memory = np.zeros(size + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:size].view(dtype).reshape(thread_count(), -1)


def as_arrays(arguments: Any) -> Any:
    """As Numba takes them."""

    def converted(value: Any) -> Any:
        if isinstance(value, Tensor):
            return value.contiguous().numpy(force=True)
        return value.address if isinstance(value, Routine) else value

    return mapped(converted, arguments)


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    if not isinstance(tree, tuple) or isinstance(tree, View):
        return function(tree)
    return getattr(tree, "_make", tuple)([mapped(function, each) for each in tree])


def _contiguous(value: Any) -> Any:
    return value.contiguous() if isinstance(value, Tensor) else value
