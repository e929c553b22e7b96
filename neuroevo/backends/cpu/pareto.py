"""Fronts, crowding and hypervolume, as `operators.pareto` defines them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuroevo.backends.cpu.compiling import entry_point, kernel
from neuroevo.backends.cpu.launching import launch
from neuroevo.backends.cpu.progress import copy

SORT_WORK = 3000  # multiply-adds that take as long as sorting one point


def pareto_keys(losses: Tensor, violations: Tensor) -> Tensor:
    runs, count, objectives = losses.shape
    keys = losses.new_empty(runs, count, dtype=torch.float64)
    places = losses.new_empty(runs, objectives + 3, count, dtype=torch.int32)
    results = (
        keys,
        places,
        losses.new_empty(runs, objectives, count),
        keys.new_empty(runs, 3, count),
    )
    launch(_keys_of_runs, runs, SORT_WORK * losses.numel(), results, losses.mT, violations)
    return keys


def hypervolume(corners: Tensor) -> Tensor:
    """Of two or three sides."""
    runs, count, _ = corners.shape
    volumes, stairs = corners.new_empty(runs), corners.new_empty(runs, 2, count)
    results = volumes, stairs, torch.empty_like(stairs, dtype=torch.int32)
    launch(_volumes_of_runs, runs, SORT_WORK * runs * count, results, corners.mT)
    return volumes


@entry_point
def _keys_of_runs(
    first: int, last: int, thread: int, results: Any, losses: np.ndarray, violations: np.ndarray
) -> None:
    """`losses` are `[runs, objectives, count]`. All `results` but the keys are scratch memory."""
    objectives, keys = losses.shape[1], results[0]
    for run in range(first, last):
        places, columns, space = results[1][run], results[2][run], results[3][run]
        spare, depths, fronts = places[objectives], places[objectives + 1], places[objectives + 2]
        count = 0
        for point in range(keys.shape[1]):
            keys[run, point] = violations[run, point]
            if violations[run, point] == 0:
                places[objectives - 1, count] = point
                count += 1
        for loss in range(objectives - 1, -1, -1):  # which ends in lexicographic order
            copy(places[min(loss + 1, objectives - 1)], places[loss])
            _sort(places[loss][:count], losses[run, loss], spare)
        order = places[0][:count]
        for loss in range(1, objectives):
            for rank in range(count):
                columns[loss, rank] = losses[run, loss, order[rank]]
        if objectives == 2:
            _depths_of_two(columns[1], depths[:count], columns[0])
        else:
            _depths(columns, depths[:count], spare)
        for rank in range(count):
            fronts[order[rank]] = depths[rank]
        for loss in range(objectives):
            end = objectives + 1.0
            ends = (end if loss else np.inf, end)
            _add_gaps(
                losses[run, loss], places[loss][:count], fronts, ends, space, spare, keys[run]
            )
        for point in order:
            keys[run, point] = -1 / (1 + fronts[point] + 1 / (2 + keys[run, point]))


@kernel
def _depths_of_two(second: np.ndarray, depths: np.ndarray, least: np.ndarray) -> None:
    """Each front's latest point is its least, and those rise from front to front."""
    deepest = 0
    for point in range(len(depths)):
        depth = depths[point] = _at_most(least, deepest, second[point])
        least[depth] = second[point]
        deepest = max(deepest, depth + 1)


@kernel
def _depths(columns: np.ndarray, depths: np.ndarray, spare: np.ndarray) -> None:
    """A point is one deeper than the deepest that beats it. The inner loops are vectorised."""
    none, second, third = np.int32(-1), columns[1], columns[2]
    for point in range(len(depths)):
        rivals = depths
        for loss in range(3, len(columns)):
            values, own = columns[loss], columns[loss, point]
            for other in range(point):
                spare[other] = rivals[other] | -np.int32(values[other] > own)
            rivals = spare
        deepest, y, z = none, second[point], third[point]
        for other in range(point):
            is_worse = (second[other] > y) | (third[other] > z)
            deepest = max(deepest, np.int32(rivals[other] | -np.int32(is_worse)))
        depths[point] = deepest + 1


