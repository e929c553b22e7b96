"""The statistics of every generation of a pack, on the host."""

from collections.abc import Sequence

import numpy as np


class History:
    """A table `[generations, STATISTICS]` per run, to which rows are only ever added."""

    def __init__(self, tables: Sequence[np.ndarray]) -> None:
        self._tables = list(tables)
        self._lengths = [len(table) for table in tables]

    def __getitem__(self, run: int) -> np.ndarray:
        return self._tables[run][: self._lengths[run]]

    def extend(self, run: int, rows: np.ndarray) -> None:
        first = self._lengths[run]
        last = self._lengths[run] = first + len(rows)
        if last > len(self._tables[run]):
            self._tables[run] = np.resize(self._tables[run], (2 * last, rows.shape[1]))
        self._tables[run][first:last] = rows
