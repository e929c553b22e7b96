"""A recorded step as machine code, with the memory that it runs in."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_unflatten

from neuroevo.backends.cpu.launching import Launch
from neuroevo.backends.cpu.library import LIBRARY
from neuroevo.backends.cpu.loops import loop_instruction
from neuroevo.backends.cpu.tape import Instruction, Tape, kernel_instruction
from neuroevo.backends.recording.fusion import Loop, Stage, scheduled
from neuroevo.backends.recording.operations import Call, View
from neuroevo.backends.recording.recorder import OnHost, Recorder
from neuroevo.errors import UserError
from neuroevo.state import map_tensors, overwrite, tensors_of
from neuroevo.threads import thread_count

MEMORY_BYTES = 1 << 26  # for the runs that are under way at once, unless Python takes all in a call


class UnsettledError(Exception):
    """The step changes a tensor's shape or type, as an algorithm's first may, so its result
    cannot take the place of its input."""


class Recording:
    """`step` takes a tree of tensors, which lead with the axis of runs, to the next such tree and
    to whether each run goes on. It is recorded on a copy of the first run's.

    `pause` is a function that the step calls `on_host`. Then `load` goes as far as that call, and
    a repetition from there to there. `paused` has the tensors for its results, and its arguments.
    """

    def __init__(
        self,
        step: Callable[[Any], tuple[Any, Tensor]],
        tree: Any,
        pause: Callable[..., Any] | None = None,
    ) -> None:
        recorder, runs = Recorder(LIBRARY), len(tensors_of(tree)[0])
        with torch.inference_mode(False), torch.no_grad():
            own = map_tensors(
                lambda each: each[:1].clone(memory_format=torch.contiguous_format), tree
            )
            again = torch.ones(1, dtype=torch.bool, device="cpu")
            views = list(map(recorder.new, [*tensors_of(own), again]))
            with recorder.recording():
                after, goes_on = step(own)
                if _layouts(after) != _layouts(own):
                    raise UnsettledError
                overwrite([*tensors_of(own), again], [*tensors_of(after), goes_on])
        schedule = scheduled(recorder.operations, {each.buffer for each in views})
        once, repeated = schedule.once, schedule.repeated
        self._places, self._stages = schedule.places, repeated  # which keep their constants alive
        written = {at.view.buffer for each in repeated for at in each.accesses if at.writes}
        self.changes = [each.buffer in written for each in views[:-1]]

        if pause:
            at = list(map(_host_function, repeated)).index(pause)
            once, repeated = once + repeated[:at], repeated[at + 1 :] + repeated[:at]
        self.calls_python = any(map(_host_function, repeated))
        fitting = max(thread_count(), MEMORY_BYTES // schedule.size)
        self.runs = runs if self.calls_python else min(runs, fitting)
        flag = torch.zeros(1, dtype=torch.int64, device="cpu")
        self._flag, self._refused = recorder.view(flag), flag.numpy().data
        with torch.inference_mode(False):
            self._memory = torch.empty(self.runs, schedule.size, dtype=torch.uint8, device="cpu")
            *self.arrays, self._again = (self._tensor(each).numpy() for each in views)
            self._once, self._repeated = list(self._parts(once)), list(self._parts(repeated))
        if pause:
            (self.paused,) = _HostCall(schedule.repeated[at], self._tensor).given(1)
        self._stop = np.zeros(self.runs, bool)

    def load(self, arrays: Sequence[np.ndarray]) -> None:
        """The tensors of up to `runs` runs, in the order of `tensors_of`."""
        for own, given in zip(self.arrays, arrays, strict=False):
            own[: len(given)] = given
        for part in self._once:
            part.run(self._stop[: len(arrays[0])])

    def repeat(self, runs: int, turns: int) -> None:
        """Until the first `runs` have stopped, in about `turns` steps. If they share calls to
        Python, until any has."""
        again = self._again[:runs]
        if self.calls_python:
            stop, again[:] = self._stop[:runs], True
            while all(again.tolist()) and not self._refused[0]:
                for part in self._repeated:
                    part.run(stop)
        else:
            self._repeated[0].run(again, turns)
        if self._refused[0]:
            raise UserError(
                "The algorithm used an index that is out of range, or divided a whole number by 0. "
                "Run it with backend=bmm to see where."
            )

    def _parts(self, stages: Sequence[Stage]) -> Iterator[Any]:
        for on_host, some in groupby(stages, _host_function):
            if on_host:
                yield from (_HostCall(each, self._tensor) for each in some)
            else:
                yield Tape(list(map(self._instruction, some)), self._places, self._memory.numpy())

    def _instruction(self, stage: Stage) -> Instruction:
        if isinstance(stage, Loop):
            return loop_instruction(stage, self._flag)
        assert isinstance(stage.function, Launch)
        results, arguments = tree_unflatten(stage.leaves, stage.structure)
        return kernel_instruction(stage.function, (results, *arguments))

    def _tensor(self, view: View, run: int | None = None) -> Tensor:
        """One run's, or else all of theirs along the first axis."""
        if (owner := view.buffer.constant) is not None:
            tensor = owner.view(view.dtype).as_strided(view.shape, view.strides, view.offset)
            return tensor if run is not None else tensor.expand(self.runs, *view.shape[1:])
        memory = self._memory.view(view.dtype)
        offset = self._places[view.buffer] // view.dtype.itemsize + view.offset
        if run is not None:
            return memory.as_strided(view.shape, view.strides, offset + run * memory.shape[1])
        shape, strides = (self.runs, *view.shape[1:]), (memory.shape[1], *view.strides[1:])
        return memory.as_strided(shape, strides, offset)


class _HostCall:
    def __init__(self, call: Any, tensor: Callable[[View, int | None], Tensor]) -> None:
        self._call, self._tensor, (self._function, self._packed) = call, tensor, call.function
        self._runs, self._given = 0, list[tuple[list[Tensor], Any]]()

    def run(self, stop: np.ndarray) -> None:
        for places, arguments in self.given(len(stop)):
            results = self._function(*arguments)
            results = [results] if isinstance(results, Tensor) else tree_leaves(results)
            for place, result in zip(places, results, strict=False):
                place.copy_(result)

    def given(self, runs: int) -> list[tuple[list[Tensor], Any]]:
        """For each call that so many runs need: the tensors for its results, and its arguments."""
        if self._runs != runs:
            given = [self._of(run, runs) for run in ([None] if self._packed else range(runs))]
            self._runs, self._given = runs, given
        return self._given

    def _of(self, run: int | None, runs: int) -> tuple[list[Tensor], Any]:
        def tensor(view: View) -> Tensor:
            return self._tensor(view, run)[:runs] if run is None else self._tensor(view, run)

        with torch.inference_mode(False):
            leaves = [
                tensor(each) if isinstance(each, View) else each for each in self._call.leaves
            ]
        results, arguments = tree_unflatten(leaves, self._call.structure)
        return tree_leaves(results), arguments


def _host_function(stage: Stage) -> Callable[..., Any] | None:
    call = isinstance(stage, Call) and stage.function
    return call.function if isinstance(call, OnHost) else None


def _layouts(tree: Any) -> list[tuple[torch.Size, torch.dtype]]:
    return [(each.shape, each.dtype) for each in tensors_of(tree)]
