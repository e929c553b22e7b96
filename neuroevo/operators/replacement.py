"""Who survives."""

import torch
from torch import Tensor

from neuroevo.operators.variation import pick
from neuroevo.state import Headcounts, Population


def ranked(genomes: Tensor, losses: Tensor) -> Population:
    losses, order = losses.sort(dim=1, stable=True)
    return Population(pick(genomes, order), losses)


def replace(
    parents: Population, children: Tensor, losses: Tensor, counts: Headcounts
) -> Population:
    """The best of the kept parents and the kept children. A tie goes to the parent.

    Those two counts express every scheme: (μ, λ) keeps no parent, elitism a few, (μ + λ) all.
    """
    size = parents.losses.shape[1]
    losses, birth = _first(losses, counts.children).sort(dim=1, stable=True)
    rivals = [_first(parents.losses, counts.kept_parents), _first(losses, counts.kept_children)]
    losses, order = torch.cat(rivals, 1).sort(dim=1, stable=True)
    order = order[:, :size]
    index = torch.where(order < size, order, size + birth.gather(1, (order - size).clamp_min(0)))
    genomes = pick(torch.cat([parents.genomes, children], 1), index)
    return Population(genomes, losses[:, :size].contiguous())


def _first(losses: Tensor, count: Tensor) -> Tensor:
    """NaN, which sorts after even +inf, in place of all but each run's first `count` losses."""
    beyond = torch.arange(losses.shape[1], device=losses.device) >= count[:, None]
    return losses.masked_fill(beyond, torch.nan)
