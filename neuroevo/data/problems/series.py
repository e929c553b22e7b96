"""Columns of a table as lag windows. A window never spans an unknown value."""

import numpy as np
from numpy.typing import NDArray

from neuroevo.data.problems import calendars, splitting
from neuroevo.data.problems.config import Series
from neuroevo.data.problems.dataset import Dataset, InputColumn, Schema, Split, require_size
from neuroevo.data.problems.signals import Names, find_signals, rows_with_values, time_of_new_file
from neuroevo.data.problems.timeline import Timeline, build_timeline
from neuroevo.data.problems.windows import lag_inputs, lag_names
from neuroevo.data.tables.table import Table
from neuroevo.errors import require


def series_dataset(problem: Series, table: Table) -> Dataset:
    lags = problem.lags
    require_size(len(table), lags + (lags + 1) * len(problem.inputs), "lower problem.lags")
    named = [problem.target] if problem.target else None
    (target,), inputs, time = find_signals(table, problem, named, problem.inputs)
    values, others, timeline = _read(table, target, inputs, time, None)
    known = ~np.isnan(values) & ~np.isnan(others[: len(values)]).any(1)
    history = _history(known, timeline)
    ends = np.flatnonzero((history[:-1] >= lags) & known)
    require(
        len(ends),
        f"problem.lags={lags} needs {lags + 1} consecutive values, but {_with(target, inputs)} has "
        f"at most {_longest_run(known, history)}. Lower problem.lags, or add rows.",
    )
    _note_unknowns(table, known, timeline, len(values) - lags - len(ends))
    if problem.split_column:
        parts = splitting.in_time_order(table.column(problem.split_column, timeline.rows[ends]))
    else:
        count = int(np.count_nonzero(~np.isnan(values)))
        parts = splitting.in_order(len(ends), problem.validation, problem.test, count)
    rows = Split(_windows(values, others, ends, lags), values[ends, None], timeline.labels(ends))
    medians = np.nanmedian(others, 0).tolist()
    schema = Schema(
        "series",
        lag_names(lags) + tuple(f"{name} lag{lag}" for name in inputs for lag in range(lags + 1)),
        (target,),
        lags=lags,
        columns=tuple(
            InputColumn(name, fill=fill) for name, fill in zip(inputs, medians, strict=True)
        ),
        time=time,
        calendar=timeline.calendar,
        reading=table.reading([target, *inputs], [target, *inputs]),
    )
    return Dataset(schema, splitting.divide(rows, parts), table.notes)


def series_rows(schema: Schema, table: Table, horizon: int | None = None) -> Split:
    """Every full window, and then the `horizon` periods after the last known value, or one if it
    can be predicted. Their lags that are still to be predicted are NaN."""
    target, lags, inputs = schema.targets[0], schema.lags, tuple(c.name for c in schema.columns)
    time = time_of_new_file(table, schema, (target, *inputs))
    if target not in table and len(table.columns) == len(time) + 1 and not inputs:
        target = next(name for name in table.names if name not in time)
        table.note(f"Column {target} is taken for {schema.targets[0]}.")
    values, others, timeline = _read(table, target, inputs, time, schema)
    count, ahead = len(values), horizon or 1
    others = np.pad(others, [(0, ahead), (0, 0)], constant_values=np.nan)[: count + ahead]
    given = np.isfinite(others.sum(1))
    known = ~np.isnan(values) & given[:count]
    history = _history(known, timeline)
    ends = np.flatnonzero((history[:-1] >= lags) & given[:count])
    _note_unknowns(table, known, timeline, count - lags - len(ends))
    obstacle = ""
    if history[-1] < lags:
        obstacle = f"the last {lags} are not all known"
    elif inputs and (not given[count:].all() or (timeline.steps[count - 1 :][:ahead] > 1).any()):
        obstacle = f"add a row for each, with {', '.join(inputs)} but no {target}"
    ends = ends if obstacle else np.append(ends, count + np.arange(ahead))
    period = f", one every {calendars.describe(timeline.calendar)}" if timeline.calendar else ""
    require(
        len(ends) or history[-1] >= lags,
        f"The model needs {lags} consecutive values of {_with(target, inputs)}{period}, but "
        f"{table.source} has at most {_longest_run(known, history)}. Add earlier rows.",
    )
    if obstacle:
        periods = f"{ahead:,} periods" if ahead > 1 else "period"
        table.note(message := f"The next {periods} cannot be predicted: {obstacle}.")
        require(len(ends) and not horizon, message)
    values = np.append(values, np.full(ahead, np.nan))
    return Split(_windows(values, others, ends, lags), values[ends, None], timeline.labels(ends))


def _read(
    table: Table, target: str, inputs: Names, time: Names, trained: Schema | None
) -> tuple[NDArray[np.float64], NDArray[np.float64], Timeline]:
    """In time order: the values up to the last known one, and the inputs, which may go on."""
    signals = np.array([table.numbers(name) for name in (target, *inputs)])
    for name, signal in zip((target, *inputs), signals, strict=True):
        require(not np.isnan(signal).all(), f"Column {name} of {table.source} holds no numbers.")
    rows = rows_with_values(table, time, list(signals))
    timeline = build_timeline(table, time, rows, trained.calendar if trained else None)
    last = np.flatnonzero(~np.isnan(signals[0, timeline.rows]))[-1]
    timeline = timeline if inputs else timeline.until(last)
    return signals[0, timeline.rows[: last + 1]], signals[1:, timeline.rows].T, timeline


def _windows(values: NDArray, others: NDArray, ends: NDArray[np.intp], lags: int) -> NDArray:
    own = lag_inputs(values, ends, lags)
    return np.hstack([own, *(lag_inputs(each, ends + 1, lags + 1) for each in others.T)])


def _history(known: NDArray[np.bool_], timeline: Timeline) -> NDArray[np.intp]:
    """For each position and the one after the last: how many known values run up to it."""
    position, steps = np.arange(len(known) + 1), timeline.steps[: len(known) - 1]
    broken = np.concatenate([[True], ~known | (np.append(steps, 1) > 1)])
    return position - np.maximum.accumulate(np.where(broken, position, 0))


def _longest_run(known: NDArray[np.bool_], history: NDArray[np.intp]) -> int:
    return int(history[:-1][known].max(initial=-1)) + 1


def _note_unknowns(table: Table, known: NDArray[np.bool_], timeline: Timeline, lost: int) -> None:
    missing, empty = (timeline.steps[: len(known) - 1] - 1).sum(), (~known).sum()
    if missing or empty:
        table.note(
            f"Missing periods: {missing:,}. Empty cells: {empty:,}. Windows that touch one are "
            f"left out: {lost:,}."
        )


def _with(target: str, inputs: Names) -> str:
    return f"{target} with {', '.join(inputs)}" if inputs else target
