"""When each row of a sales table happened. Each distinct cell is read once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neuroevo.data.problems.timeline import time_column
from neuroevo.data.tables.column import Column, first_rows, matches
from neuroevo.data.tables.dates import is_coded, time_part, without_clock
from neuroevo.data.tables.table import Table
from neuroevo.demand import periods
from neuroevo.demand.catalogue import Doubt
from neuroevo.demand.periods import Days
from neuroevo.demand.sales.options import SalesOptions
from neuroevo.demand.sales.roles import Codes, combined
from neuroevo.errors import UserError, require

YEAR = r"^(1[89]|2[01])\d\d(\.0)?$"
_FIRST_YEAR = 1800  # whole numbers that start below it are steps, not years or coded dates
_CLOCK = r"(?i)(?:^|[T ])(?P<hour>\d\d?)(?::(?P<minute>\d\d)[\d:.]* ?(?P<half>[ap]\.? ?m)?|$)"
_OFFSET = r"\d:\d\d[\d:.]* ?(Z|UTC|[-+]\d\d(:?\d\d)?)$"
_UTC = r"\d:\d\d[\d:.]* ?(Z|UTC|\+00(:?00)?)$"
_DAY = 24 * 60  # minutes
_MUCH = 0.25  # of a day's rows


@dataclass(frozen=True)
class Times:
    """The distinct times of a table. Two of them may fall on one day."""

    days: Days
    index: Codes  # of each row
    cite: Callable[[int], str]  # where one of `days` is first written
    minutes: NDArray[np.int64]  # since midnight, or 0
    numbered: bool = False

    @property
    def has_clock(self) -> bool:
        return bool(np.ptp(self.minutes) > 60)  # more than summer time moves it

    def order(self) -> NDArray[np.int64]:
        """A number from 0 up for each row, which rises with its time, however that is spelled."""
        days = np.where(np.isnat(self.days), 0, self.days.astype(np.int64))
        ranks = np.unique(days * _DAY + self.minutes * self.has_clock, return_inverse=True)[1]
        return ranks[self.index]


def read_times(
    table: Table, names: Sequence[str], options: SalesOptions, free: Sequence[str] = ()
) -> Times:
    """A column among `free` may add the time of day."""
    clocks = [
        name
        for name in free
        if time_part(name) == "clock" and table.column(name).all_match(r"^[0-2]?\d(:\d\d.*)?$")
    ]
    index = combined(table, [*names, *clocks[:1]])
    rows = first_rows(index)
    column = time_column(table, names, rows)

    def cite(day: int) -> str:
        return f"{column.cite(day)},"

    if _holds_steps(column):
        require(
            options.freq,
            f"Column {column.name} holds step numbers, not dates. Say what a step is, which sets "
            "the season's length: freq=D (7), W (52), M (12), Q (4) or Y (none).",
        )
        steps = table.numbers(names[0], rows)
        days = periods.first_days(np.nan_to_num(steps).astype(np.int64), str(options.freq))
        days[np.isnan(steps)] = np.datetime64("NaT", "D")
        return Times(days, index, cite, np.zeros(len(days), np.int64), numbered=True)
    column = _in_zone(table, column, options.timezone)
    minutes = _minutes(table.column(clocks[0], rows) if clocks else column, bare=bool(clocks))
    return Times(parse_days(table, column), index, cite, minutes)


def parse_days(table: Table, column: Column) -> Days:
    """Years are their first days, and times are their local days."""
    if column.all_match(r"^\d{4}(\.0)?$"):
        column = replace(
            column, cells=pc.replace_substring_regex(column.text, r"^(\d+).*", r"\1-01")
        )
    return table.dates_in(without_clock(column)).astype("M8[D]")


def holds_years(column: Column) -> bool:
    return column.all_match(YEAR) and bool(matches(column.text, YEAR).any())


def on_partial_days(
    table: Table, times: Times, sold: NDArray[np.bool_], until: str | None
) -> Codes:
    """The rows of a first or last day that the table covers for fewer hours than any like it."""
    rows = np.bincount(times.index[sold], minlength=len(times.days))
    days, minutes, rows = times.days[rows > 0], times.minutes[rows > 0], rows[rows > 0]
    partial = []
    for edge, clock in ((days.min(), -minutes), (days.max(), minutes)):
        others = days != edge
        alike = others & ((days - edge).astype(np.int64) % 7 == 0)
        alike = alike if len(np.unique(days[alike])) >= 3 else others
        closing = pd.Series(clock[alike]).groupby(days[alike]).max()
        last = clock[~others].max()
        vouched = until is not None and edge == days.max()
        if len(closing) < 2 or last >= closing.min() or vouched:
            continue
        later = np.average(clock[alike] > last, weights=rows[alike])
        if closing.nunique() == 1 or (len(closing) > 2 and later > _MUCH):
            partial.append(edge)
            table.note(Doubt(f"The sales cover only part of {edge}: it is left out."))
    return np.flatnonzero(np.isin(times.days, np.array(partial, "M8[D]"))[times.index])


def _holds_steps(column: Column) -> bool:
    whole = r"^-?\d{1,7}(\.0)?$"
    if is_coded(column) or not column.all_match(whole):
        return False
    numbers = column.text.filter(matches(column.text, whole)).cast(pa.float64())
    return bool(pc.min(numbers).as_py() < _FIRST_YEAR)


def _minutes(column: Column, bare: bool) -> NDArray[np.int64]:
    """With `bare`, a number alone is an hour."""
    if column.all_match(r"^\d{5}(\.\d+)?$") and matches(column.text, r"\.").any():
        counts = pd.to_numeric(column.text.to_pandas(), errors="coerce").fillna(0)
        return np.round(counts.to_numpy() % 1 * _DAY).astype(np.int64)  # a spreadsheet's days
    if not (bare or matches(column.text, ":").any()):
        return np.zeros(len(column.lines), np.int64)
    parts = pc.extract_regex(column.text, _CLOCK if bare else _CLOCK.replace("|$", "")).flatten()
    hour, minute, half = (part.fill_null("") for part in parts)
    hours, minutes = (pc.utf8_lpad(n, 1, "0").cast(pa.int64()).to_numpy() for n in (hour, minute))
    hours = np.where(matches(half, "."), hours % 12 + 12 * matches(half, "(?i)p"), hours)
    return 60 * hours + minutes


def _in_zone(table: Table, column: Column, zone: str | None) -> Column:
    """Times that give their offset from UTC, as the zone's clocks showed them."""
    if zone and (zoned := matches(column.text, _OFFSET)).any():
        instants = pd.to_datetime(
            column.text.to_pandas().where(zoned), format="mixed", utc=True, errors="coerce"
        )
        local = pa.array(instants.dt.tz_convert(zone).dt.tz_localize(None)).cast(pa.string())
        table.note(f"Days are those of {zone}.")
        return replace(column, cells=pc.coalesce(local, column.text))
    if column.all_match(_UTC) and (clocks := np.unique(_minutes(column, bare=False))).any():
        # East of Greenwich, a local midnight is on the day before in UTC.
        if len(clocks) <= 2 and clocks.max() > _DAY / 2 and not (clocks % 15).any():
            raise UserError(
                f"{column.cite(0)}, is in UTC, and may be the next day where it was sold. Pass "
                "that zone, as in timezone=Europe/Berlin, or else timezone=UTC."
            )
        table.note("Days are those of UTC. For the shop's own, pass timezone=Europe/Berlin, say.")
    return column
