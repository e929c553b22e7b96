"""Where genes start, how far they may go, and the size of their steps."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeAlias

from neuroevo.algorithms.integers import whole_genes
from neuroevo.errors import UserError, as_plain, require
from neuroevo.formulas.on_torch import formulas
from neuroevo.lazy import Tensor, np, torch
from neuroevo.state import Box

Interval: TypeAlias = Any  # (low, high), each one number or one per gene

HEADROOM = 1024  # below the largest float, so that no sum of a few genes overflows


def check_interval(key: str, given: Any, within: Interval | None = None) -> Interval | None:
    """`given` as (low, high). It may also be a pair for each gene, as in SciPy."""
    if given is None:
        return None
    ends = as_plain(given)
    is_pairs = isinstance(ends, tuple) and all(isinstance(e, tuple) and len(e) == 2 for e in ends)
    if is_pairs and any(None in each for each in ends):  # which is SciPy's word for no bound
        signed = ([-math.inf if a is None else a, math.inf if b is None else b] for a, b in ends)
        return check_interval(key, tuple(zip(*signed, strict=True)), within)
    as_in_scipy = is_pairs and isinstance(given, list) and isinstance(given[0], tuple)
    if is_pairs and len(ends) == 2 and (as_in_scipy or hasattr(given, "shape")):
        turned = tuple(zip(*ends, strict=True))
        require(
            not (_rises(ends) and _rises(turned)) or turned == ends,
            f"algorithm.{key}={given} can be read in two ways. Give the lows and then the highs, "
            f"as in ({list(turned[0])}, {list(turned[1])}).",
        )
    if is_pairs and ends and not (len(ends) == 2 and _rises(ends)):
        ends = tuple(zip(*ends, strict=True))
    try:
        low, high = np.broadcast_arrays(*(np.array(end, float) for end in ends))
        valid = all(
            (
                low.ndim <= 1 and not any(isinstance(end, str | bool) for end in ends),
                (low <= high).all() and (low < high).any(),
                (low < math.inf).all() and (high > -math.inf).all(),
                key == "bounds" or np.isfinite([low, high]).all(),
            )
        )
    except (TypeError, ValueError):
        valid = False
    if not valid:
        raise UserError(
            f"algorithm.{key}={given} must be two numbers, the lower first, such as [-1,1], or "
            "two lists with a number per gene."
        )
    if within and len({low.size, np.size(within[0])} - {1}) < 2:  # or the sizes are refused later
        require(
            (low <= within[1]).all() and (high >= within[0]).all(),
            f"algorithm.{key}={given} lies outside algorithm.bounds. Leave it out, and the search "
            "starts across the bounds.",
        )
    return as_plain([low, high])


def pack_box(runs: Sequence[Any], task: Any) -> Box:
    dtype = np.dtype(str(task.dtype).removeprefix("torch."))
    whole = whole_genes(runs[0].integers, task.genes)
    one_box = cache(
        lambda start, bounds: _box(start, bounds, runs[0].START, task.is_network, whole, dtype)
    )
    boxes = np.stack(
        np.broadcast_arrays(*(one_box(run.start_range, run.bounds) for run in runs)), 1
    )
    return Box(*torch.from_numpy(boxes[:, :, None]).contiguous().to(task.device))


def clamped(genomes: Tensor, box: Box) -> Tensor:
    return formulas.mutations.clamp(genomes, box.floor, box.ceiling)


def shrunk_by_inputs(genomes: Tensor, layers: Sequence[Any], box: Box) -> Tensor:
    """In place: random weights shrink with a unit's inputs, so that no layer starts saturated."""
    least = clamped(torch.zeros_like(genomes[:, :1]), box)
    for layer in layers:
        own = (..., slice(layer.offset, layer.end))
        genomes[own] = least[own] + (genomes[own] - least[own]) * layer.inputs**-0.5
    return genomes


def mirrored(points: Tensor, box: Box) -> Tensor:
    """`points` folded into the bounds. Unlike a clamp, it leaves no plateau to get lost on."""
    inside, period = clamped(points, box), 2 * (box.ceiling - box.floor)
    beyond = points - inside
    depth = beyond.abs().fmod_(period).nan_to_num_()  # a fixed gene has no period
    return inside.sub_(torch.minimum(depth, period - depth).copysign_(beyond))


def farthest(like: Tensor) -> float:
    return torch.finfo(like.dtype).max / HEADROOM


def _rises(ends: Any) -> bool:
    return all(isinstance(a, int | float) and a < b for a, b in zip(*ends, strict=True))


def _box(
    start: Interval, bounds: Interval, usual: Interval, is_network: bool, whole: Any, dtype: Any
) -> Any:
    """The fields of `Box` for one run, as `[5, genes or 1]`."""
    far, usual_width = float(np.finfo(dtype).max) / HEADROOM, usual[1] - usual[0]
    floor, ceiling = np.clip(bounds or (-far, far), -far, far).reshape(2, -1)
    floor, ceiling = np.where(whole, [np.ceil(floor), np.floor(ceiling)], [floor, ceiling])
    require(
        (floor <= ceiling).all(),
        "algorithm.bounds holds no whole number for one of the genes in algorithm.integers.",
    )
    if start:
        low, high = (np.clip(end, floor, ceiling) for end in start)
    else:
        # The usual range, moved inside the bounds, and as wide as they are far from zero.
        nearest = np.clip(0, floor, ceiling)
        width = np.maximum(usual_width, abs(nearest))
        low = np.maximum(floor, np.minimum(usual[0], ceiling - width))
        high = np.minimum(ceiling, low + width)
        across = (floor > -far) & (ceiling < far) & ((nearest != 0) | (not is_network))
        low, high = np.where(across, floor, low), np.where(across, ceiling, high)
    exact = 2 ** (np.finfo(dtype).nmant + 1)
    require(
        not (whole & (np.maximum(-low, high) > exact)).any(),
        f"A gene in algorithm.integers starts beyond ±{exact:,}, where {dtype} skips whole "
        "numbers. Use narrower algorithm.bounds"
        + ", or dtype=float64" * (dtype != "float64")
        + ".",
    )
    low, high = low - whole / 2, high + whole / 2  # so that rounding is fair to the ends
    follows = (high > low) & (not (is_network and start))
    box = np.stack(np.broadcast_arrays(low, high, floor, ceiling, (high - low) / usual_width))
    box[4] = np.where(follows, box[4], 1)
    rounded = box.astype(dtype)
    # The bounds round inwards, or a candidate could lie just outside the user's.
    lowest = np.where(rounded[2] < box[2], np.nextafter(rounded[2], np.inf), rounded[2])
    highest = np.where(rounded[3] > box[3], np.nextafter(rounded[3], -np.inf), rounded[3])
    rounded[2:4] = np.where(lowest <= highest, [lowest, highest], rounded[2:4])
    return rounded
