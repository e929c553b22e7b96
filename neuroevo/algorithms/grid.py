"""What the searches that fill a grid of measures share."""

import math
from collections import namedtuple
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from neuroevo.algorithms.base import Algorithm, Generation, Solutions, Usage
from neuroevo.algorithms.sets import SetSearch, numbered
from neuroevo.errors import as_plain_values, is_number, require, require_integer, require_positive
from neuroevo.lazy import Tensor, np, torch
from neuroevo.operators.archives import Elites, coordinates, no_elites, winners
from neuroevo.operators.pareto import beyond_the_worst
from neuroevo.operators.variation import pick

MAX_MEASURES, MAX_CELLS = 16, 1 << 24
COPIES = 4  # of an archive: its own, a block's, and a snapshot's state and result

# `genomes` and `losses` are the latest generation, with the best so far in place of a worse first.
GridState = namedtuple("GridState", ["genomes", "losses", *Elites._fields])  # type: ignore[misc]


@dataclass(frozen=True, kw_only=True)
class Grid(SetSearch):
    """A score is a loss and then its `measures`, each with a range that is cut into `cells`."""

    State = GridState
    STATISTICS = ("qd_score", "coverage")
    capturable = True
    VARYING = ("step",)

    grid: ClassVar[Tensor]
    strides: ClassVar[Tensor]  # [runs, 1, measures], from coordinates to a cell

    measures: Sequence[Any] | None = None
    cells: int | Sequence[int] = 50
    reference: float | None = None
    step: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        given = self.measures
        as_plain_values(self, measures=(given,) if _is_range(given) else given)
        require(
            isinstance(self.measures, tuple)
            and 0 < len(self.measures) <= MAX_MEASURES
            and all(map(_is_range, self.measures)),
            f"algorithm.measures={given} must be a low and a high for each of 1 to {MAX_MEASURES} "
            "measures, such as [[0,1],[-5,5]].",
        )
        require(
            len(self._sides) == len(self.measures or ()),
            f"algorithm.cells={self.cells} must be one number, or one for each measure.",
        )
        for side in self._sides:
            require_integer("algorithm.cells", side, 1)
        require(
            self.size <= MAX_CELLS,
            f"algorithm.cells={self.cells} makes a grid of {self.size:,} cells, and the limit is "
            f"{MAX_CELLS:,}.",
        )
        require(
            self.reference is None or is_number(self.reference),
            f"algorithm.reference={self.reference} must be a number.",
        )
        if self.step is not None:
            require_positive("algorithm.step", self.step)

    @classmethod
    def pack(cls, runs: Sequence[Self], task: Any) -> Algorithm:
        sides, grid = runs[0]._sides, runs[0]._grid
        strides = [[math.prod(sides[place + 1 :]) for place in range(len(sides))]]
        own = {
            "grid": torch.tensor([grid] * len(runs), dtype=torch.float64, device=task.device),
            "strides": torch.tensor([strides] * len(runs), device=task.device),
        }
        return super().pack(runs, task).with_attributes(**own)

    @property
    def size(self) -> int:
        return math.prod(self._sides)

    def continues(self, found: Any) -> bool:
        return np.array_equal(found.grid, self._grid) and super().continues(found)

    def check_numbers(self, numbers: int) -> None:
        require(
            numbers == 1 + len(self._sides),
            f"algorithm={self.name} needs a loss and then a number for each of its "
            f"{len(self._sides)} algorithm.measures, but a candidate has {numbers:,} in all. "
            "Return a tuple of them from a function, or as the cost of a simulator's step.",
        )

    def check_size(self, genes: int, room: int) -> int:
        needed = COPIES * self.size * (genes + 2 * len(self._sides) + 6)
        require(
            needed <= room,
            f"An archive of {self.size:,} cells of {genes:,} genes needs {needed / room:,.1f} "
            "times the device's memory. Use fewer algorithm.cells.",
        )
        return needed + super().check_size(genes, room - needed)

    def usage(self) -> Usage:
        return Usage(None, 0)

    def init(self, genomes: Tensor, losses: Tensor, generation: Generation) -> Any:
        reference = beyond_the_worst(losses[:, :, :1])
        if self.reference is not None:
            reference.fill_(self.reference)
        archive = no_elites(genomes, losses, self.size, reference)
        generation.backend.insert(archive, genomes, losses, self.cell_of(losses))
        return GridState._make([genomes, losses, *archive])

    def added(self, state: Any, genomes: Tensor, losses: Tensor, generation: Generation) -> Any:
        """A `GridState` with these candidates in the archive."""
        archive = Elites(*(getattr(state, name) for name in Elites._fields))
        require(
            archive.filled.shape[1] == self.size,
            f"The saved archive has {archive.filled.shape[1]:,} cells, not {self.size:,}. "
            "Resume with the algorithm.cells that made it.",
        )
        if generation.running is not None:
            losses = losses.where(generation.running[:, None, None], torch.inf)
        generation.backend.insert(archive, genomes, losses, self.cell_of(losses))
        best = state.losses[:, :, 0].argmin(1, keepdim=True)
        stays = pick(state.losses, best)[:, :, :1] < losses[:, :1, :1]
        latest = (
            torch.cat([pick(old, best).where(stays, new[:, :1]), new[:, 1:]], 1)
            for old, new in ((state.genomes, genomes), (state.losses, losses))
        )
        return GridState._make([*latest, *archive])

    def cell_of(self, losses: Tensor) -> Tensor:
        return (coordinates(losses, self.grid) * self.strides).sum(2)

    def any_elites(self, state: Any, generation: Generation, count: int) -> Tensor:
        places = generation.uniform(1, count)[:, 0].double() * state.coverage[:, None]
        return pick(state.elites, state.filled.gather(1, places.long()))

    def statistics(self, state: Any, generation: Generation) -> Tensor:
        return torch.stack([state.qd_score, state.coverage.double() / self.size], 1)

    def solutions(self, state: Any) -> Solutions:
        names = ("loss", *numbered("measure", len(self._sides)))
        return Solutions(state.elites, state.elite_losses, names, state.reference, self.grid)

    def chosen(self, losses: Tensor, backend: Any) -> Tensor:
        loss, place = losses[:, :, 0], torch.arange(losses.shape[1], device=losses.device)
        return (winners(loss, self.cell_of(losses), self.size) == place) & loss.isfinite()

    @property
    def _grid(self) -> list[tuple[Any, ...]]:
        return [*zip(*self.measures or (), strict=True), self._sides]

    @property
    def _sides(self) -> tuple[Any, ...]:
        cells = self.cells
        return cells if isinstance(cells, tuple) else (cells,) * len(self.measures or ())


def _is_range(ends: Any) -> bool:
    is_pair = isinstance(ends, tuple) and len(ends) == 2 and all(map(is_number, ends))
    return is_pair and ends[0] < ends[1]
