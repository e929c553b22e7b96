"""Dates and their headings in five languages, with one order of day and month for a column."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neuroevo.data.tables.column import NO_VALUE, Column, fold, matches
from neuroevo.errors import UserError

Dates = NDArray[np.datetime64]
TICK = "datetime64[us]"

_MONTH_NAMES = (
    "january enero janeiro januar janner janvier",
    "february febrero fevereiro februar fevrier",
    "march marzo marco marz maerz mrz mars",
    "april abril avril",
    "may mayo maio mai",
    "june junio junho juni juin",
    "july julio julho juli juillet",
    "august agosto aout",
    "september septiembre setiembre setembro septembre",
    "october octubre outubro oktober octobre",
    "november noviembre novembro novembre",
    "december diciembre dezembro dezember decembre",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"  # juin or juillet
}
_FILLERS = {"de", "del", "of", "st", "nd", "rd", "th", "o", "m", "feira"}
_QUARTER = {"q", "t", "trim"}
_WEEK = {"w", "kw"}
_CLOCK = r"\d{1,2}:\d\d"
_LAST_SHORT_YEAR = 40  # 40 is 2040 and 41 is 1941
_SPREADSHEET_DAY_ZERO = np.datetime64("1899-12-30", "us")
_SERIAL = r"^[2-6]\d{4}(\.\d+)?$"  # a spreadsheet's day count, for 1954 to 2091
_PERIOD_DAYS = ((1, 4), (7, 7), (28, 31), (90, 92), (365, 366))  # days may skip a long weekend
_COMPACT = r"^(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?$"
# The words of a heading that name each part of a time.
TIME_WORDS = {
    "date": "date datetime timestamp ds datum fecha data",
    "year": "year ano anio jahr annee",
    "quarter": "quarter trimestre quartal",
    "month": "month mes monat mois",
    "week": "week semana woche kalenderwoche kw semaine",
    "day": "day dia tag jour",
    "clock": "time hour hora zeit uhrzeit stunde heure",
    "step": "t n step period periodo periode tiempo tempo",
}
_PARTS = {word: part for part, words in TIME_WORDS.items() for word in words.split()}
_GERMAN_ENDINGS = r"(?<=[a-z]{3})(?=(datum|nummer|nr|bezeichnung|name|menge|preis|gruppe)\b)"


def is_coded(column: Column) -> bool:
    """Whether a column's numbers could all be dates, as 45322 or 20240131."""
    return column.all_match(_SERIAL) or column.all_match(_COMPACT)


def are_day_counts(cells: Sequence[str]) -> bool:
    """Whether these are a spreadsheet's numbers for days, weeks, months or longer, in order."""
    if len(cells) < 3 or not all(re.match(_SERIAL, cell) for cell in cells):
        return False
    steps = np.diff(np.array(cells, float))
    return any(((low <= steps) & (steps <= high)).all() for low, high in _PERIOD_DAYS)


def heading_words(name: str) -> list[str]:
    """In lower case and without accents. OrderDate and Belegdatum are two words each."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", _unaccented(name)).lower()
    return re.findall(r"[a-z]+|\d+", re.sub(_GERMAN_ENDINGS, " ", spaced))


def time_part(name: str) -> str | None:
    """The key of `TIME_WORDS` for a heading that is one of its words and no more."""
    return _PARTS.get(_unaccented(fold(name)))


def is_date_name(name: str) -> bool:
    """Data is a date only in Portuguese, as in Data da venda, and Year to date is a sum."""
    dates = "|".join(set(TIME_WORDS["date"].split()) - {"data", "timestamp"})
    return bool(re.search(rf"(?<!to )\b({dates})\b|^data d[aeo] ", " ".join(heading_words(name))))


def is_date(cell: str) -> bool:
    day = re.split(rf"[T ]{_CLOCK}", cell)[0]
    return any(_read_day(_tokens(day), order) for order in ("dmy", "mdy"))


def month_number(name: str) -> int | None:
    """From 1, if this is a month's name and no more."""
    tokens = _tokens(name)
    return _MONTHS.get(tokens[0]) if len(tokens) == 1 else None


def without_clock(column: Column) -> Column:
    return replace(column, cells=pc.replace_substring_regex(column.text, rf"[T ]{_CLOCK}.*$", ""))


def parse_dates(column: Column, order: str | None) -> tuple[Dates, str | None]:
    """The dates, NaT where the cell is empty, and the order of day and month if it mattered."""
    known = ~matches(column.text, NO_VALUE)
    filled = column.take(known)
    dates = np.full(len(known), np.datetime64("NaT", "us"))
    try:
        dates[known] = pc.cast(filled.text, pa.timestamp("us")).to_numpy()
        return dates, None
    except pa.ArrowInvalid:
        pass  # not all ISO 8601
    if matches(filled.text, _SERIAL).all():
        seconds = np.round(pc.cast(filled.text, pa.float64()).to_numpy() * 86_400)
        dates[known] = _SPREADSHEET_DAY_ZERO + seconds.astype("timedelta64[s]")
        return dates, None
    days, clocks = filled.text, None
    if matches(days, _CLOCK).any():
        clocks = pc.replace_substring_regex(days, rf"(?s)^.*?[T ]({_CLOCK}.*)$|^.*$", r"\1")
        days = without_clock(filled).text
    dates[known], order = _days(filled, days, order)
    if clocks is not None:
        dates[known] += _times_of_day(filled, clocks)
    return dates, order


def format_dates(dates: Dates) -> list[str]:
    """ISO 8601, as short as the whole array allows."""
    unit = next(u for u in ("D", "m", "s", "us") if (dates.astype(f"M8[{u}]") == dates).all())
    return dates.astype(f"M8[{unit}]").astype(str).tolist()


