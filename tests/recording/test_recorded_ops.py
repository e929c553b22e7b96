"""Recorded ops against torch itself."""

import math
import operator
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from neuroevo.backends.cpu.recordings import Recording
from neuroevo.backends.recording.recorder import on_host
from neuroevo.errors import UserError

SPECIAL = [0.0, -0.0, 1.0, -1.0, 2.5, -3.5, math.inf, -math.inf, math.nan, 1e-12, 1e12]


class Tensors(NamedTuple):
    x: torch.Tensor
    y: torch.Tensor
    index: torch.Tensor
    results: tuple


def inputs(seed, shape, dtype, special=False):
    random = torch.Generator().manual_seed(seed)
    x, y = (4 * torch.randn(3, *shape, generator=random, dtype=torch.float64) for _ in range(2))
    if special:
        x, y = (
            torch.tensor(SPECIAL)[torch.randint(len(SPECIAL), x.shape, generator=random)]
            for _ in range(2)
        )
    return x.to(dtype), y.to(dtype), torch.randint(min(shape), x.shape, generator=random)


def check(functions, shape=(7, 19), dtype=torch.float32, special=False, native=True):
    """Recorded on one set of values, and replayed on three runs of others."""

    def results_of(x, y, index):
        return [each(x.clone(), y, index).reshape(1, -1) for each in functions]

    def step(tensors):
        results = tensors.results._make(results_of(*tensors[:3]))
        return tensors._replace(results=results), torch.zeros(1, dtype=torch.bool)

    example, other = inputs(0, shape, dtype), inputs(1, shape, dtype, special)
    runs = [results_of(*(each[run : run + 1] for each in other)) for run in range(3)]
    expected = [torch.cat(each) for each in zip(*runs, strict=True)]
    results = NamedTuple("Results", [(f"r{at}", object) for at in range(len(expected))])
    recording = Recording(step, Tensors(*example, results(*map(torch.ones_like, expected))))
    recording.load([each.numpy() for each in other])
    recording.repeat(3, 1)

    assert recording.calls_python != native
    for place, (found, wanted) in enumerate(zip(recording.arrays[3:], expected, strict=True)):
        tolerance = 1e-12 if wanted.dtype == torch.float64 == dtype else 3e-5
        torch.testing.assert_close(
            torch.from_numpy(found),
            wanted,
            rtol=tolerance * wanted.is_floating_point(),
            atol=tolerance * wanted.is_floating_point(),
            equal_nan=True,
            msg=lambda text, place=place: f"function {place}: {text}",
        )


def of_two(*functions):
    return [lambda x, y, index, each=each: each(x, y) for each in functions]


def of_one(*functions):
    return [lambda x, y, index, each=each: each(x) for each in functions]


