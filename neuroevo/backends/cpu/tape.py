"""A list of calls to machine code, which threads run for many runs with no return to Python.

Each run has a memory of its own, and a leading thread. Threads that are left over help a leader
with the calls that are long enough.
"""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import accumulate
from operator import mul
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils

from neuroevo.backends.cpu import queues
from neuroevo.backends.cpu.compiling import call, entry_point, kernel
from neuroevo.backends.cpu.lanes import INT32, INT64, Lanes, Pointer
from neuroevo.backends.cpu.launching import Launch, as_arrays, mapped
from neuroevo.backends.cpu.routines import Routine
from neuroevo.backends.recording.operations import Buffer, View
from neuroevo.threads import thread_count

# Of an instruction's routine: its words, the first item and the end, and the thread.
ARGUMENTS = (INT64.as_pointer(), INT64, INT64, INT64)

TASK_WORK = 100_000  # multiply-adds that are worth handing to another thread
MOST_TASKS = 32  # for each thread


class Instruction(NamedTuple):
    routine: Routine
    words: list[int | View]  # a view stands for its address
    items: int
    work: int


class Tape:
    """For runs whose `memory` is a row each, in which buffers have their `places`."""

    def __init__(
        self, instructions: Sequence[Instruction], places: Mapping[Buffer, int], memory: np.ndarray
    ) -> None:
        self._alive = instructions, memory  # with all that the words point to
        self._most_threads = thread_count()  # for which the kernels have scratch memory
        words, moves, rows = list[int](), list[bool](), []
        for routine, own, items, work in instructions:
            rows.append((routine.address, len(words), items, min(items, work // TASK_WORK)))
            words += [_address(each, places) if isinstance(each, View) else each for each in own]
            moves += [isinstance(each, View) and each.buffer.constant is None for each in own]
        starts = memory.ctypes.data + memory.strides[0] * np.arange(len(memory))
        self._words = np.array(words, np.int64) + np.outer(starts, moves).astype(np.int64)
        self._rows = np.array(rows, np.int64).reshape(-1, 4)
        self._work = sum(each.work for each in instructions)
        self._alone = queues.new_teams(1, 1)
        self._members = max(1, self._rows[:, 3].max(initial=0))
        self.run(np.zeros(0, bool))  # so that Numba compiles now, and not on a run's clock

    def run(self, again: np.ndarray, turns: int = 1) -> None:
        """For as many runs as `again` has flags, until each one's is off: about `turns` times."""
        threads = min(self._most_threads, queues.threads_for(len(again) * turns * self._work))
        if threads == 1:  # which Python may call for every generation, so it must cost little
            _work(0, self._alone, queues.new_queue(len(again)), self._rows, self._words, again)
            return
        leaders = min(threads, len(again))
        teams = queues.new_teams(leaders, min(threads // leaders, self._members))
        unclaimed = queues.new_queue(len(again))

        def work(thread: int) -> None:
            """It holds the tape, which a thread that outlasts Ctrl-C still needs."""
            _work(thread, teams, unclaimed, self._rows, self._words, again)

        queues.share_in_teams(work, teams)


def kernel_instruction(launch: Launch, arguments: tuple[Any, ...]) -> Instruction:
    """Numba passes a tuple item by item, and an array as the fields of its record."""
    words: list[Any] = []

    def sample(value: Any) -> Any:
        if not isinstance(value, View | np.ndarray):
            words.append(as_arrays(value))
            return words[-1]
        start: Any
        if isinstance(value, View):
            dtype, start = torch.empty(0, dtype=value.dtype).numpy().dtype, value
        else:
            dtype, start = value.dtype, value.ctypes.data
        *strides, size = accumulate([dtype.itemsize, *value.shape[::-1]], mul)
        words.extend([0, 0, size // dtype.itemsize, dtype.itemsize, start])
        words.extend([*value.shape, *strides[::-1]])
        return np.empty([1] * len(value.shape), dtype)

    types = tuple(map(numba.typeof, (0, 0, 0, *mapped(sample, arguments))))
    launch.kernel.compile(types)
    compiled = launch.kernel.overloads[types]
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return Instruction(_caller(len(words)), [address, *words], launch.items, launch.work)


def _address(view: View, places: Mapping[Buffer, int]) -> int:
    owner = view.buffer.constant
    start = places[view.buffer] if owner is None else owner.untyped_storage().data_ptr()
    return start + view.offset * view.dtype.itemsize


@cache
def _caller(count: int) -> Routine:
    return Routine(partial(_call_kernel, count), *ARGUMENTS)


def _call_kernel(count: int, words: Pointer, *span: Lanes) -> None:
    """Numba's functions first take places for their result and for an exception."""
    builder = words.builder
    address, *arguments = ((words + place).load().value for place in range(count + 1))
    unused = [cgutils.alloca_once(builder, INT64) for _ in range(2)]
    operands = [*unused, *(each.value for each in span), *arguments]
    function = ir.FunctionType(INT32, [each.type for each in operands])
    builder.call(builder.inttoptr(address, function.as_pointer()), operands)


@entry_point
def _work(
    thread: int,
    teams: np.ndarray,
    unclaimed: np.ndarray,
    rows: np.ndarray,
    words: np.ndarray,
    again: np.ndarray,
) -> None:
    """One thread's part: lead `unclaimed` runs, or help a leader."""
    team, member = teams[thread % len(teams)], thread // len(teams)
    while member and not queues.read(team[0], queues.CLOSED):
        _take_tasks(team, member, thread, rows, words)
    run = -1 if member else queues.claim(unclaimed)
    while run >= 0:
        for row in range(len(rows)):
            address, start, items, tasks = rows[row, 0], rows[row, 1], rows[row, 2], rows[row, 3]
            if len(team) == 1 or tasks < 2:
                call(address, words[run][start:], 0, items, thread)
                continue
            posted = queues.post(team, min(MOST_TASKS, max(1, tasks // len(team))), run, row)
            while queues.read(team[0], queues.FINISHED) < posted:
                _take_tasks(team, member, thread, rows, words)
        run = run if again[run] else queues.claim(unclaimed)
    queues.add(team[0], queues.CLOSED, 1)


@kernel
def _take_tasks(
    team: np.ndarray, member: int, thread: int, rows: np.ndarray, words: np.ndarray
) -> None:
    done, task = 0, queues.claim_in_team(team, member)
    while task >= 0:
        run, row = team[0, queues.SUBJECT], rows[team[0, queues.SUBJECT + 1]]
        tasks = len(team) * team[0, queues.LATEST]
        first, last = row[2] * task // tasks, row[2] * (task + 1) // tasks
        call(row[0], words[run][row[1] :], first, last, thread)
        done, task = done + 1, queues.claim_in_team(team, member)
    if done:
        queues.add(team[0], queues.FINISHED, done)
