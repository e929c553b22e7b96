"""The best genome in each cell of a grid of measures."""

from typing import NamedTuple

from neuroevo.lazy import Tensor, torch
from neuroevo.operators.variation import pick


class Elites(NamedTuple):
    """They change in place, since a generation touches few of the cells."""

    elites: Tensor  # [runs, cells, genes]
    elite_losses: Tensor  # [runs, cells, numbers]: the loss, +inf if it is empty, and the measures
    filled: Tensor  # [runs, cells]: those that have an elite, in the order of filling; then zeros
    coverage: Tensor  # [runs]: how many those are
    qd_score: Tensor  # [runs], in float64: the sum of how far they are below the reference
    reference: Tensor  # [runs, 1]


def no_elites(genomes: Tensor, losses: Tensor, cells: int, reference: Tensor) -> Elites:
    runs = len(genomes)
    return Elites(
        genomes.new_zeros(runs, cells, genomes.shape[2]),
        losses.new_full((runs, cells, losses.shape[2]), torch.inf),
        losses.new_zeros(runs, cells, dtype=torch.int64),
        losses.new_zeros(runs, dtype=torch.int64),
        losses.new_zeros(runs, dtype=torch.float64),
        reference,
    )


def coordinates(losses: Tensor, grid: Tensor) -> Tensor:
    """`[runs, count, measures]`. A measure past its range counts in the cell at that edge."""
    low, high, cells = grid.split(1, 1)
    return ((losses[:, :, 1:] - low) * cells / (high - low)).clamp_min(0).minimum(cells - 1).long()


def winners(loss: Tensor, cell: Tensor, cells: int) -> Tensor:
    """For each candidate, the place of the first of the best in its cell."""
    return _first_that(loss == _least(loss, cell, cells), cell, cells)


def insert(archive: Elites, genomes: Tensor, losses: Tensor, cell: Tensor) -> None:
    """Each candidate in turn takes its cell, if it is better than the elite there."""
    loss, (_, cells) = losses[:, :, 0], archive.filled.shape
    place, old = torch.arange(loss.shape[1], device=loss.device), archive.elite_losses[:, :, 0]
    old, winner = old.gather(1, cell), winners(loss, cell, cells)

    fills = old.isinf() & (_first_that(loss.isfinite(), cell, cells) == place)
    ends = archive.coverage[:, None] + fills.cumsum(1)
    archive.filled.scatter_add_(1, (ends - 1).clamp_min(0), cell * fills)
    archive.coverage.copy_(ends[:, -1])
    now, before = ((archive.reference.double() - each).clamp_min(0) for each in (loss, old))
    archive.qd_score.add_(((now - before).clamp_min(0) * (winner == place)).sum(1))

    # All candidates of a cell write the same, so their order does not matter.
    wins = (loss.gather(1, winner) < old)[:, :, None]
    for kept, new in ((archive.elites, genomes), (archive.elite_losses, losses)):
        rows = torch.where(wins, pick(new, winner), pick(kept, cell))
        kept.scatter_(1, cell[:, :, None].expand_as(rows), rows)


def _first_that(holds: Tensor, cell: Tensor, cells: int) -> Tensor:
    count = holds.shape[1]
    return _least(torch.arange(count, device=cell.device).where(holds, count), cell, cells)


def _least(values: Tensor, cell: Tensor, cells: int) -> Tensor:
    least = values.new_empty(len(values), cells)
    return least.scatter_reduce_(1, cell, values, "amin", include_self=False).gather(1, cell)