ANY_TYPE = [
    *of_two(torch.add, torch.sub, torch.mul, torch.minimum, torch.maximum, torch.logical_and),
    *of_two(torch.eq, torch.ne, torch.lt, torch.le, torch.gt, torch.ge, torch.logical_or),
    *of_one(torch.neg, torch.abs, torch.sign, torch.floor, torch.logical_not, torch.square),
    lambda x, y, index: torch.where(x > y, 2, x).clamp(-3, 3) - (1 - y).clamp_min(x),
    lambda x, y, index: x.masked_fill(~(index > 3), 7).add_(y, alpha=2).clamp_max_(2),
    lambda x, y, index: (x > 0) + (y > 0) * (index > 2) ^ (x < y).maximum(index == 1),
    lambda x, y, index: x * 0.5 + index,
    lambda x, y, index: x.bool(),
]
REAL = [
    *of_one(torch.sqrt, torch.exp, torch.log, torch.tanh, torch.sigmoid, torch.rsqrt, torch.relu),
    *of_one(torch.ceil, torch.round, torch.isnan, torch.isinf, torch.isfinite, torch.nan_to_num),
    *of_two(torch.div, torch.copysign, torch.fmod, torch.pow),
    lambda x, y, index: x.nan_to_num(1, math.inf, 2) + 3 / y,
    lambda x, y, index: x.clamp(-9, 9).sin() * y.clamp(-9, 9).cos(),
]
REDUCTIONS = [
    *of_one(torch.sum, torch.amax, torch.min, torch.any),
    lambda x, y, index: (x * y).sum(1) + x.amin(1) + x[:, 0],
    lambda x, y, index: x.sum(-1, keepdim=True) * y.amax(2, keepdim=True),
    lambda x, y, index: x.mT.sum((1, 2)) + (x > y).sum() + x[:, :1].sum(1).amin(),
    lambda x, y, index: (x > 0).all(2) | (y > 5).any(-1),
    lambda x, y, index: x.argmin(1) + y.max(1).indices + x.argmax(2, True).sum(),
    lambda x, y, index: x.cumsum(1) + y.cumsum(-1),
]
MOVES = [
    lambda x, y, index: x.gather(1, index) + y.gather(2, index[:, :, :1]),
    lambda x, y, index: x[0].index_select(0, index[0, :, 0]),
    lambda x, y, index: x.index_select(2, index[0, 0]) + x.take(index),
    lambda x, y, index: x[0][index[0] - 1, index[0, 0]] + x[0][index[0, :, 0]],
    lambda x, y, index: torch.cat([x, y[:, :1], x + 1], 1).flip(1, 2).roll(2, 1),
    lambda x, y, index: torch.stack([x, y], 2).repeat(1, 2, 1, 3).repeat_interleave(2, 1),
    lambda x, y, index: x.scatter_(2, index[:, :, :1], 9).scatter(1, index[:, :1], y),
    lambda x, y, index: x.scatter_add(2, index, y).scatter_reduce(1, index, y, "amax"),
    lambda x, y, index: x.scatter_add_(2, index[:, :, :1].expand_as(x), y),
    lambda x, y, index: x.index_copy_(1, index[0, :1, 0], y[:, :1]),
    lambda x, y, index: x[:, :, ::2].mul_(2).mT.contiguous() + x.sum(),
    lambda x, y, index: (
        torch.arange(x.shape[2])
        + torch.zeros_like(x).add_(y)
        + torch.tensor(3).add_(x[0, 0, 0].int())
    ),
]
SORTS = [
    lambda x, y, index: (
        x.argsort(dim=2, stable=True) + 1000 * y.argsort(dim=1, stable=True, descending=True)
    ),
    lambda x, y, index: x.sort(-1).values,
    lambda x, y, index: x.topk(2, 2).values,
]
TYPES = [torch.float32, torch.float64, torch.int32, torch.int64]


@pytest.mark.parametrize("dtype", TYPES)
def test_elementwise_ops(dtype):
    real = dtype.is_floating_point
    check(ANY_TYPE + REAL * real, dtype=dtype, special=real)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_bits_and_divisions(dtype):
    check(
        [
            *of_two(operator.and_, operator.or_, operator.xor),
            lambda x, y, index: (~x << 27) * 0x7FEB352D >> index.to(dtype),
            lambda x, y, index: x // (y | 1) + 100 * (x % (y | 1)) + 10_000 * x.fmod(3),
            lambda x, y, index: x.div(-3, rounding_mode="trunc") + x**2 + x / 2,
        ],
        dtype=dtype,
    )


def test_real_divisions_and_moments():
    check(
        [
            lambda x, y, index: x // y + x % y + x.lerp(y, 0.3).addcmul(x, y, value=2),
            lambda x, y, index: x.mean(1) + x.var(1) + y.std(1, correction=0),
            lambda x, y, index: x.where(x > -5, math.nan).nanmean(2, dtype=torch.float64),
            lambda x, y, index: torch.linalg.vector_norm(x, dim=2) + x.long().sum(2),
        ],
        dtype=torch.float64,
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
@pytest.mark.parametrize("shape", [(7, 19), (16, 3)])
def test_reductions_and_moves(dtype, shape):
    check(REDUCTIONS + MOVES, shape, dtype)


def test_extremes_keep_nan():
    check(REDUCTIONS[1:3] + REDUCTIONS[-2:-1], special=True)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(5, 9), (2, 700)])
def test_sorts_are_stable(dtype, shape):
    check(SORTS, shape, dtype, special=dtype.is_floating_point)
    check([*SORTS, lambda x, y, index: (x.long() << 31).argsort(stable=True)], shape, dtype)


