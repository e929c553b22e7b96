"""Threads that share a generation, which can be as short as 10 µs.

That is too short for a thread pool, and OpenMP's barrier stalls on every thread that a busy
machine has put to sleep. Here a leader posts numbered tasks on a board, and whichever thread is
awake claims the next, the leader included. Tasks are independent, so results do not depend on who.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing import Signature

from neuroevo.backends.cpu.compiling import intrinsic, kernel

# Counters that only rise, a cache line apart.
POSTED, CLAIMED, FINISHED, CLOSED = range(0, 32, 8)


def new_board(posted: int = 0) -> np.ndarray:
    board = np.zeros(32, np.int64)
    board[POSTED] = posted
    return board


def together(calls: Sequence[Callable[[], None]], boards: Sequence[np.ndarray] = ()) -> None:
    """Run the first call on this thread and each other on its own. Then close `boards`."""
    with ThreadPoolExecutor(len(calls)) as pool:
        try:
            others = [pool.submit(call) for call in calls[1:]]
            calls[0]()
        finally:
            for board in boards:
                board[CLOSED] = 1
        for other in others:
            other.result()


def _counter(context: Any, builder: ir.IRBuilder, signature: Signature, arguments: Any) -> ir.Value:
    board = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(board.data, [arguments[1]])


@intrinsic
def read(typing_context: Any, board: types.Type, counter: types.Type) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, *call: Any) -> ir.Value:
        return builder.load_atomic(_counter(context, builder, *call), "acquire", 8)

    return types.int64(board, types.int64), generate


@intrinsic
def add(typing_context: Any, board: types.Type, counter: types.Type, amount: types.Type) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, *call: Any) -> ir.Value:
        return builder.atomic_rmw("add", _counter(context, builder, *call), call[1][2], "acq_rel")

    return types.int64(board, types.int64, types.int64), generate


@intrinsic
def _step_from(
    typing_context: Any, board: types.Type, counter: types.Type, seen: types.Type
) -> Any:
    """Add one to a counter if it still is `seen`, and say whether it was."""

    def generate(context: Any, builder: ir.IRBuilder, *call: Any) -> ir.Value:
        seen = call[1][2]
        following = builder.add(seen, seen.type(1))
        outcome = builder.cmpxchg(_counter(context, builder, *call), seen, following, "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(board, types.int64, types.int64), generate


@kernel
def claim(board: np.ndarray) -> int:
    """The number of a task that is now this thread's, or -1 if none is waiting."""
    while True:
        task = read(board, CLAIMED)
        if task >= read(board, POSTED):
            return -1
        if _step_from(board, CLAIMED, task):
            return task
