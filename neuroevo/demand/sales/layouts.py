"""Long tables, a column per product, a column per period and a row per sale, as entries."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neuroevo.data.tables.column import Column
from neuroevo.data.tables.dates import (
    are_day_counts,
    heading_words,
    is_date,
    month_number,
    time_part,
)
from neuroevo.data.tables.table import Table
from neuroevo.demand.catalogue import Doubt
from neuroevo.demand.periods import Days
from neuroevo.demand.sales import cells, repeats, roles
from neuroevo.demand.sales.entries import Entries
from neuroevo.demand.sales.labels import read_labels
from neuroevo.demand.sales.options import CONDITION, Columns, SalesOptions
from neuroevo.demand.sales.roles import Codes
from neuroevo.demand.sales.stacking import file_numbers
from neuroevo.demand.sales.times import (
    YEAR,
    Times,
    holds_years,
    on_partial_days,
    parse_days,
    read_times,
)
from neuroevo.demand.sales.vocabulary import Role, role
from neuroevo.demand.wording import counted, listed
from neuroevo.errors import require

MAX_CELLS = 50_000_000  # rows times columns of sales


def read_entries(table: Table, options: SalesOptions) -> tuple[Entries, Columns]:
    """The entries, and the columns to look for in newer sales."""
    given = Columns(
        **{
            key: names and [table.column(name).name for name in names]
            for key, names in vars(options.columns).items()
        }
    )
    options = replace(options, columns=given)
    named = given.named()
    require(
        len(set(named)) == len(named),
        f"{max(named, key=named.count, default='')} is named twice in columns. Give it one part.",
    )
    free = _without(table.names, named)
    periods = [name for name in given.value or free if _is_period(name)]
    numbered = [name for name in given.value or free if name.isdecimal()]
    if are_day_counts(numbered) and all(table.kind(name) != "date" for name in free):
        periods = numbered  # beside a column of dates, they are product codes
    months = [name for name in given.value or free if month_number(name)]
    if len(periods) > 1 and not (given.time or any(role(name) is Role.DATE for name in free)):
        return _periods_across(table, options, periods, ())
    if len(months) > 2:
        years = given.time or [name for name in free if time_part(name) == "year"][:1]
        years = years or [n for n in _without(free, months) if holds_years(table.column(n))]
        if len(years) == 1 and holds_years(table.column(years[0])):
            return _periods_across(table, options, months, years)
        require(
            len(months) < 6,
            f"The columns {listed(months)} have no year. Add a column of years, or write the "
            "months as 2024-01.",
        )
    return _periods_down(table, options)


def _periods_down(table: Table, options: SalesOptions) -> tuple[Entries, Columns]:
    given = options.columns
    free = _without(table.names, given.named())
    time = given.time or roles.find_time(table, free)
    times = read_times(table, time, options, _without(free, time))
    day = times.order()
    stockout = given.stockout
    if stockout is None:
        stockout = [name for name in free if role(name) is Role.STOCKOUT]
    free = _without(free, [*time, *stockout])
    keys = roles.find_keys(table, free, day) if given.id is None else given.id
    free, names = _without(free, keys), given.value
    if names is None:
        varied = keys if roles.combined(table, keys).any() else ()
        names = roles.find_values(table, free, varied, day, given.id is not None)
        if len(names) > 1 and given.id is None:  # such as the shop's name on every row
            free, keys = [*keys, *free], ()
    require(
        len(names) <= 1 or not (given.known or stockout),
        "columns.known and columns.stockout need one column of sales, beside one that names the "
        "product. With a column per product, empty the cells of a stock-out.",
    )
    values = _values(table, names) if names else np.ones((1, len(table)))
    needed = np.asarray(np.isfinite(values).any(0))
    cells.require_filled(table, time, np.isnat(times.days)[times.index] & needed)
    free = _without(free, names)
    is_log = not names or times.has_clock or any(role(name) is Role.RECEIPT for name in free)
    keys = _series_keys(table, options, free, keys, day, values, is_log)
    ids, series = cells.read_ids(table, keys, needed)
    values = repeats.without_copies(table, free, series, day, values, options.repeats, is_log)
    if times.has_clock and needed.any():
        values[:, on_partial_days(table, times, needed, options.until)] = np.nan
    shown, groups = read_labels(table, given, keys, series, day)
    labels = _labels(shown, groups, len(names) or 1)
    if len(names) > 1:
        series = series + len(ids) * np.arange(len(names))[:, None]
        ids = [cells.joined(key, name) for name in names for key in ids]
        layout = f"There is a column per product: {listed(names)}."
    else:
        ids = ids if keys else list(names or ["units"])
        layout = f"Sales are in {names[0]}." if names else "Each row counts as one unit sold."
    table.note(f"{layout} {_keys_note(keys)}The date is in {listed(time)}.")
    if given.id is None and not keys and 2 * (day.max() + 1) <= len(table):
        table.note(Doubt("No column names a product, so all rows of a date are added up."))
    if given.known:
        table.note(f"Known in advance: {listed(given.known)}.")
    _note_unused(table, _without(free, [*keys, *shown, *groups]), hint=len(names) == 1)
    if len(names) > 1 and given.value is None and not keys:
        _doubt_left_out(table, free)
    entries = Entries(
        ids,
        times.days,
        times.cite,
        series.ravel(),
        np.tile(times.index, len(values)),
        values.ravel(),
        {name: cells.read_input(table, name) for name in given.known or ()},
        np.any([cells.read_marks(table, name) for name in stockout], axis=0) if stockout else None,
        times.numbered,
        *labels,
    )
    # Newer sales may have new products, so a column per product is found anew.
    return entries, replace(given, id=keys, time=time, value=names if keys else given.value)


def _periods_across(
    table: Table, options: SalesOptions, names: Sequence[str], years: Sequence[str]
) -> tuple[Entries, Columns]:
    given = options.columns
    require(
        not (given.known or given.stockout),
        "columns.known and columns.stockout need a row per product and date. With a column per "
        "period, empty the cells of a stock-out.",
    )
    values = _values(table, names)
    needed = np.asarray(np.isfinite(values).any(0))
    if years:
        times = read_times(table, years, options)
        (days, day, cite_day), year = _months_of_years(times, names), times.index
        when = times.order()
        cells.require_filled(table, years, np.isnat(days)[day[0]] & needed)
    else:
        header = Column("names", pa.array(names), np.arange(len(names)) + 1, "heading")
        days, year = parse_days(table, header), np.zeros(len(table), np.int32)
        when = file_numbers(table).astype(np.int64)
        day, cite_day = np.arange(len(names)).repeat(len(table)), lambda c: f"Column {names[c]}"
    free = _without(table.names, [*names, *years, *given.named()])
    stretch = np.unique(when, return_inverse=True)[1]  # a product has one row in each
    keys = roles.find_keys(table, free, stretch) if given.id is None else given.id
    if not keys and given.id is None and stretch.max() + 1 < len(table):
        keys = [name for name in free[:1] if name == table.names[0]]  # codes that are numbers
        require(keys, "No column names the products. Name one with columns.id=NAME.")
    keys = _series_keys(table, options, _without(free, keys), keys, stretch, values, is_log=False)
    ids, series = cells.read_ids(table, keys, needed)
    values = repeats.without_copies(
        table, free, series, year, values, options.repeats, is_log=False
    )
    shown, groups = read_labels(table, given, keys, series, when)
    rows = f", and the year is in {years[0]}" if years else ""
    table.note(
        f"{_keys_note(keys)}There is a column per period, from {names[0]} to {names[-1]}{rows}."
    )
    _note_unused(table, _without(free, [*keys, *shown, *groups]), hint=False)
    ids = ids if keys else ["sales"]
    series, labels = np.tile(series, len(names)), _labels(shown, groups, 1)
    entries = Entries(
        ids, days, cite_day, series, day.ravel(), values.ravel(), {}, None, False, *labels
    )
    return entries, replace(given, id=keys)


def _series_keys(
    table: Table,
    options: SalesOptions,
    free: Sequence[str],
    keys: Sequence[str],
    times: Codes,
    values: NDArray[np.float64],
    is_log: bool,
) -> tuple[str, ...]:
    """`keys` and, unless the user chose them, the columns that tell their rows apart."""
    keys_given = options.columns.id is not None
    chosen = [table.column(CONDITION.findall(each)[0][0]).name for each in options.where or ()]
    if options.where != ():
        repeats.require_only_sales(table, _without(free, chosen), keys, values, keys_given)
    if keys_given:
        return tuple(keys)
    return (*keys, *repeats.telling_apart(table, free, keys, times, is_log))


def _labels(
    shown: dict[str, list[str]], groups: dict[str, list[str]], copies: int
) -> tuple[list[str], dict[str, list[str]]]:
    """As `Entries` holds them, for so many columns of sales."""
    names = [" ".join(filter(None, parts)) for parts in zip(*shown.values(), strict=True)]
    return names * copies, {name: labels * copies for name, labels in groups.items()}


def _months_of_years(
    years: Times, names: Sequence[str]
) -> tuple[Days, Codes, Callable[[int], str]]:
    """The months, each cell's index into them, and their citation."""
    ahead = np.array([(month_number(name) or 1) - 1 for name in names], "m8[M]")
    months, count = years.days.astype("M8[M]") + ahead[:, None], len(years.days)
    index = years.index + count * np.arange(len(names))[:, None]
    return months.astype("M8[D]").ravel(), index, lambda month: years.cite(month % count)


