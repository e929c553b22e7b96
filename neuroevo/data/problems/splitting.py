"""Gives each row its part: an index into `SPLITS`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from neuroevo.data.problems.dataset import SPLITS, Split
from neuroevo.errors import UserError, require

if TYPE_CHECKING:
    from neuroevo.data.tables.column import Column

Parts = NDArray[np.intp]

_WORDS = (
    "train training entrenamiento treino treinamento",
    "validation valid val dev validación validacion validação validacao",
    "test testing prueba teste",
)
_PART_OF = {word: part for part, words in enumerate(_WORDS) for word in words.split()}


def in_order(rows: int, validation: float, test: float, values: int | None = None) -> Parts:
    """Training rows first and test rows last. A share above 0 gets at least one row.

    A series' shares are of its `values`, so that any number of lags is judged on the same periods.
    """
    held = [max(1, round((values or rows) * share)) if share else 0 for share in (validation, test)]
    require(
        rows > sum(held),
        f"There are too few rows ({rows}) to hold out problem.validation={validation} and "
        f"problem.test={test}. Lower them, or add rows.",
    )
    return np.repeat(np.arange(3), [rows - sum(held), *held])


def shuffled(groups: NDArray[np.intp], validation: float, test: float, seed: int) -> Parts:
    """Random parts in which every group has its share, and at least one training row."""
    order = np.random.default_rng(seed).permutation(len(groups))
    order = order[np.argsort(groups[order], kind="stable")]
    sizes = np.bincount(groups)
    rank = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    # Each group is spread evenly over [0, 1], so any stretch of that range is a fair sample.
    place = np.where(rank == 0, 0, (rank + 0.5) / np.repeat(sizes, sizes))
    parts = np.empty(len(groups), np.intp)
    parts[order[np.argsort(place, kind="stable")]] = in_order(len(groups), validation, test)
    return parts


def names_splits(words: Sequence[str]) -> bool:
    return len(words) > 1 and all(word.lower() in _PART_OF for word in words)


def from_column(column: "Column") -> Parts:
    words, index = column.distinct()
    parts = np.array([_PART_OF.get(word.lower(), -1) for word in words])[index]
    if (parts < 0).any():
        raise UserError(
            f"{column.cite(parts.argmin())}, names no split. Write train, validation or test."
        )
    require((parts == 0).any(), f"No usable row has train in column {column.name}. Mark some.")
    return parts


def in_time_order(column: "Column") -> Parts:
    parts = from_column(column)
    if (back := np.flatnonzero(np.diff(parts) < 0)).size:
        raise UserError(
            f"{column.cite(back[0] + 1)}, comes after {SPLITS[parts[back[0]]]} rows. A "
            "series must run train, validation, test in time order."
        )
    return parts


def divide(rows: Split, parts: Parts) -> dict[str, Split]:
    members = {name: np.flatnonzero(parts == part) for part, name in enumerate(SPLITS)}
    return {name: rows.take(index) for name, index in members.items() if len(index)}
