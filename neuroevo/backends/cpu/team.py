"""Kernels on torch's own threads, for steps that alternate between the two.

After an op, torch's OpenMP threads spin for milliseconds in wait for the next. A thread of our own
would have to share a core with one of them, so the kernel is handed to them instead.
"""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import Signature

from neuroevo.backends.cpu import crew
from neuroevo.backends.cpu.compiling import entry_point, intrinsic, kernel
from neuroevo.formulas import rebind

# Looked up through torch's library, so that it is the runtime that torch uses. 0 if it has none.
_found = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
PARALLEL = ctypes.cast(_found or 0, ctypes.c_void_p).value or 0


def shared(function: Callable[..., None]) -> Callable[..., None]:
    """A kernel that claims tasks from a board, as a function of `threads`, `tasks` and the rest."""
    member = kernel(function)
    scope = {"__name__": function.__module__, "_member": member, "_team": _team_of(member)}
    launch = rebind(_launch, scope)
    launch.__name__ = function.__name__
    launch = entry_point(launch)

    def call(threads: int, tasks: int, *rest: Any) -> None:
        arguments = (crew.new_board(tasks), *rest)
        if PARALLEL or threads == 1:
            launch(PARALLEL, threads, arguments)
        else:
            crew.together([partial(launch, 0, 1, arguments)] * threads)

    return call


@kernel
def seat(board: np.ndarray) -> int:
    """A number below `threads` that is this thread's alone, to find its own memory by."""
    return crew.add(board, crew.FINISHED, 1)


_member: Any = None  # `shared` binds these
_team: Any = None


def _launch(parallel: int, threads: int, arguments: Any) -> None:
    if threads > 1:
        _team(parallel, threads, arguments)
    else:
        _member(*arguments)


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
