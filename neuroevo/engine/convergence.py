"""Whether a search has converged, from its population alone, whatever the losses' scale."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from neuroevo.operators.replacement import ascending

TOLERANCE = 1e-12  # of a loss or a distance, or a few roundings if that is more
HOPELESS = 1e-3  # of the way to the champion, which saves polishing a worse optimum
SETTLED, STAGNANT = 10, 120  # generations without progress, beside 30 × genes / population


class Convergence(NamedTuple):
    """Since the search last started."""

    records: Tensor  # [runs, 2]: the lowest that the best and the median loss have been
    widest: Tensor  # that the population has been
    idle: Tensor  # generations since either record fell
    reached: Tensor


def unconverged(runs: int, task: Any) -> Convergence:
    records = torch.full((runs, 2), torch.inf, dtype=task.loss_dtype, device=task.device)
    zeros = (records.new_zeros(runs, dtype=kind) for kind in (task.dtype, torch.int64, torch.bool))
    return Convergence(records, *zeros)


def watch(before: Convergence, state: Any, champion_loss: Tensor) -> Convergence:
    size, genes = state.genomes.shape[1:]
    losses = ascending(state.losses)[0]
    losses = torch.stack([losses[:, 0], losses[:, size // 2]], 1)
    rounding = max(TOLERANCE, 4 * torch.finfo(losses.dtype).eps) * losses.abs()
    behind = (losses[:, 0] - champion_loss).clamp_min(0)
    raised = losses + rounding + HOPELESS * behind[:, None]
    width = (state.genomes[:, 0] - state.genomes[:, -1]).abs().amax(1)
    # Near an optimum of 0 at 0, losses would go on falling until they underflow.
    collapsed = width < TOLERANCE * before.widest
    fell = raised < before.records
    idle = torch.where(fell.any(1) & ~collapsed, 0, before.idle + 1)
    flat = (losses[:, 1] <= raised[:, 0]) & (losses[:, 0] < torch.inf)
    reached = idle >= torch.where(collapsed | flat, SETTLED, STAGNANT) + 30 * genes // size
    records = torch.where(fell, losses, before.records)
    return Convergence(records, width.maximum(before.widest), idle, reached)