def _values(table: Table, names: Sequence[str]) -> NDArray[np.float64]:
    require(
        len(table) * len(names) <= MAX_CELLS,
        f"{table.source} has more than {MAX_CELLS:,} cells of sales. Split it by product.",
    )
    return np.array([table.numbers(name) for name in names])


def _is_period(name: str) -> bool:
    return bool(re.fullmatch(YEAR, name)) or is_date(name)


def _without(names: Sequence[str], taken: Sequence[str]) -> list[str]:
    gone = set(taken)
    return [name for name in names if name not in gone]


def _keys_note(keys: Sequence[str]) -> str:
    return f"Products are named by {listed(keys)}. " if keys else ""


def _doubt_left_out(table: Table, names: Sequence[str]) -> None:
    """Among columns of products, one word decides, and "Chicken stock" may be a product too."""
    doubted = [
        name
        for name in names
        if role(name) in (Role.DRIVER, Role.OTHER)
        and len(heading_words(name)) > 1
        and table.kind(name) == "number"
    ]
    if doubted:
        table.note(
            Doubt(
                f"Not forecast, as the name suggests a price or the like: {listed(doubted)}. "
                "If it is a product, rename its column, or list all products in columns.value."
            )
        )


def _note_unused(table: Table, names: Sequence[str], hint: bool) -> None:
    if names:
        drivers = [name for name in names if role(name) is Role.DRIVER and hint]
        use = f" If {drivers[0]} is known in advance, columns.known uses it." if drivers else ""
        table.note(f"Not used, of {counted(len(table.columns), 'column')}: {listed(names)}.{use}")
