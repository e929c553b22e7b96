"""Vector registers for routines and Numba kernels.

Numba leaves vectorising to LLVM, which gives up on `exp` and on most loop nests. A `Lanes` value is
an explicit vector instead: Python's operators on it emit the instructions, so the shared formulas
run on it as they are. LLVM splits a vector to fit any CPU.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn, Self

from llvmlite import ir
from numba.core import cgutils

from neuroevo.state import ceil_div

FLOAT32, FLOAT64, INT32, INT64 = ir.FloatType(), ir.DoubleType(), ir.IntType(32), ir.IntType(64)
WIDTH = 16  # 32-bit lanes in the widest register


def _operator(on_floats: str, on_integers: str, *, swap: bool = False) -> Callable[..., "Lanes"]:
    def apply(self: "Lanes", other: "Lanes | float") -> "Lanes":
        left, right = _matched(other, self) if swap else _matched(self, other)
        if left.is_float:
            emit = getattr(self.builder, on_floats)
            return self.like(emit(left.value, right.value, flags=self.FLAGS))
        return self.like(getattr(self.builder, on_integers)(left.value, right.value))

    return apply


def _comparison(symbol: str) -> Callable[..., "Lanes"]:
    def apply(self: "Lanes", other: "Lanes | float") -> "Lanes":
        left, right = _matched(self, other)
        emit = self.builder.fcmp_ordered if left.is_float else self.builder.icmp_signed
        return self.like(emit(symbol, left.value, right.value))

    return apply


class Lanes:
    """A vector or a scalar in a kernel that is being compiled. Scalars broadcast."""

    # Fused multiply-adds are the only liberty: sums keep their order, and NaN its meaning.
    FLAGS: tuple[str, ...] = ("contract",)

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder = builder
        self.value = value
        self.width: int = getattr(value.type, "count", 1)
        self.element: ir.Type = getattr(value.type, "element", value.type)
        self.is_float = not isinstance(self.element, ir.IntType)

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", swap=True)
    __truediv__, __rtruediv__ = _operator("fdiv", ""), _operator("fdiv", "", swap=True)
    __floordiv__ = _operator("", "udiv")
    __and__, __or__, __xor__ = _operator("", "and_"), _operator("", "or_"), _operator("", "xor")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "ashr")
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")

    __eq__ = _comparison("==")  # type: ignore[assignment]

    def __invert__(self) -> Self:
        return self.like(self.builder.not_(self.value))

    def __bool__(self) -> NoReturn:
        raise TypeError("A formula cannot branch on a value. Use where(condition, a, b).")

    def __neg__(self) -> "Lanes":
        return self.like(self.builder.fneg(self.value)) if self.is_float else 0 - self

    def like(self, value: ir.Value) -> Self:
        return type(self)(self.builder, value)

    def spread(self, width: int) -> Self:
        if width == self.width:
            return self
        vector = ir.VectorType(self.element, width)(ir.Undefined)
        first = self.builder.insert_element(vector, self.value, INT32(0))
        return self.like(self.builder.shuffle_vector(first, vector, _shaped(INT32, width)(None)))

    def cast(self, element: ir.Type, instruction: str | None = None) -> Self:
        if element == self.element:
            return self
        if instruction is None:
            if not isinstance(element, ir.IntType):
                resize = "fpext" if element == FLOAT64 else "fptrunc"
                instruction = resize if self.is_float else "sitofp"
            elif self.is_float:
                instruction = "fptosi"
            else:
                instruction = "sext" if element.width > self.element.width else "trunc"
        emit = getattr(self.builder, instruction)
        return self.like(emit(self.value, _shaped(element, self.width)))

    def lane(self, place: "Lanes | int") -> Self:
        if not isinstance(self.value.type, ir.VectorType):
            return self
        index = place.value if isinstance(place, Lanes) else INT32(place)
        return self.like(self.builder.extract_element(self.value, index))

    def halves(self) -> tuple[Self, Self]:
        low, high = range(self.width // 2), range(self.width // 2, self.width)
        return self._shuffled(self, low), self._shuffled(self, high)

    def joined(self, other: Self) -> Self:
        return self._shuffled(other, range(2 * self.width))

    def interleaved(self, other: Self) -> tuple[Self, Self]:
        """The lanes of both in turn, as two vectors."""
        turns = [lane + side for lane in range(self.width) for side in (0, self.width)]
        low, high = turns[: self.width], turns[self.width :]
        return self._shuffled(other, low), self._shuffled(other, high)

    def fold(self, combine: Callable[["Lanes", "Lanes"], "Lanes"]) -> "Lanes":
        """All lanes combined into one, by halves."""
        if self.width == 2:
            return combine(self.lane(0), self.lane(1))
        return combine(*self.halves()).fold(combine)

    def any(self) -> Self:
        """Whether a condition holds in any lane."""
        bits = self.builder.bitcast(self.value, ir.IntType(self.width))
        return self.like(self.builder.icmp_unsigned("!=", bits, bits.type(0)))

    def call(self, name: str, *operands: ir.Value, returns: ir.Type | None = None) -> Self:
        """An LLVM intrinsic of this vector's type, by default with itself as the operand."""
        operands = operands or (self.value,)
        signature = ir.FunctionType(returns or self.value.type, [each.type for each in operands])
        name = name.format(type=f"v{self.width}" * (self.width > 1) + self.element.intrinsic_name)
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.like(self.builder.call(function, operands))

    def _shuffled(self, other: Self, lanes: Sequence[int]) -> Self:
        chosen = ir.VectorType(INT32, len(lanes))(list(lanes))
        return self.like(self.builder.shuffle_vector(self.value, other.value, chosen))


