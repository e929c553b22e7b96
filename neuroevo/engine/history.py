"""The statistics of every generation of a pack, on the host."""

import numpy as np


class History:
    """`[runs, generations, STATISTICS]`, NaN past the generation that a run has reached."""

    def __init__(self, table: np.ndarray) -> None:
        self._table = table
        self._length = table.shape[1]

    def table(self) -> np.ndarray:
        return np.ascontiguousarray(self._table[:, : self._length])

    def of(self, run: int, generations: int) -> np.ndarray:
        """A view of one run's rows, from generation 0 to `generations`."""
        return self._table[run, : generations + 1]

    def write(
        self, runs: np.ndarray, first: np.ndarray, count: np.ndarray, rows: np.ndarray
    ) -> None:
        """For each of `runs`, put `count` of its `rows` at generation `first`."""
        self._length = max(self._length, int((first + count).max()))
        room = self._table.shape[1]
        if self._length > room:
            more = ((0, 0), (0, max(self._length - room, room)), (0, 0))
            self._table = np.pad(self._table, more, constant_values=np.nan)
        run, row = np.nonzero(np.arange(rows.shape[1]) < count[:, None])
        self._table[runs[run], first[run] + row] = rows[run, row]
