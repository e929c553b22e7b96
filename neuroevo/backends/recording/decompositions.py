"""Torch's ops in terms of the few that are compiled. Each takes the arguments of its namesake.

One that returns NotImplemented leaves the op as it is. An op that is neither here nor compiled is
replayed by torch, which gives the same result, more slowly.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

Axes = list[int] | None


def _add(combine: Callable[..., Tensor], a: Tensor, b: Any, alpha: float = 1) -> Any:
    return NotImplemented if alpha == 1 else combine(a, b * alpha)


def _div(a: Tensor, b: Any, rounding_mode: str | None = None) -> Any:
    """Among integers, the compiled `div` and `fmod` round towards zero."""
    if rounding_mode is None or (rounding_mode == "trunc" and not _is_real(a, b)):
        return NotImplemented
    rest = a % b if rounding_mode == "floor" else a.fmod(b)
    return ((a - rest) / b).round() if _is_real(a, b) else (a - rest).div(b, rounding_mode="trunc")


def _remainder(a: Any, b: Any) -> Tensor:
    rest = _tensor(a, b).fmod(b)
    return torch.where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)


def _pow(base: Any, exponent: Any) -> Any:
    if not isinstance(exponent, Tensor) and exponent == 2:
        return (base * base).to(torch.result_type(base, exponent))
    return NotImplemented


def _clamp(x: Tensor, low: Any = None, high: Any = None) -> Tensor:
    x = x if low is None else x.maximum(_tensor(low, x))
    return x if high is None else x.minimum(_tensor(high, x))


def _nan_to_num(x: Tensor, nan: Any = None, posinf: Any = None, neginf: Any = None) -> Tensor:
    if not x.is_floating_point():
        return x.clone()
    most = torch.finfo(x.dtype).max
    result = x.clamp(-most, most)
    result = result if posinf is None else torch.where(x == math.inf, posinf, result)
    result = result if neginf is None else torch.where(x == -math.inf, neginf, result)
    return torch.where(x != x, nan or 0.0, result)


def _mean(x: Tensor, axes: Axes = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    total = x.sum(axes, keepdim, dtype=dtype)
    return total / (x.numel() // max(total.numel(), 1))


def _nansum(x: Tensor, axes: Axes = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    return x.masked_fill(x != x, 0).sum(axes, keepdim, dtype=dtype)


def _var(x: Tensor, axes: Axes = None, correction: Any = None, keepdim: bool = False) -> Tensor:
    total = (x - x.mean(axes, True)).square().sum(axes, keepdim)
    return total / max(0, x.numel() // total.numel() - (1 if correction is None else correction))


def _norm(x: Tensor, order: float = 2, axes: Axes = None, keep: bool = False, **other: Any) -> Any:
    return NotImplemented if order != 2 or other else (x * x).sum(axes, keep).sqrt()


def _truth(reduce: Any, x: Tensor, axes: Any = None, keepdim: bool = False) -> Any:
    return reduce(x != 0, () if axes is None else axes, keepdim) if x.numel() else NotImplemented


def _extreme(reduce: Any, x: Tensor, axis: int | None = None, keepdim: bool = False) -> Any:
    """With an axis, also the place of the first, or of the first NaN."""
    if axis is None:
        return reduce(x)
    best, count = reduce(x, axis, True), x.shape[axis]
    places = torch.where((x == best) | (x != x), _along(torch.arange(count), axis, x), count)
    return best if keepdim else best.squeeze(axis), places.amin(axis, keepdim)


def _place_of(reduce: Any, x: Tensor, axis: int | None = None, keepdim: bool = False) -> Any:
    return NotImplemented if axis is None else _extreme(reduce, x, axis, keepdim)[1]


def _cat(tensors: Sequence[Tensor], axis: int = 0) -> Any:
    tensors = [each for each in tensors if each.numel()]
    if not tensors or len({each.dtype for each in tensors}) > 1:
        return NotImplemented
    lengths, shape = [each.shape[axis] for each in tensors], list(tensors[0].shape)
    shape[axis] = sum(lengths)
    result = tensors[0].new_empty(shape)
    for each, length, end in zip(tensors, lengths, accumulate(lengths), strict=True):
        result.narrow(axis, end - length, length).copy_(each)
    return result


def _repeat(x: Tensor, times: Sequence[int]) -> Tensor:
    pairs = list(zip(times, [1] * (len(times) - x.ndim) + list(x.shape), strict=True))
    apart = x.reshape([size for _, own in pairs for size in (1, own)])
    copies = apart.expand([size for pair in pairs for size in pair])
    return copies.clone(memory_format=torch.contiguous_format).view([a * b for a, b in pairs])


def _flip(x: Tensor, axes: Sequence[int]) -> Any:
    for axis in axes:
        x = x.index_select(axis, torch.arange(x.shape[axis] - 1, -1, -1))
    return x if axes else NotImplemented


def _roll(x: Tensor, shifts: Sequence[int], axes: Sequence[int] = ()) -> Any:
    for shift, axis in zip(shifts, axes, strict=False):
        x = x.index_select(axis, (torch.arange(x.shape[axis]) - shift) % x.shape[axis])
    return x if axes else NotImplemented


def _index_select(x: Tensor, axis: int, index: Tensor) -> Tensor:
    return x.gather(axis, _spread(index, axis, x))


def _index(x: Tensor, indices: Sequence[Any]) -> Any:
    if any(each is None or each.dtype == torch.bool for each in indices):
        return NotImplemented
    rows, *others = (
        torch.where(index < 0, index + size, index).long()
        for index, size in zip(indices, x.shape, strict=False)
    )
    for index, size in zip(others, x.shape[1:], strict=False):
        # One that is out of range must not land in the next row.
        rows = torch.where((index < 0) | (index >= size), -1, rows * size + index)
    picked = x.flatten(0, len(indices) - 1).index_select(0, rows.flatten())
    return picked.view((*rows.shape, *x.shape[len(indices) :]))


def _on_copy(name: str, x: Tensor, *others: Any, **options: Any) -> Tensor:
    result: Tensor = getattr(x.clone(), name)(*others, **options)
    return result


def _baddbmm(start: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Any:
    return torch.add(start, a.bmm(b), alpha=alpha) if beta == 1 else NotImplemented


def _along(values: Tensor, axis: int, x: Tensor) -> Tensor:
    return values.reshape([-1 if at == axis % x.ndim else 1 for at in range(x.ndim)])


def _spread(index: Tensor, axis: int, x: Tensor) -> Tensor:
    shape = list(x.shape)
    shape[axis] = index.numel()
    return _along(index, axis, x).expand(shape)


def _tensor(value: Any, beside: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    return torch.scalar_tensor(value, dtype=torch.result_type(value, beside))


def _is_real(a: Any, b: Any) -> bool:
    return torch.result_type(a, b).is_floating_point


DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "add": partial(_add, torch.add),
    "sub": partial(_add, torch.sub),
    "rsub": lambda a, b, alpha=1: torch.sub(_tensor(b, a), a, alpha=alpha),
    "div": _div,
    "floor_divide": partial(_div, rounding_mode="floor"),
    "remainder": _remainder,
    "pow": _pow,
    "reciprocal": lambda x: torch.div(_tensor(1, x), x),
    "rsqrt": lambda x: x.sqrt().reciprocal(),
    "sigmoid": lambda x: (1 + (-x).exp()).reciprocal(),
    "sign": lambda x: (x > 0).to(x.dtype) - (x < 0).to(x.dtype),
    "lerp": lambda start, end, share: start + share * (end - start),
    "addcmul": lambda x, a, b, value=1: x.add(a * b, alpha=value),
    "addcdiv": lambda x, a, b, value=1: x.add(a / b, alpha=value),
    "clamp": _clamp,
    "clamp_min": _clamp,
    "clamp_max": lambda x, high: _clamp(x, None, high),
    "relu": lambda x: _clamp(x, 0),
    "masked_fill": lambda x, mask, value: torch.where(mask, _tensor(value, x).to(x.dtype), x),
    "nan_to_num": _nan_to_num,
    "isnan": lambda x: x != x,
    "isinf": lambda x: x.abs() == math.inf,
    "bitwise_not": lambda x: x ^ (True if x.dtype == torch.bool else -1),
    "logical_not": lambda x: x == 0,
    "logical_and": lambda a, b: (a != 0) & (b != 0),
    "logical_or": lambda a, b: (a != 0) | (b != 0),
    "zero": lambda x: x.fill_(0),
    "mean": _mean,
    "nansum": _nansum,
    "var": _var,
    "std": lambda *operands, **options: _var(*operands, **options).sqrt(),
    "linalg_vector_norm": _norm,
    "any": partial(_truth, torch.amax),
    "all": partial(_truth, torch.amin),
    "min": partial(_extreme, torch.amin),
    "max": partial(_extreme, torch.amax),
    "argmin": partial(_place_of, torch.amin),
    "argmax": partial(_place_of, torch.amax),
    "cat": _cat,
    "stack": lambda tensors, axis=0: _cat([each.unsqueeze(axis) for each in tensors], axis),
    "repeat": _repeat,
    "flip": _flip,
    "roll": _roll,
    "index_select": _index_select,
    "index": _index,
    "take": lambda x, index: x.flatten()[index],
    "index_copy_": lambda x, axis, at, rows: x.scatter_(axis, _spread(at, axis, x), rows),
    "index_copy": partial(_on_copy, "index_copy_"),
    "scatter": partial(_on_copy, "scatter_"),
    "scatter_add": partial(_on_copy, "scatter_add_"),
    "scatter_reduce": partial(_on_copy, "scatter_reduce_"),
    "mm": lambda a, b: a[None].bmm(b[None])[0],
    "baddbmm": _baddbmm,
}
