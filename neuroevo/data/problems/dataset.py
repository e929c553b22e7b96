"""What a problem hands to training: matrices in the user's units, and what their columns mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroevo.data.problems.config import System
from neuroevo.data.tables import Reading
from neuroevo.errors import require

SPLITS = ("train", "validation", "test")
MAX_ROWS = 10_000_000
MAX_INPUT_VALUES = 250_000_000  # 2 GB


@dataclass(frozen=True)
class Split:
    """Rows of one part of the data."""

    inputs: NDArray[np.float64]  # [rows, features]; for a series, column 0 is lag 1
    targets: NDArray[np.float64]  # [rows, outputs]; for classes, one column of indices
    labels: Sequence[str]  # per row: its date, or its line in the file
    weights: NDArray[np.float64] | None = None  # how much each row counts in the loss

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: NDArray[np.intp]) -> "Split":
        labels = [self.labels[row] for row in rows.tolist()]
        weights = None if self.weights is None else self.weights[rows]
        return Split(self.inputs[rows], self.targets[rows], labels, weights)


@dataclass(frozen=True)
class InputColumn:
    """How one column of a table becomes features: one per category, or else its number."""

    name: str
    categories: tuple[str, ...] = ()
    fill: float = 0.0  # stands in for an empty cell of a numeric column
    constant: bool = False  # every training row had `fill`


@dataclass(frozen=True)
class Calendar:
    """When a series has values: every `step` units, except at the steps that are `closed`."""

    unit: str  # "month", "microsecond", or "number" for a time column of plain numbers
    step: float
    cycle: int = 1  # steps in the day, week or year over which `closed` repeats
    closed: tuple[int, ...] = ()


@dataclass(frozen=True)
class Schema:
    """What a model's inputs and outputs mean. Model files store it, to read new files alike."""

    kind: str  # "series", "system" or "table"
    features: tuple[str, ...]
    targets: tuple[str, ...]
    classes: tuple[str, ...] = ()
    lags: int = 0
    columns: tuple[InputColumn, ...] = ()  # the file's columns behind `features`, but a target
    time: tuple[str, ...] = ()  # series: the time column, or those that together give the time
    calendar: Calendar | None = None
    reading: Reading = field(default_factory=Reading)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Schema":
        """The inverse of `dataclasses.asdict`, also after a trip through JSON."""
        columns = tuple(InputColumn(**_tupled(column)) for column in stored.get("columns", ()))
        calendar = Calendar(**_tupled(stored["calendar"])) if stored.get("calendar") else None
        needed = [column.name for column in columns] or stored["targets"]
        reading = Reading(**_tupled(stored.get("reading") or {"columns": needed}))
        nested = {"columns": columns, "calendar": calendar, "reading": reading}
        return cls(**_tupled({**stored, **nested}))


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    splits: dict[str, Split]  # keyed by SPLITS; a split with no rows is absent
    notes: list[str] = field(default_factory=list)  # how the file was understood
    true_coefficients: tuple[float, ...] | None = None  # of a generated signal, lag 1 first
    copied: NDArray[np.bool_] | None = None  # the test rows that equal a training row, if any do


@dataclass(frozen=True, kw_only=True)
class Record(Dataset):
    """A system's: each row has its inputs and outputs at one time."""

    problem: System
    warm_up: int


def require_size(rows: int, features: int, remedy: str) -> None:
    require(rows <= MAX_ROWS, f"{rows:,} rows are over the limit of {MAX_ROWS:,}. Use fewer.")
    require(
        rows * features <= MAX_INPUT_VALUES,
        f"{rows:,} rows of {features:,} inputs are over the limit of {MAX_INPUT_VALUES:,} values. "
        f"Use fewer rows, or {remedy}.",
    )


def _tupled(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in stored.items()}
