"""Kernels on torch's own threads, for steps that alternate between the two.

After an op, torch's OpenMP threads spin for milliseconds in wait for the next. A thread of our own
would have to share a core with one of them, so the kernel is handed to them instead.
"""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import Signature

from neuroevo.backends.cpu import crew
from neuroevo.backends.cpu.compiling import entry_point, intrinsic, kernel
from neuroevo.formulas import rebind

# Looked up through torch's library, so that it is the runtime that torch uses. 0 if it has none.
OPENMP = tuple(
    ctypes.cast(getattr(ctypes.CDLL(torch._C.__file__), name, 0), ctypes.c_void_p).value or 0
    for name in ("GOMP_parallel", "omp_get_thread_num", "omp_get_num_threads")
)


def shared(function: Callable[..., None]) -> Callable[..., None]:
    """A kernel of a thread's number and its range of tasks, as a function of how many of each.

    Each thread takes one stretch, as in torch's ops, so its data is mostly in its own cache.
    """
    scope = {"__name__": function.__module__, "_answer": _answer, "_member": kernel(function)}
    scope["_part"] = kernel(rebind(_part, scope))
    scope["_team"] = _team_of(kernel(rebind(_join, scope)))
    launch = rebind(_launch, scope)
    launch.__name__ = function.__name__
    launch = entry_point(launch)

    def call(threads: int, tasks: int, *rest: Any) -> None:
        if threads == 1:
            launch(OPENMP, 0, 1, tasks, rest)
        elif all(OPENMP):
            launch(OPENMP, -1, threads, tasks, rest)
        else:
            crew.together(
                [partial(launch, OPENMP, i, threads, tasks, rest) for i in range(threads)]
            )

    return call


_member: Any = None  # `shared` binds these
_team: Any = None


def _launch(openmp: Any, seat: int, threads: int, tasks: int, arguments: Any) -> None:
    """One seat's part or, for a seat of -1, everyone's."""
    if seat < 0:
        _team(openmp[0], threads, (openmp, tasks, arguments))
    else:
        _part(seat, threads, tasks, arguments)


def _join(openmp: Any, tasks: int, arguments: Any) -> None:
    _part(_answer(openmp[1]), _answer(openmp[2]), tasks, arguments)  # there may be fewer threads


def _part(seat: int, threads: int, tasks: int, arguments: Any) -> None:
    _member(seat, range(tasks * seat // threads, tasks * (seat + 1) // threads), *arguments)


@intrinsic
def _answer(typing_context: Any, address: types.Type) -> Any:
    """What the C function `int f(void)` at `address` returns."""

    def generate(context: Any, builder: ir.IRBuilder, _: Signature, values: Any) -> ir.Value:
        function = builder.inttoptr(values[0], ir.FunctionType(cgutils.int32_t, []).as_pointer())
        return builder.sext(builder.call(function, []), ir.IntType(64))

    return types.int64(address), generate


def _team_of(member: Any) -> Any:
    """`GOMP_parallel` on `member`, by way of a C function that takes its arguments' address."""

    def definition(typing_context: Any, parallel: Any, threads: Any, arguments: Any) -> Any:
        compiled = member.get_compile_result(types.none(*arguments))

        def generate(context: Any, builder: ir.IRBuilder, _: Signature, values: Any) -> ir.Value:
            context.add_linking_libs([compiled.library])
            stored = cgutils.alloca_once_value(builder, values[2])
            in_c = ir.Function(
                builder.module, ir.FunctionType(ir.VoidType(), [stored.type]), "in_c"
            )
            in_c.linkage = "internal"
            inner = ir.IRBuilder(in_c.append_basic_block())
            given = cgutils.unpack_tuple(inner, inner.load(in_c.args[0]), len(arguments))
            context.call_internal_no_propagate(inner, compiled.fndesc, compiled.signature, given)
            inner.ret_void()
            count = builder.trunc(values[1], cgutils.int32_t)
            operands = [in_c, stored, count, cgutils.int32_t(0)]
            kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
            builder.call(builder.inttoptr(values[0], kind.as_pointer()), operands)
            return context.get_dummy_value()

        return types.none(parallel, threads, arguments), generate

    return intrinsic(definition)
