"""Records the tensor ops that a function runs, as a CUDA graph does."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves

from neuroevo.backends.recording.decompositions import DECOMPOSITIONS
from neuroevo.backends.recording.operations import (
    COMPARISONS,
    DTYPES,
    ELEMENTWISE,
    REDUCTIONS,
    Buffer,
    Call,
    Operation,
    Pointwise,
    View,
)
from neuroevo.errors import require
from neuroevo.state import Tree

# Their results depend on no tensor's values.
FILLED = ("zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full")
UNSET = ("empty", "empty_like", "new_empty", "empty_strided", "new_empty_strided")
COPIES = {"clone": 0, "to_copy": 0, "lift_fresh": 0, "copy": 1, "fill": 1}  # the source's place
SCATTERS = {"scatter_": "copy", "scatter_add_": "add", "scatter_reduce_": None}
HOST_READS = ("item", "tolist", "numpy", "__array__", "__bool__", "__dlpack__", "data_ptr")

_thread = threading.local()


class OnHost(NamedTuple):
    """A call back to Python. One that is `packed` takes all runs at once, and others one each."""

    function: Callable[..., Any]
    packed: bool


class Recorder(TorchDispatchMode):
    """`library` has a backend's own forms of ops. Like a decomposition, one may decline."""

    def __init__(self, library: Mapping[str, Callable[..., Any]]) -> None:
        super().__init__()
        self.operations: list[Operation] = []
        self._library = library
        self._buffers: WeakKeyDictionary[Any, Buffer] = WeakKeyDictionary()
        self._numbers: dict[tuple[str, torch.dtype], View] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would import its compiler, which takes seconds

    @contextmanager
    def recording(self) -> Iterator[None]:
        _thread.recorder = self
        try:
            with _NoHostReads(), self:
                yield
        finally:
            _thread.recorder = None

    def new(self, tensor: Tensor) -> View:
        """Of a tensor whose values a replay must give it."""
        storage = tensor.untyped_storage()
        if storage not in self._buffers:
            self._buffers[storage] = Buffer(storage.nbytes())
        return self.view(tensor)

    def view(self, tensor: Tensor) -> View:
        storage = tensor.untyped_storage()
        if (buffer := self._buffers.get(storage)) is None:
            buffer = self._buffers[storage] = Buffer(storage.nbytes(), tensor)
        buffer.size = storage.nbytes()  # which `out=` can enlarge
        layout = int(tensor.storage_offset()), tuple(tensor.shape), tensor.stride()
        return View(buffer, tensor.dtype, *layout)

    def call(self, function: Any, results: Any, arguments: Any, changed: Any = ()) -> None:
        """Its leaves are `(results, arguments)`. It writes the former, and those `changed`."""
        leaves, structure = tree_flatten((results, arguments))
        leaves = [self.view(each) if isinstance(each, Tensor) else each for each in leaves]
        targets = [self._target(each) for each in _tensors(tree_leaves((results, changed)))]
        self.operations.append(Call(function, leaves, structure, targets))

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, full_name = kwargs or {}, op.overloadpacket.__name__
        name, given = full_name.strip("_"), _tensors([*args, *kwargs.values()])
        compiles = all(each.dtype in DTYPES for each in given)
        _refuse_if(torch.Tag.data_dependent_output in op.tags, name)
        result = NotImplemented
        if _is_composite(op):
            with self:
                result = op.decompose(*args, **kwargs)
        if result is NotImplemented and compiles and full_name not in SCATTERS:
            result = self._decomposed(op, full_name, args, kwargs)
        if result is not NotImplemented:
            return result
        masks = name != "index" or any(each.dtype == torch.bool for each in given[1:])
        _refuse_if(torch.Tag.dynamic_output_shape in op.tags and masks, name)

        call = OnHost(partial(_called, op), packed=False)
        if not op._schema.returns:  # it checks values, or changes a list of tensors
            self.call(call, (), (args, kwargs), args[0] if op._schema.is_mutable else ())
            return None
        result = self._on_stand_ins(op, args, kwargs)
        if name == "lift_fresh":
            result = result.clone()
        own = {each.untyped_storage() for each in given}
        made = [each for each in _tensors([result]) if each.untyped_storage() not in own]
        for each in made:
            self.new(each)
        writes = op._schema.is_mutable and torch.Tag.inplace_view not in op.tags
        if name in UNSET:
            return result.zero_()  # which is a valid index, where a kernel would have left one
        if not (made or writes) or not any(map(Tensor.numel, _tensors([result]))):
            return result
        if compiles and getattr(result, "dtype", None) in DTYPES:
            is_fixed = name in FILLED or not (given or torch.Tag.nondeterministic_seeded in op.tags)
            if is_fixed:
                self._add("copy", result.dtype, result, [result.clone()])
            if is_fixed or self._added(full_name, result, args, kwargs):
                return result
        self.call(call, result if made else (), (args, kwargs), result)
        return result

    def _decomposed(self, op: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        own = self._library.get(name)
        form = own or DECOMPOSITIONS.get(name) or DECOMPOSITIONS.get(name.strip("_"))
        if not form or any(each.is_out for each in op._schema.arguments):
            return NotImplemented
        # A kernel checks no argument, and does not run now. So torch does both.
        values = _tensors([self._on_stand_ins(op, args, kwargs)]) if own else []
        with self:
            result = form(*args, **kwargs)
            if op._schema.is_mutable and result is not NotImplemented and result is not args[0]:
                result = args[0].copy_(result)
        for each, value in zip(_tensors([result]), values, strict=False):
            each.copy_(value)
        return result

    def _on_stand_ins(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """No loss is real while recording, so an op may refuse values that it will never meet,
        such as an index of -1 or a divisor of 0. Only its result's layout is needed."""
        for value in (0, 1):
            with suppress(RuntimeError, IndexError):
                return op(*args, **kwargs)
            for each in _tensors([*args, *kwargs.values()]):
                if self.view(each).buffer.constant is None:
                    each.fill_(value)
        return op(*args, **kwargs)

    def _added(self, full_name: str, result: Tensor, args: Any, kwargs: dict[str, Any]) -> bool:
        """Whether this op is pointwise, and has been recorded as such."""
        name, dtype = full_name.strip("_"), result.dtype
        if name in COPIES:
            self._add("copy", dtype, result, [args[COPIES[name]]])
        elif len(args) == ELEMENTWISE.get(name) and kwargs.keys() <= {"out", "rounding_mode"}:
            if name in COMPARISONS or (result is args[0] and len(args) == 2):
                dtype = torch.result_type(*args)
            self._add(name, dtype, result, args)
        elif name in REDUCTIONS and args[0].numel():
            values, axes = args[0], {at % max(args[0].ndim, 1) for at in (*args, None)[1] or ()}
            kept = [1 if at in axes or not axes else size for at, size in enumerate(values.shape)]
            combine = REDUCTIONS[name] if values.numel() > result.numel() else "copy"
            self._add(combine, dtype, result.view(kept), [values], values.shape)
        elif name == "gather":
            self._add_indexed("copy", result, args[0], *args[:3])
        elif full_name in SCATTERS and not kwargs and args[4:] in [(), *zip(REDUCTIONS)]:
            self._add_indexed(
                SCATTERS[full_name] or REDUCTIONS[args[4]], result, args[3], *args[:3]
            )
        else:
            return False
        return True

    def _add(
        self, name: str, dtype: Any, target: Tensor, sources: Sequence[Any], shape: Any = None
    ) -> None:
        shape = shape or target.shape
        views = tuple([self._operand(each, dtype).over(shape) for each in sources])
        self.operations.append(Pointwise(name, dtype, self._target(target).over(shape), views))

    def _add_indexed(
        self, name: str, target: Tensor, source: Any, table: Tensor, axis: int, index: Tensor
    ) -> None:
        """`table`, which is the target or the source, is read or written at `index`."""
        table, shape = torch.atleast_1d(table), index.shape
        sizes = (table.shape[axis], table.stride(axis))
        place = [self._operand(each, torch.int64).over(shape) for each in (index, *sizes)]
        indexed = self.view(table)
        strides = list(indexed.strides)
        strides[axis] = 0
        indexed = indexed._replace(strides=tuple(strides)).over(shape)
        if indexed.buffer is self._target(target).buffer:
            views = indexed, self._operand(source, target.dtype).over(shape)
        else:
            views = self._target(target).over(shape), indexed
        if index.numel():
            self.operations.append(
                Pointwise(name, target.dtype, views[0], (views[1], *place), indexed)
            )

    def _target(self, tensor: Tensor) -> View:
        view = self.view(tensor)
        require(
            view.buffer.constant is None,
            "An algorithm that is capturable must keep all that changes in its state.",
        )
        return view

    def _operand(self, value: Any, dtype: torch.dtype) -> View:
        if isinstance(value, Tensor):
            return self.view(value)
        if (key := (repr(value), dtype)) not in self._numbers:
            exact = torch.float64 if isinstance(value, float) else torch.int64
            self._numbers[key] = self.view(torch.tensor(value, dtype=exact, device="cpu").to(dtype))
        return self._numbers[key]


class _NoHostReads(TorchFunctionMode):
    """These reach a tensor's values without an op."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        _refuse_if(function.__name__ in HOST_READS, function.__name__)
        return function(*args, **(kwargs or {}))


def current_recorder() -> Recorder | None:
    return getattr(_thread, "recorder", None)


def on_host(function: Callable[..., Tree], like: Callable[[], Tree], *arguments: Any) -> Tree:
    """`function(*arguments)`, whose tensors lead with the axis of runs. A replay calls it again.

    A recording does not call it, and goes on with the new tensors that `like` makes.
    """
    if (recorder := current_recorder()) is None:
        return function(*arguments)
    results = like()
    recorder.call(OnHost(function, packed=True), results, arguments)
    return results


@cache
def _is_composite(op: Any) -> bool:
    return bool(op.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd))


def _called(op: Any, args: Any, kwargs: Any) -> Any:
    return op(*args, **kwargs)


def _refuse_if(reads_values: bool, name: str) -> None:
    require(
        not reads_values,
        f"An algorithm that is capturable cannot look at a tensor's values, as {name} does. "
        "Use torch.where, or set capturable = False.",
    )


def _tensors(values: Sequence[Any]) -> list[Tensor]:
    found = []
    for each in values:
        if isinstance(each, Tensor):
            found.append(each)
        elif isinstance(each, list | tuple):
            found += _tensors(each)
    return found
