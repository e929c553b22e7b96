"""Sales as a flat list, which every layout comes down to."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from neuroevo.demand.periods import Days


@dataclass(frozen=True)
class Entries:
    """`series` and `day` index `ids` and `days`, which may be unsorted and may repeat."""

    ids: list[str]
    days: Days
    cite_day: Callable[[int], str]  # where the table first has one of `days`
    series: NDArray[np.integer]
    day: NDArray[np.integer]
    values: NDArray[np.float64]  # NaN for an empty cell
    known: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    stockouts: NDArray[np.bool_] | None = None
    numbered: bool = False  # `days` are the first days of periods that the table only numbers
    names: list[str] = field(default_factory=list)  # one for each of `ids`, or none
    groups: dict[str, list[str]] = field(default_factory=dict)  # likewise
