"""Kernels for the torch ops of a recording that are not pointwise. Each takes its namesake's
arguments, and leaves the forms that it does not have to torch."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuroevo.backends.cpu import matrices, ranking
from neuroevo.backends.cpu.compiling import entry_point
from neuroevo.backends.cpu.launching import for_each_thread, launch

ITEM_WORK = 200  # multiply-adds that take as long as sorting or finding one value


def _sort(x: Tensor, axis: int = -1, descending: bool = False, **options: Any) -> Any:
    axis, descending = options.get("dim", axis), options.get("descending", descending)
    if not x.ndim or not x.numel():
        return NotImplemented
    keys = _as_integers(x.transpose(axis, -1).contiguous())
    keys = ~keys if descending else keys
    order = _order(keys.int() ^ -(1 << 31) if keys.dtype == torch.int64 else keys)
    if keys.dtype == torch.int64:  # by their low halves, and then by their high ones
        order = order.gather(-1, _order((keys.gather(-1, order) >> 32).int()))
    order = order.transpose(axis, -1)
    return x.gather(axis, order), order


def _topk(x: Tensor, count: int, axis: int = -1, largest: bool = True, *_: Any) -> Any:
    return tuple(
        each.narrow(axis, 0, count) for each in x.sort(stable=True, dim=axis, descending=largest)
    )


def _as_integers(x: Tensor) -> Tensor:
    """In the same order, with NaN last."""
    if not x.is_floating_point():
        return x if x.dtype == torch.int64 else x.int()
    bits = x.view(torch.int32 if x.dtype == torch.float32 else torch.int64)
    most = torch.iinfo(bits.dtype).max
    return torch.where(x != x, most, torch.where(x < 0, -(bits & most), bits & most))


def _order(keys: Tensor) -> Tensor:
    order, count = keys.new_empty(keys.shape, dtype=torch.int64), keys.shape[-1]
    room = (
        for_each_thread(2 * count, np.uint64),
        for_each_thread(2 * count + ranking.COUNTS, np.uint32),
    )
    rows = order.view(-1, count), keys.reshape(-1, count)
    launch(_sort_rows, len(rows[0]), ITEM_WORK * keys.numel(), *rows, *room)
    return order


def _cumsum(x: Tensor, axis: int, dtype: torch.dtype | None = None) -> Any:
    if not x.ndim or not x.numel():
        return NotImplemented
    dtype = dtype or (x.dtype if x.is_floating_point() else torch.int64)
    wide = torch.float64 if dtype.is_floating_point else torch.int64
    sums = (
        x.to(dtype).transpose(axis, -1).to(wide, memory_format=torch.contiguous_format, copy=True)
    )
    rows = sums.view(-1, sums.shape[-1])
    launch(_add_up_rows, len(rows), ITEM_WORK // 8 * x.numel(), rows)
    return sums.transpose(axis, -1).to(dtype)


def _searchsorted(ordered: Tensor, values: Any, right: bool = False, **others: Any) -> Any:
    if others or getattr(values, "dtype", None) != ordered.dtype or not ordered.numel():
        return NotImplemented
    places = values.new_empty(values.shape, dtype=torch.int64)
    ordered = ordered.reshape(-1, ordered.shape[-1])
    rows = places.view(len(ordered), -1), ordered, values.reshape(len(ordered), -1)
    launch(_search_rows, len(ordered), ITEM_WORK * values.numel(), *rows, int(right))
    return places


@entry_point
def _sort_rows(
    first: int,
    last: int,
    thread: int,
    order: np.ndarray,
    keys: np.ndarray,
    items: np.ndarray,
    numbers: np.ndarray,
) -> None:
    count = order.shape[1]
    sorter = ranking.Sorter(items[thread], numbers[thread][2 * count :])
    unsigned, places = numbers[thread][:count], numbers[thread][count:]
    for row in range(first, last):
        for i in range(count):
            unsigned[i] = keys[row, i] + (1 << 31)
        ranking.sort(sorter, unsigned, places)
        for i in range(count):
            order[row, i] = places[i]


@entry_point
def _add_up_rows(first: int, last: int, thread: int, sums: np.ndarray) -> None:
    for row in range(first, last):
        for i in range(1, sums.shape[1]):
            sums[row, i] += sums[row, i - 1]


@entry_point
def _search_rows(
    first: int,
    last: int,
    thread: int,
    places: np.ndarray,
    ordered: np.ndarray,
    values: np.ndarray,
    right: int,
) -> None:
    for row in range(first, last):
        for i in range(places.shape[1]):
            value, low, count = values[row, i], 0, ordered.shape[1] + 1
            while count > 1:
                half = count >> 1
                other = ordered[row, np.uint64(low + half - 1)]
                low += half * (not (other > value if right else other >= value))
                count -= half
            places[row, i] = low


LIBRARY: dict[str, Callable[..., Any]] = {
    "sort": _sort,
    "topk": _topk,
    "cumsum": _cumsum,
    "searchsorted": _searchsorted,
    "bmm": matrices.product,
    "linalg_cholesky_ex": matrices.cholesky,
    "linalg_solve_triangular": matrices.solve_triangular,
}
