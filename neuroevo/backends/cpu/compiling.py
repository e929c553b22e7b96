"""How the Numba kernels are compiled, and how they reach formulas and routines."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing import Signature

from neuroevo.backends.cpu.lanes import FLOAT32, Lanes
from neuroevo.backends.kernel_cache import cached_jit, cpu_target

# Kernels allocate nothing, so they can do without Numba's atomic reference counts.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_OPTIONS |= {"no_cfunc_wrapper": True, "no_cpython_wrapper": True}

intrinsic: Callable[..., Any] = extending.intrinsic
kernel: Callable[..., Any] = numba.njit(**_OPTIONS)
entry_point: Callable[..., Any] = partial(cached_jit, _nrt=False)


def has_wide_vectors() -> bool:
    """Whether kernels may use AVX-512, with its 32 registers of 16 floats."""
    return "+avx512f" in cpu_target()[2]


def inlined(formula: Callable[..., Any], signature: Signature) -> Any:
    """A function of `Lanes`, or of tuples of them, as one that kernels can call."""

    def definition(typing_context: Any, *given: types.Type) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, _: Signature, arguments: Any) -> ir.Value:
            def lanes(value: ir.Value, found: Any, wanted: Any) -> Any:
                if not hasattr(wanted, "types"):
                    return Lanes(builder, context.cast(builder, value, found, wanted))
                return tuple(map(lanes, cgutils.unpack_tuple(builder, value), found, wanted))

            def packed(result: Any, wanted: Any) -> ir.Value:
                if not hasattr(wanted, "types"):
                    return result.value
                return context.make_tuple(builder, wanted, list(map(packed, result, wanted)))

            operands = lanes(arguments[0], given, types.Tuple(signature.args))
            return packed(formula(*operands), signature.return_type)

        return signature.return_type(types.StarArgTuple.from_types(given)), generate

    return intrinsic(definition)


@intrinsic
def call(typing_context: Any, address: types.Type, *given: types.Type) -> Any:
    """Call the `Routine` at `address`. An array goes as its address."""

    def generate(context: Any, builder: ir.IRBuilder, _: Signature, arguments: Any) -> ir.Value:
        operands = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(given, cgutils.unpack_tuple(builder, arguments[1]), strict=True)
        ]
        function = ir.FunctionType(FLOAT32, [each.type for each in operands])
        return builder.call(builder.inttoptr(arguments[0], function.as_pointer()), operands)

    return types.float32(address, types.StarArgTuple.from_types(given)), generate
