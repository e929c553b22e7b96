"""A long program as many short functions, since LLVM's time grows as the square of one's length."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from neuroevo.backends.cpu.lanes import FLOAT32, Lanes, Pointer
from neuroevo.backends.cpu.routines import call_apart
from neuroevo.formulas.program import Functions, Program

PIECE = 256  # steps

Read = Callable[[tuple[str, int]], Lanes]


def run_in_pieces(
    program: Program,
    width: int,
    scope: Callable[..., tuple[Functions, Read]],
    arrays: Sequence[Pointer],
    given: Mapping[Any, Lanes],
    inline: Functions,
) -> list[Lanes]:
    """`program.run(*scope(*arrays))`, on vectors of up to `width` lanes.

    A piece sees only the `arrays`, so inputs that are not read from those are `given`. One that
    has an operation of `inline` stays in the caller's function.
    """
    builder, pieces = arrays[0].builder, list(program.pieces(PIECE))
    keys = [*given, *(("carried", place) for _, places in pieces for place in places)]
    slots = {key: slot * width for slot, key in enumerate(keys)}
    memory = Pointer(builder, cgutils.alloca_once(builder, FLOAT32, len(slots) * width))
    values: dict[Any, Any] = {}  # as they were stored

    def address(memory: Pointer, key: Any) -> ir.Value:
        pointer = (memory + slots[key]).pointer
        return memory.builder.bitcast(pointer, values[key].value.type.as_pointer())

    def store(memory: Pointer, key: Any, value: Any) -> None:
        values[key] = value
        if isinstance(value, Lanes):  # or else one inline operation's result, for another
            memory.builder.store(value.value, address(memory, key), align=1)

    def load(memory: Pointer, key: Any) -> Any:
        if not isinstance(values[key], Lanes):
            return values[key]
        return Lanes(memory.builder, memory.builder.load(address(memory, key), align=1))

    def run(piece: Program, places: list[int], *own: Pointer) -> None:
        memory, (functions, read) = own[-1], scope(*own[:-1])
        results = piece.run(
            {**functions, **inline}, lambda key: load(memory, key) if key in slots else read(key)
        )
        for place, result in zip(places, results, strict=True):
            store(memory, ("carried", place), result)

    for key, value in given.items():
        store(memory, key, value)
    for piece, places in pieces:
        if piece is pieces[-1][0] or any(step[0] in inline for step in piece.steps):
            run(piece, places, *arrays, memory)
        else:
            call_apart(partial(run, piece, places), *arrays, memory)
    return [load(memory, ("carried", place)) for place in program.outputs]
