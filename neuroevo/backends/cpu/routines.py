"""Vector routines: small functions that are specific to a network, a formula or an operator.

The loops around them are compiled once, by Numba, and call them by address. A routine goes straight
to LLVM, so a new one costs a fraction of a second, and its memory is freed with it.
"""

import hashlib
import threading
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any

from llvmlite import binding, ir

from neuroevo.backends.cpu.lanes import FLOAT32, Lanes, Pointer
from neuroevo.backends.kernel_cache import cached_bytes, cpu_target, sources_digest

FLOATS = FLOAT32.as_pointer()

remembered: Callable[..., Any] = lru_cache(32)  # for the functions that make routines
_compiling = threading.Lock()


class Routine:
    """`emit`, a Python function of `Lanes` and `Pointer`, as machine code that returns a float32.

    The `address` is good for as long as this object lives. Code on disk is named after its
    instructions, so it is never stale. A `key` whose repr decides them saves emitting them again.
    """

    def __init__(
        self, emit: Callable[..., Lanes | None], *arguments: ir.Type, key: object = None
    ) -> None:
        source = cache(partial(_source, emit, arguments))
        decided_by = source() if key is None else (key, sources_digest())
        name = hashlib.sha256(repr((decided_by, cpu_target(), binding.llvm_version_info)).encode())
        code = cached_bytes(f"routine_{name.hexdigest()[:32]}", lambda: _compiled(source()))
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _new_machine())
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address("routine")


def call_apart(emit: Callable[..., None], *arrays: Pointer) -> None:
    """`emit(*arrays)` as a function of its own, which is never inlined."""
    builder, pointers = arrays[0].builder, [each.pointer for each in arrays]
    name = builder.module.get_unique_name("apart")
    function = _defined(builder.module, name, emit, [each.type for each in pointers])
    function.linkage = "internal"
    function.attributes.add("noinline")
    builder.call(function, pointers)


def _source(emit: Callable[..., Lanes | None], arguments: Sequence[ir.Type]) -> str:
    return str(_defined(ir.Module(), "routine", emit, arguments).module)


def _defined(
    module: ir.Module, name: str, emit: Callable[..., Lanes | None], arguments: Sequence[ir.Type]
) -> ir.Function:
    function = ir.Function(module, ir.FunctionType(FLOAT32, arguments), name)
    builder = ir.IRBuilder(function.append_basic_block())
    kinds = (Pointer if isinstance(each, ir.PointerType) else Lanes for each in arguments)
    result = emit(*(kind(builder, value) for kind, value in zip(kinds, function.args, strict=True)))
    builder.ret(FLOAT32(0) if result is None else result.value)
    return function


def _compiled(source: str) -> bytes:
    context = binding.create_context()
    with _compiling, context, binding.parse_assembly(source, context) as module:
        module.triple, module.data_layout = cpu_target()[0], str(_machine().target_data)
        # The vectors are explicit already.
        options = binding.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = options.slp_vectorization = False
        builder = binding.create_pass_builder(_machine(), options)
        passes = builder.getModulePassManager()
        passes.run(module, builder)
        binding.ffi.lib.LLVMPY_DisposeNewModulePassManger(passes)  # which llvmlite never does
        passes.detach()
        return bytes(_machine().emit_object(module))


def _new_machine() -> Any:
    triple, cpu, features = cpu_target()
    target = binding.Target.from_triple(triple)
    return target.create_target_machine(cpu, features, opt=3, jit=True)


_machine = cache(_new_machine)
