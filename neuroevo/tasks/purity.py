"""Whether a user's function may be replayed as a CUDA graph, which runs none of its Python.

Calling it proves nothing, since a counter may matter only in its thousandth call. So its code is
read, to show that it can reach no state, and one trial shows which ops it makes.
Whatever is not known to be safe is refused.
"""

import builtins
import dis
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from neuroevo.formulas import ops

CONSTANTS = (int, float, bool, str, type(None), np.float64, torch.dtype, torch.device)
BUILT_INS = (abs, enumerate, float, int, len, list, max, min, pow, range, sum, tuple, zip)
# Without branches, every call makes the ops that the trial made.
REFUSED = (
    *("STORE_GLOBAL", "STORE_ATTR", "DELETE_", "IMPORT_", "LOAD_NAME", "LOAD_BUILD_CLASS"),
    *("POP_JUMP_", "JUMP_IF_", "PUSH_EXC_INFO"),
)
# Of the values that it makes: tensors, lists, what `max` returns, and its `draws`.
ATTRIBUTES = {name for name in dir(Tensor) if name[0] != "_"} - {"numpy", "tolist", "grad"}
ATTRIBUTES |= {"append", "normal", "uniform"}
# Beside views and what torch calls pointwise. None reads a value on the host, or a generator.
OPS = set(
    """
    sum mean prod var std amax amin max min argmax argmin any all logsumexp linalg_vector_norm
    cumsum cumprod softmax log_softmax sort topk mm bmm addmm baddbmm mv dot unsafe_view
    cat stack roll flip repeat gather index_select index tril triu diag_embed constant_pad_nd
    arange linspace eye zeros ones full empty scalar_tensor zeros_like ones_like full_like
    empty_like new_zeros new_ones new_full new_empty fill zero copy to_copy floor_divide
    mse_loss huber_loss smooth_l1_loss
    """.split()  # noqa: SIM905
)
UNSAFE_TAGS = {torch.Tag.nondeterministic_seeded, torch.Tag.data_dependent_output}
WITH_HOST_NUMBERS = {"add", "sub", "mul", "div", "rshift", "bitwise_and", "bitwise_or"}
READ_ON_HOST_AFTER = {"masked_fill": 2, "linspace": 0, "fill": 1}  # that many tensors
INDICES = (torch.int32, torch.int64)  # a mask's result has a size that only the host can set


class Held(NamedTuple):
    """A tensor from outside the function."""

    storage: int
    view: tuple[Any, ...]


class _UnknownError(Exception):
    pass


def reached_by(function: Any) -> list[Any] | None:
    """All that a function reads beside its arguments, or None if it may do more than compute."""
    try:
        return list(_reached(function))
    except (_UnknownError, KeyError, AttributeError, ValueError, RuntimeError):
        return None  # also if a name is unbound, or it is recursive


def _reached(value: Any) -> Iterator[Any]:
    if type(value) in (Tensor, torch.nn.Parameter):
        # A graph reads a tensor anew, unless that is one number on the host.
        number = repr(value.item()) if value.is_cpu and not value.ndim else ""
        view = (value.data_ptr(), value.shape, value.stride(), value.dtype, number)
        yield Held(value.untyped_storage().data_ptr(), view)
    elif type(value) in CONSTANTS:
        yield repr(value)
    elif _only_computes(value):
        yield value
    elif type(value) is tuple:
        for item in value:
            yield from _reached(item)
    elif type(value) is partial:
        yield from _reached((value.func, value.args, *value.keywords.items()))
    elif type(value) is FunctionType:
        yield from _reached((value.__defaults__, *(value.__kwdefaults__ or {}).items()))
        cells = (cell.cell_contents for cell in value.__closure__ or ())
        closure = dict(zip(value.__code__.co_freevars, cells, strict=True))
        yield from _read_by(value.__code__, vars(builtins) | value.__globals__, closure)
    else:
        raise _UnknownError


def _only_computes(value: Any) -> bool:
    if type(value) is BuiltinFunctionType and str(value.__module__).split(".")[0] in (
        "math",
        "torch",
    ):
        return value.__module__ == "math" or hasattr(torch.ops.aten, value.__name__)
    return any(value is each for each in _library_functions())


@cache
def _library_functions() -> list[Any]:
    by_module = torch.overrides.get_overridable_functions()
    of_tensors = [*by_module[torch.functional], *by_module[torch.nn.functional]]
    return [*BUILT_INS, *(getattr(ops, name) for name in ops.__all__), *of_tensors]


def _read_by(code: CodeType, names: Mapping[str, Any], closure: Mapping[str, Any]) -> Iterator[Any]:
    yield code
    instructions = deque(
        each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"
    )
    while instructions:
        action, name = (instruction := instructions.popleft()).opname, instruction.argval
        is_outer = action.endswith("_DEREF") and name in closure
        if action.startswith(REFUSED) or (is_outer and action != "LOAD_DEREF"):
            raise _UnknownError
        if action in ("LOAD_ATTR", "LOAD_METHOD") and name not in ATTRIBUTES:
            raise _UnknownError
        if isinstance(name, CodeType):
            yield from _read_by(name, names, closure)
        elif is_outer or action == "LOAD_GLOBAL":
            value = (closure if is_outer else names)[name]
            while isinstance(value, ModuleType) and instructions[0].opname in (
                "LOAD_ATTR",
                "LOAD_METHOD",
            ):
                value = getattr(value, instructions.popleft().argval)
            yield from _reached(value)


class Trial(TorchDispatchMode):
    """Counts the ops made inside it, and stops before one that a graph on `device` cannot hold."""

    def __init__(self, device: torch.device, reached: list[Any]) -> None:
        super().__init__()
        self.ops = self.numbers = 0  # the latter as they are read, or multiplied in a product
        self._device = device
        self._held = {each.storage for each in reached if isinstance(each, Held)}

    def passes(self, call: Callable[[], object]) -> bool:
        try:
            with self, torch.no_grad():
                call()
        except Exception:  # the user's code can raise anything, which a real call will report
            return False
        return True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would take seconds to import

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = op.overloadpacket.__name__.strip("_"), kwargs or {}
        taken = _tensors((args, kwargs))
        written = _tensors((args[:1], kwargs)) if op._schema.is_mutable else []
        device = kwargs.get("device") or (self._device if taken else torch.device("cpu"))
        elsewhere = [each for each in taken if each.device != self._device]
        if name == "lift_fresh":  # torch.tensor(...), which copies from the host to any device
            _expect(taken[0].is_cpu and not taken[0].ndim)
        else:
            _expect(op.is_view or torch.Tag.pointwise in op.tags or name in OPS)
            _expect(op.namespace == "aten" and UNSAFE_TAGS.isdisjoint(op.tags))
            _expect(device.type == self._device.type)
            _expect(all(name in WITH_HOST_NUMBERS and not each.ndim for each in elsewhere))
            _expect(all(each.untyped_storage().data_ptr() not in self._held for each in written))
            _expect(name != "index" or all(each.dtype in INDICES for each in taken[1:]))
            _expect(len(taken) <= READ_ON_HOST_AFTER.get(name, len(taken)))
        self.ops += 1
        self.numbers += 0 if op.is_view else sum(each.numel() for each in taken)
        self.numbers += taken[-2].numel() * taken[-1].shape[-1] // 16 if "mm" in name[-2:] else 0
        return op(*args, **kwargs)


def _tensors(tree: Any) -> list[Tensor]:
    return [each for each in tree_leaves(tree) if isinstance(each, Tensor)]


def _expect(condition: bool) -> None:
    if not condition:
        raise _UnknownError
