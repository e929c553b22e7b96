"""A stock file's lengths of time and dates, in periods of the sales."""

from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow.compute as pc

from neuroevo.data.tables.column import NO_VALUE, matches
from neuroevo.demand.ordering.settings import DAYS, TIME_UNITS, duration, in_periods
from neuroevo.demand.periods import NAMES
from neuroevo.demand.stock.file import StockFile
from neuroevo.demand.stock.headings import unit_of
from neuroevo.demand.wording import counted
from neuroevo.errors import require

LIKE_DAYS = 7  # a lead time of so many weeks or months may well be one of days
FRESH_DAYS = 3  # after the end of the sales, in which dates need no `today`
_NO_DATE = np.datetime64("1970-01-01")  # programs write this day or an earlier one for none
_SHORT_MONTH = r"^(\d\d?)[-./](?:20)?([2-9]\d)$"  # 03/27 or 03.2027, as on a pack
_WHOLE_MONTH = r"^(\D+\d\d(\d\d)?|\d\d?\W+\d{4}|\d{4}(\D+|\W\d|\W?\d\d))$"


def read_durations(file: StockFile, key: str) -> np.ndarray:
    name, freq = file.columns[key], file.catalogue.freq
    column, unit = file.table.column(name), unit_of(name)
    texts, index = column.distinct()
    blank = matches(column.text, NO_VALUE)
    parsed = [duration(text) for text in texts]
    if not any(each and each[1] for each in parsed):  # numbers, in the file's own format
        numbers = file.numbers(name)
        counts, places = np.unique(numbers, return_inverse=True)
        index = places.astype(index.dtype)
        blank, parsed = np.isnan(numbers), [duration(each) for each in counts.tolist()]
    file.refuse(
        ~blank & np.array([each is None for each in parsed])[index],
        name,
        "is no length of time, such as 3 or 10 days. Correct it",
    )
    bare = [each[0] for each in parsed if each and each[0] and not each[1]]
    unit = unit or TIME_UNITS.get(str(file.settings.time_unit))
    if bare and not unit and freq != "D":
        require(
            name == key and (key != "lead_time" or max(bare) < LIKE_DAYS),
            f"The sales are by the {NAMES[freq]}, and {name} could count days or "
            f"{NAMES[freq]}s. Say which with time_unit=days, weeks or months, or in its "
            f"heading: {name} (days).",
        )
        file.doubt(f"{name} is taken to count {NAMES[freq]}s. If not, pass time_unit=days.")
    periods = [in_periods(e[0], e[1] or unit, freq) if e else np.nan for e in parsed]
    return np.array(periods, float)[index]


def read_times(file: StockFile, key: str) -> np.ndarray:
    """Until the start of the day that is due, or the end of the day or month of expiry."""
    name = file.columns.get(key)
    if not name or file.table.kind(name) == "empty":
        return np.full(len(file.table), np.nan)
    if file.table.column(name).all_match(r"(?i)^\d{1,3}( ?[dwm][a-z]{0,5})?$"):
        return read_durations(file, key)
    require(not file.catalogue.anchor.numbered, f"{name} has dates, and the sales have none.")
    column = file.table.column(name)
    if key == "expiry":
        cells = pc.replace_substring_regex(column.text, _SHORT_MONTH, r"\1/20\2")
        column = replace(column, cells=cells)
    days = file.table.dates_in(column).astype("M8[D]")
    days[days <= _NO_DATE] = np.datetime64("NaT", "D")
    if np.isnat(days).all():
        return np.full(len(file.table), np.nan)
    if key == "expiry":
        whole = matches(column.text, _WHOLE_MONTH)
        month, day = np.timedelta64(1, "M"), np.timedelta64(1, "D")
        days = np.where(whole, (days.astype("M8[M]") + month).astype("M8[D]"), days + day)
    require(
        not file.is_stale or 2 * np.nanmin(file.days_until(days)) < file.days_until(date.today()),
        f"The dates in {name} are long after the sales, which end with "
        f"{file.catalogue.spelled(file.catalogue.ends.max())}. Add the newer sales, or say "
        f"when the stock was counted, as in today={date.today()}.",
    )
    if not (file.settings.today or file.is_stale) and file.days_until(date.today()) > FRESH_DAYS:
        file.doubt(
            f"The dates in {name} are counted from {file.today}, just after the sales. If the "
            f"stock was counted later, say when, as in today={date.today()}."
        )
    return file.days_until(days) / DAYS[file.catalogue.freq]


def read_delay(file: StockFile) -> float:
    freq, last = file.catalogue.freq, file.catalogue.spelled(file.catalogue.ends.max())
    delay = float(-file.days_until(file.start) / DAYS[freq])
    require(
        delay >= -1 and not (file.settings.today and file.catalogue.anchor.numbered),
        f"today={file.today} does not follow the sales, which end with {last}. Leave it out, "
        "or cut the sales with until.",
    )
    if file.is_stale:
        file.doubt(
            f"The sales end with {last}, {counted(int(file.days_until(date.today())), 'day')} ago, "
            f"and these orders are as of then. To order now, add the newer sales or pass "
            f"today={date.today()}."
        )
    return max(delay, 0.0)
