"""What a recording is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

DTYPES = (torch.bool, torch.int32, torch.int64, torch.float32, torch.float64)

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
# By torch's names, with the number of operands.
ELEMENTWISE = {
    **dict.fromkeys(("neg", "abs", "sqrt", "exp", "log", "sin", "cos", "tanh"), 1),
    **dict.fromkeys(("floor", "ceil", "round"), 1),
    **dict.fromkeys(("add", "sub", "mul", "div", "fmod", "pow", "copysign"), 2),
    **dict.fromkeys(("minimum", "maximum", "bitwise_and", "bitwise_or", "bitwise_xor"), 2),
    **dict.fromkeys(("lshift", "rshift", *COMPARISONS), 2),
    "where": 3,
}
# Each by the elementwise op that combines two values.
REDUCTIONS = {"sum": "add", "amin": "minimum", "amax": "maximum"}


@dataclass(eq=False)
class Buffer:
    """A tensor's memory. That of a `constant` was there before the recording, and is only read."""

    size: int  # in bytes
    constant: Tensor | None = None


class View(NamedTuple):
    """A tensor without its values. The offset and the strides count elements."""

    buffer: Buffer
    dtype: torch.dtype
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def over(self, shape: Sequence[int]) -> Self:
        """Broadcast to `shape`, and without the axes that have length 1 there."""
        layout = _broadcast(self.shape, self.strides, tuple(shape))
        return type(self)(self.buffer, self.dtype, self.offset, *layout)

    def overlaps(self, other: Self) -> bool:
        """Of two views of one buffer: whether they may share a byte."""
        (start, end), (others_start, others_end) = self._bytes(), other._bytes()
        return start < others_end and others_start < end

    def _bytes(self) -> tuple[int, int]:
        last = sum((size - 1) * step for size, step in zip(self.shape, self.strides, strict=True))
        return self.offset * self.dtype.itemsize, (self.offset + last + 1) * self.dtype.itemsize


@lru_cache(1024)  # a step has hundreds of operands, and few layouts
def _broadcast(
    sizes: tuple[int, ...], strides: tuple[int, ...], shape: tuple[int, ...]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    own = [stride * (size > 1) for size, stride in zip(sizes, strides, strict=True)]
    own = ([0] * len(shape) + own)[len(own) :]
    axes = [axis for axis, size in enumerate(shape) if size != 1]
    return tuple([shape[at] for at in axes]), tuple([own[at] for at in axes])


class Access(NamedTuple):
    view: View
    writes: bool
    in_step: bool  # whether each turn of a loop touches its own element, and no other


@dataclass(eq=False)
class Pointwise:
    """`target = name(*sources)` for each element, computed in `dtype`. All have one shape.

    A target with a stride of 0 is reduced to along that axis. If it has an `indexed` view, the
    last three sources are an index, its limit and its stride, which move that view's element.
    An indexed target is combined with the first source by `name`, unless that is `copy`.
    """

    name: str
    dtype: torch.dtype
    target: View
    sources: tuple[View, ...]
    indexed: View | None = None

    @property
    def scatters(self) -> bool:
        return self.indexed is self.target

    @cached_property
    def reduced(self) -> tuple[bool, ...]:
        return tuple([not (stride or self.scatters) for stride in self.target.strides])

    @cached_property
    def accesses(self) -> list[Access]:
        reads = [Access(each, False, each is not self.indexed) for each in self.sources]
        return [*reads, Access(self.target, True, not self.scatters and all(self.target.strides))]


@dataclass(eq=False)
class Call:
    """Anything else. `function` is the backend's to run, on `leaves` that `structure` nests."""

    function: Any
    leaves: list[Any]  # with a view for each tensor
    structure: Any
    targets: list[View]

    @cached_property
    def accesses(self) -> list[Access]:
        reads = [Access(each, False, False) for each in self.leaves if isinstance(each, View)]
        return [*reads, *(Access(each, True, False) for each in self.targets)]


Operation = Pointwise | Call