def test_searchsorted():
    def search(x, y, index):
        ordered = x.sort().values
        return torch.searchsorted(ordered, y) + 100 * torch.searchsorted(ordered, y, right=True)

    check([search], dtype=torch.int64)


@pytest.mark.parametrize("shape", [(2, 3), (10, 17), (37, 41)])
def test_linear_algebra(shape):
    def root(x, **options):
        return torch.linalg.cholesky_ex(x @ x.mT + torch.eye(x.shape[1]), **options).L

    functions = [
        lambda x, y, index: torch.baddbmm(x[:, :1], y, x.mT @ y, alpha=0.01) / 100,
        lambda x, y, index: root(x) + root(y, upper=True),
        lambda x, y, index: torch.linalg.cholesky_ex(x[:, :, : x.shape[1]]).info,
        lambda x, y, index: torch.linalg.solve_triangular(root(x), y, upper=False),
        lambda x, y, index: torch.linalg.solve_triangular(root(x).mT, y.mT, upper=True, left=False),
    ]
    check(functions, shape, torch.float64)
    check([lambda x, y, index: (x / 4) @ (y.mT / 40)], shape)


def test_other_ops_are_left_to_torch():
    functions = [
        lambda x, y, index: (x + 1).erf() * y.softmax(2) + x.cummax(1).values,
        lambda x, y, index: x.tril_().half().mul(2).float() + y,
        lambda x, y, index: x.index_put_((index[0, 0, :1] * 0,), y.prod(1, True)),
        lambda x, y, index: on_host(torch.lgamma, lambda: torch.empty_like(x), x.abs() + 1),
    ]
    with torch.no_grad():
        check(functions[:3], native=False)
        check(functions[3:], native=False)


@pytest.mark.parametrize("threads", [3, 7])
def test_threads_share_runs_and_long_loops(threads, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(threads)
    check([*REDUCTIONS[4:6], *MOVES[:3], lambda x, y, index: x @ y.mT], (200, 1001), torch.float64)


@pytest.mark.parametrize(
    "reads",
    [
        lambda x, y, index: x * x.sum().item(),
        lambda x, y, index: x if x.sum() > 0 else y,
        lambda x, y, index: torch.from_numpy(np.sin(x.numpy())),
        lambda x, y, index: torch.tensor(x.tolist()),
        lambda x, y, index: x[x > 0].sum(),
    ],
)
def test_a_step_that_looks_at_values_is_refused(reads):
    with pytest.raises(UserError, match="cannot look at a tensor's values"):
        check([reads])


def test_a_step_that_changes_what_is_outside_is_refused():
    total = torch.zeros(1)
    with pytest.raises(UserError, match="keep all that changes in its state"):
        check([lambda x, y, index: total.add_(1)])


class Square(NamedTuple):
    a: torch.Tensor
    b: torch.Tensor
    c: torch.Tensor
    turns: torch.Tensor


CHANGES = [
    lambda p, q: p + q,
    lambda p, q: p.add_(q.clone()),
    lambda p, q: p.mT,
    lambda p, q: p.copy_(q.mT.clone()),
    lambda p, q: q,
    lambda p, q: p - q.amax(1, keepdim=True),
    lambda p, q: p + q.sum(2, keepdim=True),
    lambda p, q: p.gather(1, q % 5),
    lambda p, q: p.scatter_add_(2, q % 5, q.clone()),
    lambda p, q: (p[:, 1:3].mul_(3), p)[1],
    lambda p, q: torch.cat([q[:, 2:], p[:, :2]], 1),
    lambda p, q: torch.ones_like(p),
]


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(CHANGES), *[st.integers(0, 2)] * 3), max_size=10))
def test_any_order_of_writes_and_views_repeats_as_in_torch(program):
    def step(square):
        values = list(square[:3])
        for change, first, second, target in program:
            values[target] = change(values[first], values[second])
        return Square(*values, square.turns - 1), square.turns > 1

    start = Square(*torch.arange(75).view(3, 1, 5, 5) % 11, torch.tensor([3]))
    recording, expected = Recording(step, start), start
    recording.load([each.numpy() for each in start])
    recording.repeat(1, 3)
    for _ in range(3):
        expected, _ = step(Square(*(each.clone() for each in expected)))
    for found, wanted in zip(recording.arrays, expected, strict=True):
        assert found.tolist() == wanted.tolist()
