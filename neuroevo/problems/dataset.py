"""What a problem hands to training: matrices in the user's units, and what their columns mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Split:
    """Rows of one part of the data."""

    inputs: NDArray[np.float64]  # [rows, features]; for a series, column 0 is lag 1
    targets: NDArray[np.float64]  # [rows, outputs]; for classes, one column of indices
    labels: Sequence[str]  # per row: its date, or its line in the file

    def __len__(self) -> int:
        return len(self.inputs)


@dataclass(frozen=True)
class InputColumn:
    """How one column of a table becomes features: one per category, or else its number."""

    name: str
    categories: tuple[str, ...] = ()
    fill: float = 0.0  # stands in for an empty cell of a numeric column


@dataclass(frozen=True)
class Schema:
    """What a model's inputs and outputs mean. Model files store it, to read new files alike."""

    kind: str  # "series" or "table"
    features: tuple[str, ...]
    targets: tuple[str, ...]
    classes: tuple[str, ...] = ()
    lags: int = 0
    columns: tuple[InputColumn, ...] = ()  # table: the file's columns behind `features`
    time: str | None = None  # series: the time column
    period: str | None = None  # series: the time between values, such as "7 days"

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Schema":
        """The inverse of `dataclasses.asdict`, also after a trip through JSON."""
        columns = tuple(InputColumn(**_tupled(column)) for column in stored.get("columns", ()))
        return cls(**_tupled(stored) | {"columns": columns})


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    splits: dict[str, Split]  # keyed by SPLITS; a split with no rows is absent
    notes: list[str] = field(default_factory=list)  # how the file was understood
    true_coefficients: tuple[float, ...] | None = None  # of a generated signal, lag 1 first


def _tupled(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in stored.items()}
