"""Linear algebra on small matrices, for which a call to torch would cost more than the sums."""

from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuroevo.backends.cpu.compiling import call, entry_point
from neuroevo.backends.cpu.elementwise import ELEMENTS
from neuroevo.backends.cpu.lanes import (
    INT32,
    INT64,
    Lanes,
    Pointer,
    Variable,
    loop,
    vector_at,
    where,
)
from neuroevo.backends.cpu.launching import launch
from neuroevo.backends.cpu.loops import LANES
from neuroevo.backends.cpu.routines import Routine
from neuroevo.state import ceil_div

ROWS = 4  # of a product at once. With two vectors each, their sums keep the pipes full
LARGEST_PRODUCT = 1 << 26  # multiply-adds. Torch's routines keep larger ones in cache


def product(a: Tensor, b: Tensor) -> Any:
    (batch, rows, depth), columns = a.shape, b.shape[2]
    if not a.is_floating_point() or not 0 < rows * depth * columns <= LARGEST_PRODUCT:
        return NotImplemented
    result, turned = a.new_empty(batch, rows, columns), not a.is_contiguous()
    given = _compiled(a.dtype), (a.mT if turned else a).reshape(batch, -1), b, int(turned)
    launch(_multiply, batch * ceil_div(rows, ROWS), result.numel() * depth, result, *given)
    return result


def cholesky(x: Tensor, upper: bool = False, check_errors: bool = False) -> Any:
    size = x.shape[-1]
    if check_errors or not 0 < size**3 <= LARGEST_PRODUCT:
        return NotImplemented
    roots, failed = x.new_empty(x.shape), x.new_empty(x.shape[:-2], dtype=torch.int32)
    results = roots.view(-1, size, size), failed.view(-1)
    given = _compiled(x.dtype), (x if upper else x.mT).reshape(-1, size, size)
    launch(_factorise, failed.numel(), x.numel() * size, results, *given)
    return roots if upper else roots.mT, failed


def solve_triangular(
    a: Tensor, b: Tensor, upper: bool, left: bool = True, unitriangular: bool = False
) -> Any:
    """X U = B, or the same equation transposed."""
    work = b.numel() * a.shape[-1]
    if (
        upper == left
        or unitriangular
        or a.shape[:-2] != b.shape[:-2]
        or not 0 < work <= LARGEST_PRODUCT
    ):
        return NotImplemented
    a, b = (a.mT, b.mT) if left else (a, b)
    result = b.clone(memory_format=torch.contiguous_format)
    rows = result.view(-1, *b.shape[-2:])
    launch(_substitute, len(rows) * rows.shape[1], 4 * work, rows, a.reshape(-1, *a.shape[-2:]))
    return result.mT if left else result


@cache
def _compiled(dtype: torch.dtype) -> Routine:
    address = ELEMENTS[dtype].as_pointer()
    return Routine(
        partial(_rows_of_product, LANES * 4 // dtype.itemsize), *[address] * 3, *[INT64] * 6
    )


def _rows_of_product(
    width: int,
    result: Pointer,
    a: Pointer,
    b: Pointer,
    rows: Lanes,
    depth: Lanes,
    columns: Lanes,
    a_row: Lanes,
    a_column: Lanes,
    stride: Lanes,
) -> None:
    """Up to ROWS of them. `stride` is between the rows of `b`, and of the result."""
    builder, zero = result.builder, Lanes(result.builder, result.pointer.type.pointee(0))
    own = [where(rows > row, row, rows - 1) for row in range(ROWS)]

    def some(first: Lanes, mask: Lanes | None) -> None:
        sums = [Variable(zero.spread(2 * width)) for _ in own]
        with loop(builder, depth) as term:
            values = (b + first + term * stride).load(2 * width, mask)
            for row, total in zip(own, sums, strict=True):
                total.set(total.get() + values * (a + row * a_row + term * a_column).load())
        for row, total in zip(own, sums, strict=True):
            (result + first + row * stride).store(total.get(), mask)

    whole = columns // (2 * width)
    with loop(builder, whole) as turn:
        some(turn * (2 * width), None)
    done = whole * (2 * width)
    with builder.if_then((done < columns).value):
        some(done, vector_at(done, 2 * width) < columns.cast(INT32))


@entry_point
def _multiply(
    first: int,
    last: int,
    thread: int,
    result: np.ndarray,
    routine: int,
    a: np.ndarray,
    b: np.ndarray,
    turned: int,
) -> None:
    (_, rows, columns), depth = result.shape, b.shape[1]
    parts, strides = (rows + ROWS - 1) // ROWS, (1, rows) if turned else (depth, 1)
    for item in range(first, last):
        batch, row = item // parts, item % parts * ROWS
        operands = result[batch, row], a[batch][row * strides[0] :], b[batch]
        call(routine, *operands, min(ROWS, rows - row), depth, columns, *strides, columns)


@entry_point
def _factorise(
    first: int, last: int, thread: int, results: Any, routine: int, matrices: np.ndarray
) -> None:
    """Upper triangular roots. A product takes from a few rows all that the rows above explain."""
    size = matrices.shape[1]
    for batch in range(first, last):
        root, matrix, failed = results[0][batch], matrices[batch], 0
        for row in range(size):
            top, own = row - row % ROWS, root[row][row:]
            if row == top:
                above, rows = root[0][top:], min(ROWS, size - top)
                call(routine, own, above, above, rows, top, size - top, 1, size, size)
            for earlier in range(top, row):
                other = root[earlier][row:]
                share = other[0]
                for column in range(len(own)):
                    own[column] += share * other[column]
            given = matrix[row][row:]
            square = given[0] - own[0]
            failed = row + 1 if not (failed or square > 0) else failed
            diagonal = np.sqrt(square)
            for column in range(len(own)):
                own[column] = (given[column] - own[column]) / diagonal
            for column in range(row):
                root[row, column] = 0
        results[1][batch] = failed


@entry_point
def _substitute(first: int, last: int, thread: int, rows: np.ndarray, upper: np.ndarray) -> None:
    for item in range(first, last):
        batch = item // rows.shape[1]
        row = rows[batch, item % rows.shape[1]]
        for place in range(len(row)):
            row[place] /= upper[batch, place, place]
            found, rest, weights = row[place], row[place + 1 :], upper[batch, place][place + 1 :]
            for column in range(len(rest)):
                rest[column] -= found * weights[column]
