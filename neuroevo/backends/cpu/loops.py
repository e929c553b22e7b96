"""A recorded loop as a routine. It reads sizes, strides and numbers, so it serves any shape."""

import math
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import torch

from neuroevo.backends.cpu.compiling import has_wide_vectors
from neuroevo.backends.cpu.elementwise import ELEMENTS, OPERATIONS, Exact, converted, neutral
from neuroevo.backends.cpu.lanes import (
    INT32,
    INT64,
    Lanes,
    Pointer,
    Variable,
    loop,
    vector_at,
    where,
)
from neuroevo.backends.cpu.routines import Routine
from neuroevo.backends.cpu.tape import ARGUMENTS, Instruction
from neuroevo.backends.recording.fusion import Loop
from neuroevo.backends.recording.operations import View

LANES = 16 if has_wide_vectors() else 8
STEP_WORK, MEMORY_WORK = 1, 2  # multiply-adds that take as long as an op, and as a load or store
ANY = 2  # a stride that is read from the words


class Operand(NamedTuple):
    dtype: torch.dtype
    strides: tuple[int, ...] | None  # 0, 1 or ANY for each axis. None if it is not in memory


class Step(NamedTuple):
    """A `Pointwise`, with places among the operands for its views."""

    name: str
    dtype: torch.dtype
    target: int
    sources: tuple[int, ...]
    indexed: int | None
    reduces: bool


class Form(NamedTuple):
    """All that decides the code. The last axis lies along the lanes."""

    reduced: tuple[bool, ...]
    operands: tuple[Operand, ...]
    steps: tuple[Step, ...]

    @property
    def order(self) -> list[int]:
        """Of the axes, from the outermost loop in."""
        return sorted(range(len(self.reduced)), key=self.reduced.__getitem__)

    @property
    def divides(self) -> bool:
        """Whether threads can share the outermost loop."""
        return not all(self.reduced) and all(step.indexed != step.target for step in self.steps)


def loop_instruction(stage: Loop, refused: View) -> Instruction:
    """Where torch would raise, the loop sets the int64 `refused`, and goes on."""
    views: dict[View, int] = {}

    def place(view: View) -> int:
        return views.setdefault(view, len(views))

    steps = tuple(
        Step(
            each.name,
            each.dtype,
            place(each.target),
            tuple(map(place, each.sources)),
            each.indexed and place(each.indexed),
            any(each.reduced),
        )
        for each in stage.operations
    )
    in_memory = [
        each for each in views if each.buffer.constant is not None or each.buffer in stage.stored
    ]
    shape = stage.operations[0].target.shape
    reduced = max(each.reduced for each in stage.operations)
    axes, sizes = _merged(shape, reduced, in_memory)
    operands, words = dict.fromkeys(views), list[int | View]([refused, *sizes])
    for view in in_memory:
        strides = [view.strides[axis] for axis in axes]
        # Only along the lanes does a stride of 1 make for other code.
        kinds = [ANY * bool(each) for each in strides[:-1]]
        kinds += [min(each, ANY) for each in strides[-1:]]
        operands[view] = tuple(kinds)
        words += [view, *(each for each, kind in zip(strides, kinds, strict=True) if kind == ANY)]
    form = Form(
        tuple(reduced[axis] for axis in axes),
        tuple(Operand(view.dtype, kinds) for view, kinds in operands.items()),
        steps,
    )
    moving = sum(any(each.strides[-1:]) for each in in_memory)
    work = math.prod(shape) * (STEP_WORK * len(steps) + MEMORY_WORK * moving)
    return Instruction(_compiled(form), words, sizes[form.order[0]] if form.divides else 1, work)


def _merged(
    shape: tuple[int, ...], reduced: tuple[bool, ...], views: list[View]
) -> tuple[list[int], list[int]]:
    """The axes that remain, and their sizes, when those that follow on in memory are one.

    Reduced axes stay apart, or the order of a sum would depend on what shares its loop.
    """
    axes, sizes = list[int](), list[int]()
    for axis, size in enumerate(shape):
        follows = all(each.strides[axis - 1] == size * each.strides[axis] for each in views)
        if axis and follows and not (reduced[axis - 1] or reduced[axis]):
            axes[-1], sizes[-1] = axis, sizes[-1] * size
        else:
            axes, sizes = [*axes, axis], [*sizes, size]
    return axes, sizes


