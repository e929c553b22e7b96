"""How kernels are compiled and joined to each other.

The GA's loop is compiled once for all networks. It calls the two vector routines, which are small
and specific to a topology or to a pair of operators, by address. A new shape then costs a
fraction of a second.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.ccallback import CFunc
from numba.core.typing import Signature

from neuroevo.backends.cpu.lanes import FLOAT32, Floats, Lanes
from neuroevo.backends.kernel_cache import cache_for, cached_jit, cpu_features
from neuroevo.formulas import rebind

FLOATS = types.CPointer(types.float32)
# Kernels allocate nothing, so they can do without Numba's atomic reference counts.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_INNER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cfunc_wrapper": True, "no_cpython_wrapper": True}

intrinsic: Callable[..., Any] = extending.intrinsic
kernel: Callable[..., Any] = numba.njit(**_INNER_OPTIONS)
entry_point: Callable[..., Any] = partial(cached_jit, _nrt=False)


def has_wide_vectors() -> bool:
    """Whether kernels may use AVX-512, with its 32 registers of 16 floats."""
    return "+avx512f" in cpu_features()


def traced(emit: Callable[..., Lanes], signature: Signature) -> Any:
    """`emit`, a Python function of `Lanes` and `Floats`, as a function that kernels can call."""

    def definition(typing_context: Any, *given: types.Type) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, _: Signature, arguments: Any) -> ir.Value:
            operands: list[Floats | Lanes] = []
            for index, wanted in enumerate(signature.args):
                value = builder.extract_value(arguments[0], index)
                value = context.cast(builder, value, given[index], wanted)
                operands.append((Floats if wanted == FLOATS else Lanes)(builder, value))
            return emit(*operands).value

        return signature.return_type(types.StarArgTuple.from_types(given)), generate

    return intrinsic(definition)


def routine(emit: partial[Lanes], signature: Signature) -> Any:
    """Compile `emit` for `call`. Its bound arguments are what sets this routine apart."""
    scope = {"__name__": __name__, "_body": traced(emit, signature)}
    function = rebind(_forward, scope)
    packed = ((types.Tuple(signature.args),), signature.return_type)
    compiled: Any = CFunc(function, packed, locals={}, options=_OPTIONS)
    compiled._cache = cache_for(function, emit.func.__name__, emit.args)
    compiled.compile()
    return compiled


@intrinsic
def call(typing_context: Any, address: types.Type, *given: types.Type) -> Any:
    """Call the `routine` at `address`, which returns a float32. An array goes as its address."""

    def generate(context: Any, builder: ir.IRBuilder, _: Signature, arguments: Any) -> ir.Value:
        operands = []
        for index, kind in enumerate(given):
            value = builder.extract_value(arguments[1], index)
            is_array = isinstance(kind, types.Array)
            operands.append(
                context.make_array(kind)(context, builder, value).data if is_array else value
            )
        packed = cgutils.pack_struct(builder, operands)
        function = ir.FunctionType(FLOAT32, [packed.type])
        return builder.call(builder.inttoptr(arguments[0], function.as_pointer()), [packed])

    return types.float32(address, types.StarArgTuple.from_types(given)), generate


_body: Any = None  # `routine` binds this


def _forward(arguments: Any) -> Any:
    return _body(*arguments)
