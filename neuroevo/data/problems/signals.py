"""Which of a table's columns and rows hold the signals of a series or a system, and its time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neuroevo.data.problems.config import Series, System
from neuroevo.data.problems.dataset import Schema
from neuroevo.data.problems.tabular import ask_for_target
from neuroevo.data.problems.timeline import find_time_columns
from neuroevo.data.tables.column import NO_VALUE, matches
from neuroevo.data.tables.table import Table
from neuroevo.errors import require

Names = tuple[str, ...]


def find_signals(
    table: Table,
    problem: Series | System,
    targets: Sequence[str] | None,
    inputs: Sequence[str] | None,
) -> tuple[Names, Names, Names]:
    """The columns of the targets, the inputs and the time. Inputs of None are all other numbers."""
    targets, given = (
        [table.column(name).name for name in each or ()] for each in (targets, inputs)
    )
    taken = {*targets, *given}
    taken |= {table.column(problem.split_column).name} if problem.split_column else set()
    time = (table.column(problem.time).name,) if problem.time else find_time_columns(table, taken)
    others = [name for name in table.names if name not in {*taken, *time}]
    numeric = [name for name in others if table.kind(name) == "number"]
    if not targets:
        names = ", ".join(table.names[:40])
        require(numeric, f"{table.source} has no numbers to predict. Its columns are {names}.")
        require(len(numeric) == 1, ask_for_target(table))
        targets = [numeric.pop()]
        table.note(
            f"The target is {targets[0]}, the only {'other ' * bool(given)}column of numbers."
        )
    if inputs is None:
        counters = [name for name in numeric if _counts_rows(table.numbers(name))]
        for name in counters:
            table.note(f"{name} is left out, as it numbers the rows. problem.inputs can name it.")
        if given := [name for name in numeric if name not in counters]:
            table.note(f"The inputs are {', '.join(given)}.")
    for name in targets:
        require(name not in time, f"{name} cannot be both the target and the time column.")
        require(name not in given, f"{name} cannot be both the target and one of problem.inputs.")
    return tuple(dict.fromkeys(targets)), tuple(dict.fromkeys(given)), time


def _counts_rows(values: NDArray) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return len(steps) > 1 and abs(steps[0]) == 1 and bool((steps == steps[0]).all())


def time_of_new_file(table: Table, trained: Schema, signals: Sequence[str]) -> Names:
    """The time columns that the model was trained with, or else whichever this file has."""
    is_same = trained.time and all(name in table for name in trained.time)
    return trained.time if is_same else find_time_columns(table, set(signals))


def rows_with_values(table: Table, time: Names, signals: Sequence[NDArray]) -> NDArray[np.intp]:
    """A row with neither a time nor a value is a remark."""
    timeless = matches(table.column(time[0]).text, NO_VALUE) if time else False
    return np.flatnonzero(~(np.isnan(signals).all(0) & timeless))