class Pointer:
    """An address of values of one type, from which whole vectors are loaded and stored."""

    def __init__(self, builder: ir.IRBuilder, pointer: ir.Value) -> None:
        self.builder = builder
        self.pointer = pointer
        self._element = pointer.type.pointee
        self._alignment = min(4, getattr(self._element, "width", 32) // 8)

    def __add__(self, offset: Lanes | int) -> "Pointer":
        index = offset.value if isinstance(offset, Lanes) else INT64(offset)
        return Pointer(self.builder, self.builder.gep(self.pointer, [index], inbounds=True))

    def load(self, width: int = 1, mask: Lanes | None = None) -> Lanes:
        if mask is None:
            return Lanes(self.builder, self.builder.load(self._of(width), align=self._alignment))
        zeros = Lanes(self.builder, _shaped(self._element, width)(None))
        operands = (self._of(width), INT32(self._alignment), mask.value, zeros.value)
        return zeros.call("llvm.masked.load.{type}.p0", *operands)

    def gather(self, places: Lanes) -> Lanes:
        if places.width == 1:
            return (self + places).load()
        values = _shaped(self._element, places.width)(None)
        for lane in range(places.width):
            value = (self + places.lane(lane)).load().value
            values = self.builder.insert_element(values, value, INT32(lane))
        return places.like(values)

    def store(self, lanes: Lanes, mask: Lanes | None = None) -> None:
        if mask is None:
            self.builder.store(lanes.value, self._of(lanes.width), align=self._alignment)
            return
        # Some CPUs take ten times as long over a masked store.
        with self.builder.if_else((~mask).any().value) as (some, every):
            with some:
                operands = (lanes.value, self._of(lanes.width), INT32(self._alignment), mask.value)
                lanes.call("llvm.masked.store.{type}.p0", *operands, returns=ir.VoidType())
            with every:
                self.store(lanes)

    def _of(self, width: int) -> ir.Value:
        return self.builder.bitcast(self.pointer, _shaped(self._element, width).as_pointer())


class Variable:
    """A value that a loop carries from one turn to the next, in a register."""

    def __init__(self, first: Lanes) -> None:
        self._builder, self._like = first.builder, first.like
        self._slot = cgutils.alloca_once(first.builder, first.value.type)
        self.set(first)

    def get(self) -> Lanes:
        return self._like(self._builder.load(self._slot))

    def set(self, lanes: Lanes) -> None:
        self._builder.store(lanes.value, self._slot)


@contextmanager
def loop(
    builder: ir.IRBuilder, count: Lanes | int, goes_on: Callable[[], Lanes] | None = None
) -> Iterator[Lanes]:
    """A loop in the kernel. A Python loop, in contrast, repeats its body's instructions."""
    end = count.value if isinstance(count, Lanes) else INT64(count)
    with cgutils.for_range(builder, end) as at:
        yield Lanes(builder, at.index)
        if goes_on:
            with builder.if_then((~goes_on()).value, likely=False):
                at.do_break()


@contextmanager
def each_vector(length: Lanes, width: int = WIDTH) -> Iterator[tuple[Lanes, Lanes, Lanes]]:
    """A loop over `length` values: a vector's offset, its lanes' indices, and which are inside."""
    builder = length.builder
    with loop(builder, (length + (width - 1)) // width) as turn:
        offset = turn * width
        index = vector_at(offset, width)
        yield offset, index, index < length.cast(INT32)


def in_passes(builder: ir.IRBuilder, count: int, most: int) -> Iterator[tuple[Lanes, int]]:
    """A loop over `count` items, at most `most` at once: a pass's first item, and how many."""
    size = ceil_div(count, ceil_div(count, most))  # even passes: 16 as 8 + 8, not 12 + 4
    whole, rest = divmod(count, size)
    with loop(builder, whole) as turn:
        yield turn * size, size
    if rest:
        yield Lanes(builder, INT64(whole * size)), rest


def vector_at(offset: Lanes, width: int = WIDTH) -> Lanes:
    """The indices of a vector's lanes, from `offset` on."""
    return offset.like(ir.VectorType(INT32, width)(list(range(width)))) + offset.cast(INT32)


def constant(builder: ir.IRBuilder, value: float, width: int = 1) -> Lanes:
    return Lanes(builder, FLOAT32(value)).spread(width)


def _shaped(element: ir.Type, width: int) -> ir.Type:
    return ir.VectorType(element, width) if width > 1 else element


def _matched(*operands: Any) -> list[Lanes]:
    """The operands in one type and width. A Python number takes the type of its neighbour."""
    traced = [each for each in operands if isinstance(each, Lanes)]
    widest = max(traced, key=lambda each: getattr(each.element, "width", 0))
    width = max(each.width for each in traced)
    lifted = (
        each if isinstance(each, Lanes) else widest.like(widest.element(each)) for each in operands
    )
    return [each.cast(widest.element).spread(width) for each in lifted]


def fused(a: Lanes, b: Lanes | float, c: Lanes | float) -> Lanes:
    """`a * b + c` in one instruction. LLVM makes two if the product has another use."""
    operands = _matched(a, b, c)
    return operands[0].call("llvm.fmuladd.{type}", *(each.value for each in operands))


def where(condition: Lanes, chosen: Lanes | float, otherwise: Lanes | float) -> Lanes:
    if not isinstance(chosen, Lanes) and not isinstance(otherwise, Lanes):
        chosen = constant(condition.builder, chosen)
    pair = _matched(chosen, otherwise)
    width = max(condition.width, pair[0].width)
    return condition.like(
        condition.builder.select(condition.value, *(each.spread(width).value for each in pair))
    )
