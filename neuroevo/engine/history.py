"""The statistics of every generation of a pack, on the host."""

from collections.abc import Sequence

import numpy as np


class History:
    """A table `[generations, STATISTICS]` per run, to which rows are only ever added."""

    def __init__(self, tables: Sequence[np.ndarray], dtype: np.dtype) -> None:
        self._lengths = np.array([len(table) for table in tables])
        shape = (len(tables), self._lengths.max(), tables[0].shape[1])
        self._tables = np.zeros(shape, dtype)
        for own, table in zip(self._tables, tables, strict=True):
            own[: len(table)] = table

    def __getitem__(self, run: int) -> np.ndarray:
        return self._tables[run, : self._lengths[run]]

    def extend(self, runs: np.ndarray, rows: np.ndarray, counts: np.ndarray) -> None:
        """Add the first `counts` of `rows`, `[runs, generations, STATISTICS]`, to these `runs`."""
        places = self._lengths[runs, None] + np.arange(rows.shape[1])
        count, room, width = (old := self._tables).shape
        if (needed := places.max(initial=0) + 1) > room:
            self._tables = np.zeros((count, 2 * needed, width), old.dtype)
            self._tables[:, :room] = old
        self._tables[runs[:, None], places] = rows
        self._lengths[runs] += counts
