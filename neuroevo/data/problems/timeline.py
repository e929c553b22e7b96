"""Finds a table's time column, and puts its rows in time order."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from neuroevo.data.problems import calendars
from neuroevo.data.problems.calendars import Times
from neuroevo.data.problems.dataset import Calendar
from neuroevo.data.tables.column import Column, fold, matches
from neuroevo.data.tables.dates import format_dates, heading_words, is_coded, time_part
from neuroevo.data.tables.table import Table
from neuroevo.errors import UserError, require

_COUNTERS = ("sample", "seconds", "minutes", "hours")


@dataclass(frozen=True)
class Timeline:
    rows: NDArray[np.intp]  # the table's rows, earliest first
    times: Times
    steps: NDArray[np.int64]  # from each row to the next; 1 if no period is missing
    calendar: Calendar | None = None

    def until(self, last: int) -> "Timeline":
        return Timeline(
            self.rows[: last + 1], self.times[: last + 1], self.steps[:last], self.calendar
        )

    def labels(self, positions: NDArray[np.intp]) -> list[str]:
        """Positions from `len(rows)` on are the periods after the last."""
        count, calendar = len(self.rows), self.calendar
        if calendar is None:
            return [
                str(self.times[p]) if p < count else f"next + {p - count}".removesuffix(" + 0")
                for p in positions.tolist()
            ]
        later = calendars.next_times(self.times, calendar, max(0, positions.max() + 1 - count))
        times = np.concatenate([self.times, later])[positions]
        return [f"{t:.15g}" for t in times] if times.dtype.kind == "f" else format_dates(times)


def find_time_columns(table: Table, taken: set[str]) -> tuple[str, ...]:
    """The columns that give the time: usually one, but also year and month, or date and hour."""
    names = [name for name, uses in Counter(table.names).items() if name not in taken and uses == 1]
    kinds = {name: table.kind(name) for name in names}

    def named(*parts: str) -> list[str]:
        return [name for name in names if time_part(name) in parts and kinds[name] != "empty"]

    dates = [name for name in names if kinds[name] == "date"]
    if len(dates) > 1:  # a date is often followed by its month or quarter
        sizes = {name: pc.count_distinct(table.column(name).text).as_py() for name in dates}
        dates = [name for name in dates if sizes[name] == max(sizes.values())]
    require(
        len(dates) <= 1,
        f"{' and '.join(dates)} all hold dates. Choose the time column with problem.time=NAME.",
    )
    if dates:
        clocks = [n for n in named("clock") if table.column(n).all_match(r"^\d{1,2}:\d\d")]
        has_clock = matches(table.column(dates[0]).text, ":").any()
        return (dates[0], *([] if has_clock else clocks[:1]))
    if named("year") and named("month"):
        return (named("year")[0], named("month")[0], *named("day")[:1])
    if named("year") and (parts := named("week") + named("quarter")):
        return (named("year")[0], parts[0])
    if sure := [name for name in named("date") if fold(name) != "data"] + named("year"):
        return (sure[0],)
    for name in names:
        if kinds[name] == "number" and _may_count_time(name):
            gaps = np.diff(np.sort(table.numbers(name)))
            # Times are distinct and mostly evenly spaced, unlike a measurement called t.
            is_even = len(gaps) and gaps.min() > 0 and np.median(gaps) < 1.2 * gaps.min()
            if is_even or calendars.is_rounded(gaps):
                return (name,)
    return ()


def _may_count_time(name: str) -> bool:
    """With a unit too, as in Time (s) and t_ms."""
    words = heading_words(name)
    with_unit = 0 < len(words) <= 2 and time_part(words[0]) in ("clock", "step")
    return time_part(name) not in (None, "quarter") or with_unit or fold(name) in _COUNTERS


def build_timeline(
    table: Table, names: tuple[str, ...], rows: NDArray[np.intp], calendar: Calendar | None = None
) -> Timeline:
    """Orders `rows`. With no time column they stay in the file's order."""
    if not names:
        table.note("There is no time column: rows are taken in the file's order, oldest first.")
        lines = table.lines[rows]
        return Timeline(rows, lines, _steps_between_lines(lines, len(table.columns)))
    column, times = _read_times(table, names, rows)
    if (unknown := np.isnan(times)).any():
        raise UserError(
            f"{column.unit.title()} {column.lines[unknown.argmax()]} has a value but no "
            f"{column.name}. Fill that in, or delete the row if it is a total."
        )
    order = np.argsort(times, kind="stable")
    if (np.diff(order) < 0).any():
        table.note(f"Rows are sorted by {column.name}.")
    column, times = column.take(order), times[order]
    _require_apart(column, times[1:] != times[:-1], "repeats")
    if calendar is None:
        calendar = calendars.find_calendar(times)
    require(
        (calendar.unit == "number") == (times.dtype.kind == "f"),
        f"Column {column.name} must hold {'numbers' if calendar.unit == 'number' else 'dates'}, "
        "as in the file that the model was trained on.",
    )
    steps = calendars.steps_between(times, calendar)
    period = calendars.describe(calendar)
    _require_apart(column, steps > 0, f"falls in the same period ({period}) as")
    if len(steps) >= 10:  # further from the rest than the rest is long
        calendars.require_no_stray(steps, np.sort(steps)[:-2].sum(), lambda n: f"{column.cite(n)},")
    skipped = ", apart from times that are regularly skipped" if calendar.closed else ""
    table.note(f"The time is in {column.name}, with a value every {period}{skipped}.")
    return Timeline(rows[order], times, steps, calendar)


def time_column(table: Table, names: Sequence[str], rows: NDArray) -> Column:
    """The columns that give the time as one, such as "2024 W5" from a year and a week."""
    first = table.column(names[0], rows)
    if len(names) == 1:
        return first
    parts = []
    for name in names:
        mark = {"week": "W", "quarter": "Q"}.get(time_part(name) or "", "")
        parts.append(
            pc.replace_substring_regex(table.column(name, rows).text, r"^\d+$", rf"{mark}\0")
        )
    joined = pc.utf8_trim_whitespace(pc.binary_join_element_wise(*parts, " "))
    return Column(" and ".join(names), joined, first.lines, first.unit)


def _steps_between_lines(lines: NDArray[np.int64], columns: int) -> NDArray[np.int64]:
    """In a file of one column a blank line is an empty cell, unless all lines are spaced."""
    gaps = np.diff(lines)
    return gaps if columns == 1 and (gaps == 1).any() else np.ones_like(gaps)


def _read_times(table: Table, names: tuple[str, ...], rows: NDArray) -> tuple[Column, Times]:
    column = time_column(table, names, rows)
    if len(names) > 1:
        return column, table.dates_in(column)
    coded = fold(column.name) not in {"t", "n", "step"} and is_coded(column)
    if table.kind(column.name) == "number" and not coded:
        return column, table.numbers(column.name, rows)
    return column, table.dates(column.name, rows)


def _require_apart(column: Column, apart: NDArray[np.bool_], relation: str) -> None:
    if not apart.all():
        first = apart.argmin()
        raise UserError(
            f"{column.cite(first + 1)}, {relation} {column.unit} {column.lines[first]}. A series "
            "has one row per period: keep one product, or add up each period's rows."
        )
