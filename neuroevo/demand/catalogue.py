"""The sales of many products, on one calendar with no period missing."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from neuroevo.demand.periods import Anchor, spelled

SEASONS = {"D": 7, "W": 52, "M": 12, "Q": 4, "Y": 1}


class Doubt(str):
    """A note on the data that the user should check, and that the report puts first."""


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Periods are counted from the one that holds 1 January 1970, which was a Thursday.

    `ordinal % season` is the position in the season. The rows of `values` and `known` are aligned
    on each series' last period, and NaN is a value that is unknown or from before the launch.
    """

    ids: tuple[str, ...]
    freq: str
    values: NDArray[np.float64]  # [series, periods]
    ends: NDArray[np.int64]  # [series]: the ordinal of the last period
    known: dict[str, NDArray[np.float64]] = field(default_factory=dict)  # [series, periods + ahead]
    closed: tuple[int, ...] = ()  # positions in the week on which nothing is ever sold
    notes: list[str] = field(default_factory=list)
    anchor: Anchor = field(default_factory=Anchor)
    # [series, 2], if series keep different days: the periods to add, and the anchor's days
    own_days: NDArray[np.int64] | None = None
    names: tuple[str, ...] = ()  # beside ids that are codes
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each series' store, say

    @property
    def season(self) -> int:
        return SEASONS[self.freq]

    @property
    def periods(self) -> int:
        return self.values.shape[1]

    def spelled(self, ordinal: int | np.integer) -> str:
        """A period as a sentence names it."""
        return spelled(int(ordinal), self.freq, self.anchor)

    def open_periods(self, horizon: int = 0) -> NDArray[np.bool_]:
        """`[series, periods + horizon]`: False on the weekdays that are closed."""
        ends, which = np.unique(self.ends, return_inverse=True)
        ordinals = ends[:, None] + np.arange(1 - self.periods, horizon + 1)
        return ~np.isin(ordinals % self.season, self.closed)[which]

    def cut(self, periods: int) -> Self:
        """As it stood so many periods earlier. What is known in advance stays."""
        kept = max(0, self.periods - periods)
        return replace(self, values=self.values[:, :kept], ends=self.ends - periods)

    def take(self, rows: NDArray[np.integer]) -> Self:
        """These series alone."""

        def some(labels: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(labels[row] for row in rows) if labels else ()

        return replace(
            self,
            ids=some(self.ids),
            values=self.values[rows],
            ends=self.ends[rows],
            known={name: values[rows] for name, values in self.known.items()},
            own_days=None if self.own_days is None else self.own_days[rows],
            names=some(self.names),
            groups={name: some(labels) for name, labels in self.groups.items()},
        )
