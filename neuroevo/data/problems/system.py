"""A dynamic system's inputs and outputs: evenly spaced in time, with nothing missing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neuroevo.data.problems import calendars, splitting
from neuroevo.data.problems.config import System
from neuroevo.data.problems.dataset import Calendar, Record, Schema, Split
from neuroevo.data.problems.signals import Names, find_signals, rows_with_values, time_of_new_file
from neuroevo.data.problems.timeline import Timeline, build_timeline
from neuroevo.data.tables.table import Table
from neuroevo.errors import UserError, require

MAX_RECORD, MAX_LAGGED = 1_000_000, 2000
FEWEST_ROWS, USUAL_WARM_UP, ROWS_PER_WARM_UP = 40, 50, 5
JITTER, DRIFT = 0.2, 0.03  # of a time step, and of their mean
MISSING_CODES = (999, 9999, 99999, 999999)  # with either sign, as loggers write them
FAR = 10  # times the range of a signal's other values


def system_record(problem: System, table: Table) -> Record:
    targets, inputs, time = find_signals(table, problem, problem.target, problem.inputs)
    timeline = _even_timeline(table, time, targets + inputs, None)
    rows = timeline.rows
    labels = timeline.labels(np.arange(len(rows)))
    whole = Split(_complete(table, inputs, rows), _complete(table, targets, rows), labels)
    if problem.split_column:
        parts = splitting.in_time_order(table.column(problem.split_column, rows))
    else:
        parts = splitting.in_order(len(rows), problem.validation, problem.test)
    reading = table.reading(inputs + targets, inputs + targets)
    schema = Schema(
        "system", inputs, targets, time=time, calendar=timeline.calendar, reading=reading
    )
    return new_record(problem, schema, splitting.divide(whole, parts), table.notes)


def new_record(
    problem: System, schema: Schema, splits: dict[str, Split], notes: list[str]
) -> Record:
    train = splits["train"]
    require(len(train) <= MAX_RECORD, f"A system trains on at most {MAX_RECORD:,} rows. Use fewer.")
    warm_up = problem.warm_up or min(USUAL_WARM_UP, len(train) // ROWS_PER_WARM_UP)
    needed = max(FEWEST_ROWS, 3 * warm_up, 8 * len(schema.features + schema.targets))
    require(
        len(train) >= needed,
        f"This system needs {needed:,} rows to train on, and there are {len(train):,}. "
        f"Add rows{', or lower problem.warm_up' * (needed == 3 * warm_up)}.",
    )
    require(
        (problem.order or 0) <= warm_up,
        f"problem.order={problem.order} is over the {warm_up} rows of problem.warm_up. Lower it.",
    )
    require(
        warm_up * len(schema.features + schema.targets) <= MAX_LAGGED,
        f"problem.warm_up times the inputs and outputs is at most {MAX_LAGGED:,}. Lower either.",
    )
    for name, values in zip(schema.targets, train.targets.T, strict=True):
        require(np.ptp(values) > 0, f"{name} never changes in the training rows. Leave it out.")
    return Record(schema, splits, notes, problem=problem, warm_up=warm_up)


def system_rows(schema: Schema, table: Table, warm_up: int, later: int) -> tuple[Split, int]:
    """A file to simulate, with `later` rows more, and how many of its first rows give the outputs
    to start from."""
    columns = schema.features + schema.targets
    time = time_of_new_file(table, schema, columns)
    timeline = _even_timeline(table, time, columns, schema.calendar)
    rows = timeline.rows
    outputs = np.column_stack([table.numbers(name, rows) for name in schema.targets])
    require(
        not np.isnan(outputs[:1]).any(),
        f"A simulation starts from measured outputs. Give {', '.join(schema.targets)} in the first "
        f"{warm_up} rows of {table.source}.",
    )
    given = int(np.append(np.isnan(outputs[:warm_up]).any(1), True).argmax())
    if not given or not np.isnan(outputs[given:warm_up]).all():
        _complete(table, schema.targets, rows[:warm_up])
    table.note(f"The first {given} rows give the outputs to start from. The rest are simulated.")
    if given < warm_up:
        table.note(f"The model expects {warm_up} such rows, so its start may be less accurate.")
    require(
        len(rows) + later > given,
        f"{table.source} has only the {given} rows to start from, and none to simulate. "
        + ("Add rows of inputs." if schema.features else "Pass horizon=N."),
    )
    inputs, outputs = (
        np.pad(each, [(0, later), (0, 0)], constant_values=np.nan)
        for each in (_complete(table, schema.features, rows), outputs)
    )
    return Split(inputs, outputs, timeline.labels(np.arange(len(outputs)))), given


def _even_timeline(
    table: Table, time: Names, signals: Sequence[str], calendar: Calendar | None
) -> Timeline:
    values = [table.numbers(name) for name in signals]
    rows, filled = rows_with_values(table, time, values), np.flatnonzero(~np.isnan(values).all(0))
    require(len(filled), f"{table.source} holds no values of {', '.join(signals)}.")
    if not time:  # empty rows at the ends are not gaps
        rows = rows[filled[0] : filled[-1] + 1]
    timeline = build_timeline(table, time, rows, calendar)
    uneven, period = timeline.steps != 1, "row"
    if calendar := timeline.calendar:
        lengths = calendars.lengths_in_steps(timeline.times, calendar)
        if not uneven.any() and not calendars.is_rounded(lengths):
            uneven = np.abs(lengths - 1) > JITTER
        if len(uneven) and not uneven.any():  # each step may be nearly right, at another rate
            uneven[0] = abs(lengths.mean() - 1) > DRIFT + JITTER / len(uneven)
        period = calendars.describe(calendar)
    if uneven.any():
        cell = table.column((*time, *signals)[0], timeline.rows).cite(uneven.argmax() + 1)
        raise UserError(
            f"{cell}, does not follow the row before it by one time step. A system needs a value "
            f"every {period}: resample the record, or keep one unbroken part."
        )
    return timeline


def _complete(table: Table, names: Sequence[str], rows: NDArray[np.intp]) -> NDArray[np.float64]:
    values = np.empty((len(rows), len(names)))
    for signal, name in zip(values.T, names, strict=True):
        signal[:] = table.numbers(name, rows)
        if (empty := np.isnan(signal)).any():
            column = table.column(name, rows)
            raise UserError(
                f"{column.unit.title()} {column.lines[empty.argmax()]} has no {column.name}. A "
                "system's record cannot have gaps: fill it in, or keep one unbroken part."
            )
        if (coded := _missing_codes(signal)).any():
            raise UserError(
                f"{table.column(name, rows).cite(coded.argmax())}, looks like a logger's code for "
                "a missing value. Fill it in, or keep one unbroken part of the record."
            )
    return values


def _missing_codes(signal: NDArray[np.float64]) -> NDArray[np.bool_]:
    coded = np.isin(np.floor(np.abs(signal)), MISSING_CODES)
    others = signal[~coded]
    if len(np.unique(others[:1000])) < 3:  # a switch may well go between 0 and 999
        return np.zeros_like(coded)
    return coded & (np.abs(signal - others.mean()) > FAR * np.ptp(others))