@kernel
def _add_gaps(
    values: np.ndarray,
    order: np.ndarray,
    fronts: np.ndarray,
    ends: tuple[float, float],
    space: np.ndarray,
    latest: np.ndarray,
    crowding: np.ndarray,
) -> None:
    """Add the distance between each point's neighbours in its front, as a share of its span."""
    lows, highs, before = space[0], space[1], space[2]
    for point in order:
        highs[fronts[point]], latest[fronts[point]] = values[point], -1
    for point in order:
        front, value = fronts[point], np.float64(values[point])
        last = latest[front]
        if last < 0:
            lows[front], before[front] = value, np.nan
            crowding[point] += ends[0]
        else:
            if highs[front] > lows[front] and not np.isnan(before[front]):
                crowding[last] += (value - before[front]) / (highs[front] - lows[front])
            before[front] = values[last]
        latest[front] = point
    for point in order:
        if latest[fronts[point]] == point and not np.isnan(before[fronts[point]]):
            crowding[point] += ends[1]


@entry_point
def _volumes_of_runs(first: int, last: int, thread: int, results: Any, corners: np.ndarray) -> None:
    """`corners` are `[runs, sides, count]`. A plane sweeps down the last side."""
    volumes, stairs, places = results
    for run in range(first, last):
        order, xs, ys = places[run, 0], stairs[run, 0], stairs[run, 1]
        x, y, levels = corners[run, 0], corners[run, 1], corners[run, -1]
        for point in range(len(order)):
            order[point] = point
        _sort(order, levels, places[run, 1])
        steps, area, volume = 0, 0.0, 0.0
        for rank in range(len(order) - 1, -1, -1):
            point = order[rank]
            if corners.shape[1] == 2:
                area = max(area, x[point])
            else:
                steps, more = _covered(xs, ys, steps, x[point], y[point])
                area += more
            volume += area * (levels[point] - (levels[order[rank - 1]] if rank else 0.0))
        volumes[run] = volume


@kernel
def _covered(xs: np.ndarray, ys: np.ndarray, steps: int, x: float, y: float) -> tuple[int, float]:
    """Add a corner to stairs whose `xs` rise and `ys` fall. Returns their steps and its area."""
    first = after = _at_most(xs, steps, x)
    edge, height, area = x, ys[after] if after < steps else 0.0, 0.0
    if height >= y:
        return steps, area
    while first and ys[first - 1] <= y:
        first -= 1
        area += (edge - xs[first]) * (y - height)
        edge, height = xs[first], ys[first]
    area += (edge - (xs[first - 1] if first else 0.0)) * (y - height)
    shift = first + 1 - after
    if shift:
        for step in range(steps - 1, after - 1, -1) if shift > 0 else range(after, steps, 1):
            xs[step + shift], ys[step + shift] = xs[step], ys[step]
    xs[first], ys[first] = x, y
    return steps + shift, area


@kernel
def _at_most(rising: np.ndarray, count: int, value: float) -> int:
    """How many of the first `count` are at most `value`."""
    low = 0
    while low < count:
        middle = (low + count) // 2
        low, count = (middle + 1, count) if rising[middle] <= value else (low, middle)
    return low


@kernel
def _sort(order: np.ndarray, keys: np.ndarray, spare: np.ndarray) -> None:
    """A stable merge sort of places. Numba's own allocates."""
    count, width = len(order), 1
    while width < count:
        for start in range(0, count, 2 * width):
            left, right = start, min(start + width, count)
            middle, end = right, min(start + 2 * width, count)
            while left < middle and right < end:
                one, other = np.uint32(order[np.uint32(left)]), np.uint32(order[np.uint32(right)])
                later = keys[other] < keys[one]
                spare[np.uint32(left + right - middle)] = other if later else one
                left, right = left + (not later), right + later
            for place in range(left + right - middle, end):
                spare[place] = order[place - end + middle] if left < middle else order[place]
        copy(spare, order)
        width *= 2
