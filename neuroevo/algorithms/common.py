"""What the algorithms share: settings as tensors, generation 0, and bounds."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from neuroevo.formulas.on_torch import formulas
from neuroevo.operators.selection import individual_keys
from neuroevo.operators.variation import first_genomes
from neuroevo.settings import AlgorithmSettings
from neuroevo.state import Box, Task


def columns(rows: Iterable[Sequence[float]], like: Tensor) -> Tensor:
    """A row of numbers for each run as `[numbers, runs]`, in the dtype and on the device given."""
    return torch.tensor(list(rows), dtype=like.dtype).T.contiguous().to(like.device)


def pack_box(runs: Sequence[AlgorithmSettings], task: Task) -> Box:
    largest = torch.finfo(task.train.inputs.dtype).max
    ends = ((*run.start_range, *(run.bounds or (-largest, largest))) for run in runs)
    return Box(*columns(ends, task.train.inputs))


def first_generation(
    box: Box, seed: Tensor, population: int, genes: int, known: Tensor | None
) -> Tensor:
    """The `known` genomes, and then random ones."""
    genomes = first_genomes(individual_keys(seed, torch.zeros_like(seed), population), genes, box)
    if known is not None:
        genomes[:, : len(known)] = clamped(known, box)
    return genomes


def clamped(genomes: Tensor, box: Box) -> Tensor:
    return formulas.clamp(genomes, box.floor[:, None, None], box.ceiling[:, None, None])


def mirrored(points: Tensor, box: Box) -> Tensor:
    """`points` folded into the bounds. Unlike a clamp, it leaves no plateau to get lost on."""
    floor, ceiling = box.floor[:, None, None], box.ceiling[:, None, None]
    width = ceiling - floor
    folded = ceiling - ((points - floor).remainder(2 * width) - width).abs()
    return torch.where((points < floor) | (points > ceiling), clamped(folded, box), points)


def each_run(function: Callable[..., Any], *tensors: Tensor) -> Tensor:
    """Batched linear algebra. A CPU goes run by run, as it rounds by the size of the batch."""
    if len(tensors[0]) == 1 or not tensors[0].is_cpu:
        return function(*tensors)
    runs = zip(*(tensor.split(1) for tensor in tensors), strict=True)
    return torch.cat([function(*run) for run in runs])
