"""Tasks for threads that share a generation, which can be as short as 10 µs.

Numbered tasks are posted on a queue, and whichever thread is awake claims the next. They are
independent, so results do not depend on which.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing import Signature

from neuroevo.backends.cpu.compiling import intrinsic, kernel
from neuroevo.threads import share, thread_count

# Counters that only rise, a cache line apart.
POSTED, CLAIMED, FINISHED, CLOSED = range(0, 32, 8)
# Beside the first: how many tasks were posted last, and two numbers that say what they are.
LATEST, SUBJECT = 1, 2
THREAD_WORK = 4_000_000  # multiply-adds, of which a core does 50,000 in a µs, that repay a thread


def new_queue(posted: int) -> np.ndarray:
    queue = np.zeros(32, np.int64)
    queue[POSTED] = posted
    return queue


def new_teams(teams: int, members: int) -> np.ndarray:
    """A queue for each member of each team. Member 0 posts tasks, and waits until they are done."""
    return np.zeros((teams, members, 32), np.int64)


def share_in_teams(work: Callable[[int], object], teams: Sequence[np.ndarray] | np.ndarray) -> None:
    """Call `work(thread)` for each member, and close a team when its leader is done.

    Leaders come first, so that no helper starts whose leader never will.
    """

    def as_member(thread: int) -> None:
        try:
            work(thread)
        finally:
            if thread < len(teams):
                teams[thread][0, CLOSED] = 1

    try:
        share(as_member, len(teams) * len(teams[0]))
    finally:
        teams[0][0, CLOSED] = 1  # Ctrl-C may have come before this thread began to lead


def threads_for(work: int) -> int:
    return max(1, min(thread_count(), work // THREAD_WORK))


def _counter(context: Any, builder: ir.IRBuilder, signature: Signature, arguments: Any) -> ir.Value:
    queue = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(queue.data, [arguments[1]])


@intrinsic
def read(typing_context: Any, queue: types.Type, counter: types.Type) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, *call: Any) -> ir.Value:
        return builder.load_atomic(_counter(context, builder, *call), "acquire", 8)

    return types.int64(queue, types.int64), generate


@intrinsic
def add(typing_context: Any, queue: types.Type, counter: types.Type, amount: types.Type) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, *call: Any) -> ir.Value:
        return builder.atomic_rmw("add", _counter(context, builder, *call), call[1][2], "acq_rel")

    return types.int64(queue, types.int64, types.int64), generate


@intrinsic
def _step_from(
    typing_context: Any, queue: types.Type, counter: types.Type, seen: types.Type
) -> Any:
    """Add one to a counter if it still is `seen`, and say whether it was."""

    def generate(context: Any, builder: ir.IRBuilder, *call: Any) -> ir.Value:
        seen = call[1][2]
        following = builder.add(seen, seen.type(1))
        outcome = builder.cmpxchg(_counter(context, builder, *call), seen, following, "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(queue, types.int64, types.int64), generate


@kernel
def claim(queue: np.ndarray) -> int:
    """The number of a task that is now this thread's, or -1 if none is waiting."""
    while True:
        task = read(queue, CLAIMED)
        if task >= read(queue, POSTED):
            return -1
        if _step_from(queue, CLAIMED, task):
            return task


@kernel
def post(team: np.ndarray, tasks: int, first: int, second: int) -> int:
    """That many for each member. Returns what the team's FINISHED will be when all are done."""
    team[0, LATEST], team[0, SUBJECT], team[0, SUBJECT + 1] = tasks, first, second
    posted = 0
    for member in range(len(team)):
        posted += add(team[member], POSTED, tasks) + tasks
    return posted


@kernel
def claim_in_team(team: np.ndarray, member: int) -> int:
    """A task's place among those posted last, or -1. A member's own come first, so that it
    keeps to the same memory."""
    for turn in range(len(team)):
        owner = (member + turn) % len(team)
        task = claim(team[owner])
        if task >= 0:
            return (owner + 1) * team[0, LATEST] + task - read(team[owner], POSTED)
    return -1