def _days(column: Column, days: pa.Array, order: str | None) -> tuple[Dates, str | None]:
    encoded = days.dictionary_encode()
    index = encoded.indices.to_numpy()
    tokens = [_tokens(day) for day in encoded.dictionary.to_pylist()]
    _require_years(column, tokens)
    orders = [order] if order else ["dmy", "mdy"]
    readings = [
        np.array([_read_day(parts, each) for parts in tokens], TICK)[index] for each in orders
    ]
    unread = np.isnat(readings)
    if unread.all(axis=0).any():
        how = f" with date_order={order}" if order else ""
        raise UserError(
            f"{column.cite(unread.all(axis=0).argmax())}, is not a date{how}. "
            "Delete the row if it is a total. Or else correct the cell; 2024-01-31 always works."
        )
    fits = np.flatnonzero(~unread.any(axis=1))
    if len(fits) == 0:
        raise UserError(
            f"{column.cite(unread[1].argmax())}, has the day first, but "
            f"{column.cite(unread[0].argmax())}, has the month first. Write all dates one way."
        )
    differ = readings[0] != readings[-1]
    if len(fits) > 1 and differ.any():
        fits = np.array([each for each in fits if _are_months(readings[each])] or fits)
    if len(fits) > 1 and differ.any():
        raise UserError(
            f"{column.cite(differ.argmax())}, could have the day or the month first, and no "
            "other row settles it. Pass date_order=dmy or date_order=mdy."
        )
    return readings[fits[0]], orders[fits[0]] if order or differ.any() else None


def _are_months(dates: Dates) -> bool:
    """The firsts of over a year's months, which read the other way are a few days of January."""
    return bool((dates == dates.astype("M8[M]")).all()) and len(np.unique(dates)) > 12


def _require_years(column: Column, tokens: list[list[str]]) -> None:
    """Jan-20 is a month of 2020, unless the numbers run like the days of a month."""
    numbers = {
        int(token)
        for parts in tokens
        if len(parts) == 2 and not _MONTHS.keys().isdisjoint(parts)
        for token in parts
        if token.isdigit()
    }
    if numbers >= set(range(10, 29)) | {1} and 28 <= max(numbers) <= 31:
        raise UserError(f"{column.cite(0)}, has no year. Write the dates with their years.")


def _unaccented(text: str) -> str:
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()


def _tokens(day: str) -> list[str]:
    day = _unaccented(day)
    if len(day) > 60:
        return []
    if day.isdigit() and len(day) in (6, 8) and day[:2] in ("19", "20"):
        return [part for part in (day[:4], day[4:6], day[6:]) if part]
    if re.fullmatch(r"[-+]?\d*[.,]\d*", day):
        return []  # 2020.1 is a number
    tokens = [t for t in re.findall(r"\d+|[a-z]+", day.lower()) if t not in _FILLERS]
    return tokens[1:] if len(tokens) == 4 and tokens[0].isalpha() else tokens  # the weekday


def _read_day(tokens: list[str], order: str) -> date | None:
    words = [token for token in tokens if token.isalpha()]
    # A four-digit year goes last, so that one rule serves every spelling.
    digits = sorted((t for t in tokens if t.isdigit()), key=lambda token: len(token) == 4)
    try:
        match words, digits:
            case [], [a, b, year] if len(tokens[0]) == 4:
                return date(_year(year), int(a), int(b))
            case [], [a, b, c]:
                parts = dict(zip(order, (a, b, c), strict=True))
                return date(_year(parts["y"]), int(parts["m"]), int(parts["d"]))
            case [], [month, year] if len(year) == 4:
                return date(_year(year), int(month), 1)
            case [word], [day, year] if word in _MONTHS:
                if order == "ymd" and len(year) == 2:
                    day, year = year, day
                return date(_year(year), _MONTHS[word], int(day))
            case [word], [year] if word in _MONTHS:
                return date(_year(year), _MONTHS[word], 1)
            case [word], [quarter, year] if word in _QUARTER:
                return date(_year(year), 3 * int(quarter) - 2, 1)
            case [word], [week, year] if word in _WEEK and len(year) == 4:
                return date.fromisocalendar(_year(year), int(week), 1)
    except (ValueError, OverflowError):
        pass
    return None


def _year(digits: str) -> int:
    if len(digits) not in (2, 4):
        raise ValueError(digits)
    year = int(digits)
    return year if len(digits) == 4 else year + (2000 if year <= _LAST_SHORT_YEAR else 1900)


def _times_of_day(column: Column, clocks: pa.Array) -> NDArray[np.timedelta64]:
    """Local time; or UTC, if only that is regular because the offset changes on the way."""
    encoded = clocks.dictionary_encode()
    index = encoded.indices.to_numpy()
    zoned = "1970-01-01 " + encoded.dictionary.to_pandas().str.upper().str.replace(
        r"([AP])\.? ?M\.?", r"\1M", regex=True
    )
    unzoned = zoned.str.replace(r"(:\d\d\S*?(?: [AP]M)?) ?(?:Z|UTC|[-+][\d:]+)$", r"\1", regex=True)
    utc, local = (
        pd.to_datetime(text, format="mixed", utc=True, errors="coerce").to_numpy(TICK)[index]
        - np.datetime64(0, "us")
        for text in (zoned, unzoned)
    )
    if np.isnat(utc).any():
        raise UserError(
            f"{column.cite(np.isnat(utc).argmax())}, has no valid time of day. Correct the cell."
        )
    return utc if np.ptp(local - utc) and np.ptp(local) else local