@lru_cache(1024)
def _compiled(form: Form) -> Routine:
    return Routine(partial(_emit, form), *ARGUMENTS, key=form)


def _emit(form: Form, words: Pointer, first: Lanes, last: Lanes, thread: Lanes) -> None:
    _Nest(form, words, first, last).enter(0, {}, _Lanes(1, None, None))


class _Lanes(NamedTuple):
    """The lanes of one turn. All are in use, except in the last along an axis."""

    width: int
    used: Lanes | None
    mask: Lanes | None


class _Nest:
    """Emits a form's loops, one inside the other."""

    def __init__(self, form: Form, words: Pointer, first: Lanes, last: Lanes) -> None:
        self._form, self._builder = form, words.builder
        word = ((words + place).load() for place in range(1 << 30))
        self._refused = self._builder.inttoptr(next(word).value, INT64.as_pointer())
        self._spans = [(first.like(INT64(0)), next(word)) for _ in form.reduced]
        if form.divides:
            self._spans[form.order[0]] = first, last
        self._memory: dict[int, tuple[Pointer, list[Lanes | int]]] = {}
        for place, (dtype, kinds) in enumerate(form.operands):
            if kinds is not None:
                start = self._builder.inttoptr(next(word).value, ELEMENTS[dtype].as_pointer())
                strides = [next(word) if kind == ANY else kind for kind in kinds]
                self._memory[place] = Pointer(self._builder, start), strides
        self._sums: dict[Step, Variable] = {}
        self._at: dict[int, Lanes] = {}
        self._lanes = _Lanes(1, None, None)
        read = {each for step in form.steps for each in step.sources if each != step.indexed}
        read -= {step.target for step in form.steps}
        self._fixed = {
            each: self._load(each, self._memory[each][0])
            for each in sorted(read & self._memory.keys())
            if not any(form.operands[each].strides or ())
        }

    def enter(self, depth: int, at: dict[int, Lanes], lanes: _Lanes) -> None:
        """The loops from this depth in, with the outer ones `at` their places."""
        form = self._form
        sums = [step for step in form.steps if step.reduces and depth == form.reduced.count(False)]
        for step in sums:
            start = neutral(step.name, ELEMENTS[_sum_dtype(step)])
            self._sums[step] = Variable(Exact(self._builder, start).spread(LANES))
        if depth == len(form.reduced):
            self._at, self._lanes = at, lanes
            self._turn()
        else:
            axis = form.order[depth]
            for place, own in self._along(axis):
                self.enter(depth + 1, at | {axis: place}, own or lanes)
        self._at, self._lanes = at, lanes
        for step in sums:
            total = self._sums[step].get()
            total = total.fold(OPERATIONS[step.name]) if form.reduced[-1] else total
            self._store(step.target, converted(total, form.operands[step.target].dtype))

    def _along(self, axis: int) -> Iterator[tuple[Lanes, _Lanes | None]]:
        first, last = self._spans[axis]
        if axis < len(self._spans) - 1:
            with loop(self._builder, last - first) as turn:
                yield first + turn, None
            return
        whole = (last - first) // LANES
        with loop(self._builder, whole) as turn:
            yield first + turn * LANES, _Lanes(LANES, None, None)
        rest = last - first - whole * LANES
        with self._builder.if_then((rest > 0).value):
            mask = vector_at(rest.like(INT32(0)), LANES) < rest.cast(INT32)
            yield last - rest, _Lanes(LANES, rest, mask)

    def _turn(self) -> None:
        values, written = dict(self._fixed), dict[int, Lanes]()

        def read(place: int, dtype: torch.dtype) -> Lanes:
            if place not in values and place in self._memory:
                values[place] = self._load(place, self._address(place))
            elif place not in values:  # nothing has set it
                values[place] = Lanes(self._builder, INT32(0))
            return converted(values[place], dtype)

        for step in self._form.steps:
            if step.indexed is not None:
                index, size, stride = (read(each, torch.int64) for each in step.sources[1:])
                outside = (index < 0) | (index >= size)
                self._refuse(outside)
                shift = where(outside, 0, index) * stride
                if step.indexed == step.target:
                    self._store(step.target, read(step.sources[0], step.dtype), shift, step.name)
                    continue
                result = self._load(step.indexed, self._address(step.indexed), shift)
            elif step.reduces:
                total = self._sums[step].get()
                value = converted(read(step.sources[0], step.dtype), _sum_dtype(step))
                combined = OPERATIONS[step.name](total, value.spread(LANES))
                mask = self._lanes.mask
                self._sums[step].set(combined if mask is None else where(mask, combined, total))
                continue
            else:
                operands = [read(each, step.dtype) for each in step.sources]
                if step.name in ("div", "fmod") and not step.dtype.is_floating_point:
                    self._refuse(operands[1] == 0)
                width = max(each.width for each in operands)
                result = OPERATIONS[step.name](*(each.spread(width) for each in operands))
            result = converted(result, self._form.operands[step.target].dtype)
            values[step.target] = written[step.target] = result
        for place, value in written.items():
            if place in self._memory:
                self._store(place, value)

    def _refuse(self, wrong: Lanes) -> None:
        if (mask := self._lanes.mask) is not None:
            wrong = wrong & mask
        with self._builder.if_then(wrong.any().value, likely=False):
            self._builder.store(INT64(1), self._refused)

    def _address(self, place: int) -> Pointer:
        address, strides = self._memory[place]
        for axis, index in self._at.items():
            if (self._form.operands[place].strides or ())[axis]:
                address += index * strides[axis]
        return address

    def _offsets(self, place: int, shift: Lanes | None) -> Lanes | None:
        """Of each lane's element, unless they are all one or lie side by side."""
        kinds, stride = self._form.operands[place].strides, self._memory[place][1][-1:]
        if self._lanes.width == 1 or (
            kinds and kinds[-1] < ANY and (shift is None or shift.width == 1)
        ):
            return None
        offsets = vector_at(Lanes(self._builder, INT32(0)), LANES).cast(INT64) * stride[0]
        offsets = offsets if shift is None else offsets + shift
        return offsets if self._lanes.mask is None else where(self._lanes.mask, offsets, 0)

    def _load(self, place: int, address: Pointer, shift: Lanes | None = None) -> Lanes:
        if (offsets := self._offsets(place, shift)) is not None:
            return address.gather(offsets)
        address = address if shift is None else address + shift
        moves = self._lanes.width > 1 and (self._form.operands[place].strides or ())[-1]
        return address.load(LANES, self._lanes.mask) if moves else address.load()

    def _store(
        self, place: int, value: Lanes, shift: Lanes | None = None, name: str = "copy"
    ) -> None:
        """`name` combines it with what is there."""
        address, (width, used, mask) = self._address(place), self._lanes
        offsets, dtype = self._offsets(place, shift), self._form.operands[place].dtype
        moves = width > 1 and (self._form.operands[place].strides or ())[-1]

        def put(address: Pointer, value: Lanes, mask: Lanes | None) -> None:
            if name != "copy":
                value = converted(OPERATIONS[name](value, address.load(value.width, mask)), dtype)
            address.store(value, mask)

        if offsets is None and (moves or width == 1):
            put(address if shift is None else address + shift, value.spread(width), mask)
            return
        places = shift if offsets is None else offsets
        assert places is not None
        with loop(self._builder, width if used is None else used) as lane:
            put(address + places.lane(lane), value.lane(lane), None)


def _sum_dtype(step: Step) -> torch.dtype:
    return torch.float64 if step.name == "add" and step.dtype.is_floating_point else step.dtype
