"""One column of a table as lag windows. A window never spans an unknown value."""

import numpy as np
from numpy.typing import NDArray

from neuroevo.data.problems import calendars, splitting
from neuroevo.data.problems.config import Series
from neuroevo.data.problems.dataset import SPLITS, Dataset, Schema, Split, require_size
from neuroevo.data.problems.tabular import ask_for_target
from neuroevo.data.problems.timeline import Timeline, build_timeline, find_time_columns
from neuroevo.data.problems.windows import lag_inputs, lag_names
from neuroevo.data.tables.column import NO_VALUE, matches
from neuroevo.data.tables.table import Table
from neuroevo.errors import UserError, require


def series_dataset(problem: Series, table: Table) -> Dataset:
    require_size(len(table), problem.lags, "lower problem.lags")
    named = {table.column(name).name for name in (problem.target, problem.split_column) if name}
    time = (table.column(problem.time).name,) if problem.time else find_time_columns(table, named)
    target = table.column(problem.target or _only_numbers(table, {*time, *named})).name
    require(target not in time, f"{target} cannot be both the target and the time column.")
    values, timeline = _read(table, target, time, None)
    lags = problem.lags
    history = _history(values, timeline)
    ends = np.flatnonzero((history[:-1] >= lags) & ~np.isnan(values))
    require(
        len(ends),
        f"problem.lags={lags} needs {lags + 1} consecutive values, but {target} has at most "
        f"{_longest_run(values, history)}. Lower problem.lags, or add rows.",
    )
    _note_unknowns(table, values, timeline, len(values) - lags - len(ends))
    if problem.split_column:
        column = table.column(problem.split_column, timeline.rows[ends])
        parts = splitting.from_column(column)
        if (back := np.flatnonzero(np.diff(parts) < 0)).size:
            raise UserError(
                f"{column.cite(back[0] + 1)}, comes after {SPLITS[parts[back[0]]]} rows. A "
                "series must run train, validation, test in time order."
            )
    else:
        known = int(np.count_nonzero(~np.isnan(values)))
        parts = splitting.in_order(len(ends), problem.validation, problem.test, known)
    rows = Split(lag_inputs(values, ends, lags), values[ends, None], timeline.labels(ends))
    schema = Schema(
        "series",
        lag_names(lags),
        (target,),
        lags=lags,
        time=time,
        calendar=timeline.calendar,
        reading=table.reading([target], [target]),
    )
    return Dataset(schema, splitting.divide(rows, parts), table.notes)


def series_rows(schema: Schema, table: Table) -> Split:
    """Every full window. The last one predicts the period after the last known value."""
    target, lags = schema.targets[0], schema.lags
    known_time = schema.time and all(name in table for name in schema.time)
    time = schema.time if known_time else find_time_columns(table, {target})
    if target not in table and len(table.columns) == len(time) + 1:
        target = next(name for name in table.names if name not in time)
        table.note(f"Column {target} is taken for {schema.targets[0]}.")
    values, timeline = _read(table, target, time, schema)
    history = _history(values, timeline)
    ends = np.flatnonzero(history >= lags)
    period = f", one every {calendars.describe(timeline.calendar)}" if timeline.calendar else ""
    require(
        len(ends),
        f"The model needs {lags} consecutive values of {target}{period}, but {table.source} has "
        f"at most {_longest_run(values, history)}. Add earlier rows.",
    )
    _note_unknowns(table, values, timeline, len(values) + 1 - lags - len(ends))
    if ends[-1] < len(values):
        table.note(f"The next period cannot be predicted: the last {lags} are not all known.")
    targets = np.append(values, np.nan)[ends, None]
    return Split(lag_inputs(values, ends, lags), targets, timeline.labels(ends))


def _only_numbers(table: Table, taken: set[str]) -> str:
    numeric = [name for name in table.names if name not in taken and table.kind(name) == "number"]
    names = ", ".join(table.names[:40])
    require(numeric, f"{table.source} has no numbers to predict. Its columns are {names}.")
    require(len(numeric) == 1, ask_for_target(table))
    table.note(f"The target is {numeric[0]}, the only column of numbers.")
    return numeric[0]


def _read(
    table: Table, target: str, time: tuple[str, ...], trained: Schema | None
) -> tuple[NDArray[np.float64], Timeline]:
    """The values in time order, up to the last known one."""
    values = table.numbers(target)
    require(not np.isnan(values).all(), f"Column {target} of {table.source} holds no numbers.")
    rows = np.arange(len(table))
    if time:  # a row with neither a time nor a value is a remark
        rows = rows[~(np.isnan(values) & matches(table.column(time[0]).text, NO_VALUE))]
    timeline = build_timeline(table, time, rows, trained.calendar if trained else None)
    last = np.flatnonzero(~np.isnan(values[timeline.rows]))[-1]
    timeline = timeline.until(last)
    return values[timeline.rows], timeline


def _history(values: NDArray[np.float64], timeline: Timeline) -> NDArray[np.intp]:
    """For each position and the one after the last: how many known values run up to it."""
    position = np.arange(len(values) + 1)
    broken = np.concatenate([[True], np.isnan(values) | (np.append(timeline.steps, 1) > 1)])
    return position - np.maximum.accumulate(np.where(broken, position, 0))


def _longest_run(values: NDArray[np.float64], history: NDArray[np.intp]) -> int:
    return int(history[:-1][~np.isnan(values)].max()) + 1


def _note_unknowns(table: Table, values: NDArray, timeline: Timeline, lost: int) -> None:
    missing, empty = (timeline.steps - 1).sum(), np.isnan(values).sum()
    if missing or empty:
        table.note(
            f"Missing periods: {missing:,}. Empty cells: {empty:,}. Windows that touch one are "
            f"left out: {lost:,}."
        )
