"""A result that is a set: a front of trade-offs, or an archive with the best of each kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from neuroevo.engine.snapshot import Snapshot
from neuroevo.errors import require
from neuroevo.lazy import torch
from neuroevo.operators import archives, pareto

MOST_GENES_IN_TABLE = 2_000_000  # of all solutions together


@dataclass(frozen=True, repr=False)
class SolutionSet:
    """Solutions in order of their first loss."""

    KIND: ClassVar[str]
    WORTH: ClassVar[str]

    genomes: np.ndarray
    numbers: np.ndarray  # [solutions, numbers]: the whole of each score
    names: tuple[str, ...]
    reference: np.ndarray  # the losses at which a solution is worth nothing
    validation: np.ndarray | None  # as `numbers`
    grid: np.ndarray | None  # of an archive, [3, measures]: lows, highs and cells
    model: Any  # a Model, if the genomes are a network's

    @staticmethod
    def of(snapshot: Snapshot, model: Any = None) -> "SolutionSet | None":
        if not snapshot.has_set:
            return None
        return SolutionSet.collected(snapshot.outcome, snapshot.labels["numbers"], model)

    @staticmethod
    def collected(
        outcome: Mapping[str, np.ndarray], names: Sequence[str], model: Any = None
    ) -> "SolutionSet":
        found = {key.removeprefix("set."): array for key, array in outcome.items()}
        order = np.lexsort(found["losses"].T[::-1])
        rows = {
            key: found[key][order]
            for key in ("genomes", "losses", "validation_losses")
            if key in found
        }
        return (Archive if "grid" in found else Front)(
            rows["genomes"],
            rows["losses"],
            tuple(names),
            found["reference"],
            rows.get("validation_losses"),
            found.get("grid"),
            model,
        )

    @classmethod
    def required(cls, found: "SolutionSet | None") -> Self:
        if not isinstance(found, cls):
            raise AttributeError(
                f"This search has no {cls.KIND}. algorithm=nsga2 finds a front, and map_elites and "
                "cma_mae an archive."
            )
        return found

    def __len__(self) -> int:
        return len(self.genomes)

    def __repr__(self) -> str:
        figures = "".join(f", {name}={value:.6g}" for name, value in self.statistics().items())
        return f"{type(self).__name__}({len(self):,} solutions{figures})"

    def statistics(self) -> dict[str, float]:
        """The first says how good it is, and higher is better."""
        raise NotImplementedError

    @property
    def uncounted(self) -> int:
        """How many have a loss that is not below the reference, and so are worth nothing."""
        return int((self.numbers[:, : len(self.reference)] >= self.reference).any(1).sum())

    def doubts(self) -> list[str]:
        if 2 * self.uncounted <= len(self):
            return []
        worst = self.numbers[:, : len(self.reference)].max(0)
        return [
            f"{self.uncounted:,} of the {self.KIND}'s {len(self):,} solutions add nothing to its "
            f"{self.WORTH}, as their losses are not below the reference, "
            f"{_listed(self.reference)}. Give an algorithm.reference above {_listed(worst)}."
        ]

    def against(self, reference: Any) -> Self:
        """The same solutions, measured from another reference."""
        given = np.atleast_1d(np.asarray(reference, float))
        require(
            given.shape == self.reference.shape and np.isfinite(given).all(),
            f"The reference must have a number for each of {len(self.reference)} losses.",
        )
        return replace(self, reference=given)

    def models(self) -> list[Any]:
        require(self.model, "Only a network has models. The genomes are in `genomes`.")
        return [replace(self.model, genome=genome) for genome in self.genomes]

    def table(self) -> list[list[str]]:
        """A header, and each solution's score, its score in validation, and its genes."""
        names, parts = list(self.names), [self.numbers]
        if self.validation is not None:
            names += [f"validation {name}" for name in self.names]
            parts.append(self.validation)
        if self.genomes.size <= MOST_GENES_IN_TABLE:
            names += [f"gene {gene}" for gene in range(self.genomes.shape[1])]
            parts.append(self.genomes)
        return [names, *np.hstack([part.astype(str) for part in parts]).tolist()]


class Front(SolutionSet):
    """Those that meet the constraints, and that no other beats in every loss."""

    KIND, WORTH = "front", "hypervolume"

    @property
    def losses(self) -> np.ndarray:
        return self.numbers[:, : len(self.reference)]

    @property
    def constraints(self) -> np.ndarray:
        return self.numbers[:, len(self.reference) :]

    @property
    def hypervolume(self) -> float:
        return worth(self.losses, self.reference)

    def statistics(self) -> dict[str, float]:
        return {"hypervolume": self.hypervolume}


class Archive(SolutionSet):
    """The best in each cell that has any."""

    KIND, WORTH = "archive", "QD score"
    grid: np.ndarray

    @property
    def losses(self) -> np.ndarray:
        return self.numbers[:, 0]

    @property
    def measures(self) -> np.ndarray:
        return self.numbers[:, 1:]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(int, self.grid[2]))

    @property
    def cells(self) -> np.ndarray:
        """`[solutions, measures]`: where each lies in the grid."""
        numbers, grid = torch.tensor(self.numbers[None]), torch.tensor(self.grid[None])
        return archives.coordinates(numbers, grid)[0].numpy()

    @property
    def heat_map(self) -> np.ndarray:
        """Each cell's loss, with an axis for each measure, and NaN where it is empty."""
        losses = np.full(self.shape, np.nan)
        losses[tuple(self.cells.T)] = self.losses
        return losses

    @property
    def qd_score(self) -> float:
        return worth(self.numbers[:, :1], self.reference)

    @property
    def coverage(self) -> float:
        return len(self) / float(self.grid[2].prod())

    def statistics(self) -> dict[str, float]:
        return {"qd_score": self.qd_score, "coverage": self.coverage}


def worth(losses: np.ndarray, reference: np.ndarray) -> float:
    """Of `[solutions, losses]`: the hypervolume of several losses, or the QD score of one."""
    gains = pareto.gains(torch.tensor(losses[None]), torch.tensor(reference[None]))
    return float(pareto.hypervolume(gains) if len(reference) > 1 and len(losses) else gains.sum())


def common_reference(sets: Sequence[np.ndarray]) -> np.ndarray:
    """One that lies beyond all these losses."""
    losses = torch.tensor(np.concatenate(sets)[None])
    return pareto.beyond_the_worst(losses)[0].numpy()


def _listed(losses: np.ndarray) -> str:
    numbers = ",".join(f"{loss:.6g}" for loss in losses)
    return f"[{numbers}]" if len(losses) > 1 else numbers
