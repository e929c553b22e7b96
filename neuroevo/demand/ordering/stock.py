"""A stock file, read into what each product of the sales has, awaits and is bought on."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from neuroevo.data.tables.column import NO_VALUE, matches
from neuroevo.data.tables.sums import TOTAL_WORD
from neuroevo.data.tables.table import Table
from neuroevo.demand.catalogue import Catalogue, Doubt
from neuroevo.demand.ordering.headings import find_columns, is_own_name, unit_of
from neuroevo.demand.ordering.matching import match
from neuroevo.demand.ordering.settings import (
    DAYS,
    MAX_UNITS,
    TIME_UNITS,
    OrderSettings,
    duration,
    in_periods,
)
from neuroevo.demand.periods import NAMES, counted, first_days
from neuroevo.demand.sales.products import plain
from neuroevo.demand.sales.roles import PRODUCTS, listed
from neuroevo.demand.sales.vocabulary import Role, role
from neuroevo.errors import UserError, require

LIKE_DAYS = 7  # a lead time of so many weeks or months may well be one of days
STALE_DAYS = 14  # and a period, after the end of the sales
FRESH_DAYS = 3  # after the end of the sales, in which dates need no `today`
MAX_STOCK_ROWS = 5_000_000
_NO_DATE = np.datetime64("1970-01-01")  # programs write this day or an earlier one for none
_SHORT_MONTH = r"^(\d\d?)[-./](?:20)?([2-9]\d)$"  # 03/27 or 03.2027, as on a pack
_WHOLE_MONTH = r"^(\D+\d\d(\d\d)?|\d\d?\W+\d{4}|\d{4}(\D+|\W\d|\W?\d\d))$"


class Lots(NamedTuple):
    product: np.ndarray
    units: np.ndarray
    time: np.ndarray  # in periods from today; NaN if the file does not say

    def totals(self, products: int) -> np.ndarray:
        return np.bincount(self.product, self.units, products).astype(float)


@dataclass(frozen=True)
class Stock:
    """Arrays are by product of the sales, and durations are in their periods."""

    source: str
    listed: np.ndarray  # whether the file has it
    counted: np.ndarray  # and says how much is on hand
    batches: Lots  # on hand, until they expire
    dues: Lots  # on order, until they arrive
    lead_time: np.ndarray
    shelf_life: np.ndarray  # infinite if there is none
    pack_size: np.ndarray
    minimum_order: np.ndarray
    unit_cost: np.ndarray  # NaN if there is none
    labels: dict[str, np.ndarray]  # the name and the supplier, if the file has them
    unsold: dict[str, str]  # the ids that the sales lack, with their names
    delay: float  # from the end of the sales to today
    notes: list[str]

    @cached_property
    def on_hand(self) -> np.ndarray:
        return self.batches.totals(len(self.listed))

    @cached_property
    def saleable(self) -> np.ndarray:
        """On hand, and not expired."""
        units = np.where(self.batches.time <= 0, 0, self.batches.units)
        return self.batches._replace(units=units).totals(len(self.listed))

    @cached_property
    def due(self) -> np.ndarray:
        return self.dues.totals(len(self.listed))


def read_stock(table: Table, catalogue: Catalogue, settings: OrderSettings) -> Stock:
    require(
        len(table) <= MAX_STOCK_ROWS,
        f"{table.source} has {len(table):,} rows of stock, over the limit of {MAX_STOCK_ROWS:,}. "
        "Choose a part with where, or add up each product's rows.",
    )
    try:
        return _Reader(table, catalogue, settings).stock()
    except UserError as error:
        raise UserError(f"In the stock, {table.source}: {error}") from None


def _spelled_alike(names: np.ndarray) -> np.ndarray:
    """Acme, ACME and Acme. all get the commonest of those spellings."""
    spellings = [name for name, _ in Counter(names).most_common()]
    commonest = {plain(name): name for name in reversed(spellings)}
    chosen = {name: commonest[plain(name)] for name in spellings}
    return np.array([chosen[name] for name in names], object)


class _Reader:
    def __init__(self, table: Table, catalogue: Catalogue, settings: OrderSettings) -> None:
        self.table, self.catalogue, self.settings = table, catalogue, settings
        self.columns, self.numbered = find_columns(table, settings.stock_columns)
        free = [n for n in table.names if n not in (*self.columns.values(), *self.numbered)]
        keys, self.ids, self.products = match(table, free, settings.stock_columns.id, catalogue)
        self.free = [name for name in free if name not in map(self._heading, keys)]
        self.rows, self.notes = self.products >= 0, list[str]()
        self.start = first_days(catalogue.ends.max() + 1, catalogue.freq)
        self.today = np.datetime64(settings.today) if settings.today else self.start
        self.is_stale = not (settings.today or catalogue.anchor.numbered) and (
            self._days(np.datetime64(date.today())) > STALE_DAYS + DAYS[catalogue.freq]
        )
        texts = [n for n in self.free if role(n) in PRODUCTS and table.kind(n) == "text"]
        if texts:
            self.columns["name"] = texts[-1]
        self.places = [name for name in self.free if role(name) is Role.PLACE]
        renamed = [pair for pair in self.columns.items() if not is_own_name(*pair)]
        found = [f"{name} is read as {key}" for key, name in renamed]
        self.notes.append(f"{table.source} is matched to the sales by its column {listed(keys)}.")
        self.notes += [f"{listed(found)}."] * bool(found)

    def stock(self) -> Stock:
        table, on_hand = self.table, self._numbers(self.columns["on_hand"], signed=True)
        if (negative := self.rows & (on_hand < 0)).any():
            self._doubt(f"Stock below zero is taken as none: {self._named(negative)}.")
        if unused := [n for n in self.free if n not in (*self.columns.values(), *self.places)]:
            kind = Doubt if {"number", "date"} & set(map(table.kind, unused)) else str
            self.notes.append(
                kind(f"Not used: {listed(unused)}. If one matters, name it with stock_columns.")
            )
        for place in self.places:
            if len(table.column(place).distinct()[0]) > 1:
                self._doubt(f"The stock of every {place} is added up. where={place}=… chooses one.")

        batches = self._lots(self.columns["on_hand"], on_hand, self._times("expiry"), "batch")
        if (expired := batches.product[batches.time <= 0]).size:
            self._doubt(f"Stock that has expired is taken as none: {self._listed(expired)}.")
        known = (
            np.bincount(self.products[self.rows], ~np.isnan(on_hand[self.rows]), self._count) > 0
        )
        require(known.any(), f"{self.columns['on_hand']} is empty for every product of the sales.")
        lead_time = self._term("lead_time", np.nan)
        if (lacking := known & np.isnan(lead_time)).any():
            raise UserError(
                f"There is no lead time for {self._listed(np.flatnonzero(lacking))}. Add a column "
                "lead_time, or pass one for all, as in lead_time=2weeks."
            )
        labels = {key: self._texts(key) for key in ("name", "supplier") if key in self.columns}
        if "supplier" in labels:
            labels["supplier"] = _spelled_alike(labels["supplier"])
        names = labels.get("name", np.full(len(table), ""))
        return Stock(
            table.source,
            np.bincount(self.products[self.rows], minlength=self._count) > 0,
            known,
            batches,
            self._dues(),
            lead_time,
            self._term("shelf_life", np.inf),
            self._term("pack_size", 1),
            self._term("minimum_order", 0),
            self._term("unit_cost", np.nan),
            {key: self._by_product(texts, texts != "", "") for key, texts in labels.items()},
            {self.ids[row]: names[row] for row in np.flatnonzero(~self.rows) if self.ids[row]},
            self._delay(),
            [*self.notes, *(f"In {table.source}: {note}" for note in table.notes)],
        )

    def _dues(self) -> Lots:
        def lots(name: str, time: np.ndarray) -> Lots:
            return self._lots(name, self._numbers(name), time, "purchase")

        parts = [Lots(np.zeros(0, int), np.zeros(0), np.zeros(0))]
        for name, number in self.numbered.items():
            time = in_periods(max(number - 1, 0), unit_of(name), self.catalogue.freq)
            parts.append(lots(name, np.full(len(self.table), float(time))))
        if name := self.columns.get("on_order", ""):
            times = self._times("due")
            if (late := self.rows & (times < 0) & (self._numbers(name) > 0)).any():
                self._doubt(f"Overdue orders are taken to come at once: {self._named(late)}.")
            total = lots(name, np.maximum(times, 0))
            sums = [each.totals(self._count) for each in (total, *parts)]
            require(
                not self.numbered or np.allclose(sums[0], sum(sums[1:])),
                f"{name} is not the sum of {listed(list(self.numbered))}. Correct it, or leave it "
                "out with 'stock_columns.on_order=[]'.",
            )
            parts += [total] * (not self.numbered)
        elif not self.numbered:
            self._doubt(f"{self.table.source} has no on_order, so nothing is taken to be due.")
        return Lots(*map(np.concatenate, zip(*parts, strict=True)))

    def _lots(self, name: str, units: np.ndarray, time: np.ndarray, label: str) -> Lots:
        """Rows of a product add up if a date, a `label` or a place tells them apart.

        A product's stock may also stand again beside each of its orders, or the other way round.
        """
        nameless = np.array([not each.strip(" /") for each in self.ids]) & (units > 0)
        self._refuse(nameless, name, "is of no product. Name it on that line")
        marks = {key: self._texts(key) for key in ("batch", "expiry", "purchase", "due")}
        places = {n: self.table.column(n).distinct()[1] for n in self.places}
        rows = pd.DataFrame(marks | places).assign(product=self.products, units=units, time=time)
        rows = rows[self.rows & (units > 0)]
        if self.settings.stock_repeats != "sum":
            own = ["product", "time", label, *places]
            copies = rows.duplicated([*own, "units"]) & ~rows.duplicated([*own, *marks])
            rows = rows[~copies]
            if (totals := self._are_totals(rows, label)).any():
                named = self._listed(rows["product"][totals].to_numpy())
                self._doubt(f"A line that totals a product's {name} is left out: {named}.")
                rows = rows[~totals]
            self._refuse(
                np.isin(np.arange(len(units)), rows.index[rows.duplicated(own)]),
                name,
                "is of a product that an earlier line has too, with no batch or date to tell "
                "them apart. Remove one, or add them up with stock_repeats=sum",
            )
            if copies.any():
                self._doubt(f"Where a product's {name} is the same on its lines, it counts once.")
        return Lots(*(rows[key].to_numpy() for key in ("product", "units", "time")))

    def _are_totals(self, rows: pd.DataFrame, label: str) -> np.ndarray:
        """Lines that are called a product's total, or only sum its labelled and dated ones."""
        labels = [self.columns[key] for key in ("batch", "purchase") if key in self.columns]
        called = np.zeros(len(rows), bool)
        for name in (*labels, *self.places):
            called |= matches(self.table.column(name).text, rf"(?i)^{TOTAL_WORD}:?$")[rows.index]
        bare = (rows[label] == "") & rows["time"].isna()
        parts = rows["units"].where(~bare & ~called, 0)
        groups = [rows[key] for key in ("product", *self.places)]
        sums = bare & np.isclose(rows["units"], parts.groupby(groups).transform("sum"))
        return np.asarray(sums | (called & rows.duplicated("product", keep=False)))

    def _term(self, key: str, otherwise: float) -> np.ndarray:
        """From its column, or where that is empty from its key."""
        if getattr(self.settings, key, None) is not None:
            otherwise = self.settings.in_periods(key, self.catalogue.freq)
        if not (name := self.columns.get(key)):
            return np.full(self._count, float(otherwise))
        values = self._durations(key) if key in ("lead_time", "shelf_life") else self._numbers(name)
        if key in ("pack_size", "shelf_life"):
            values[values == 0] = np.nan
        if key == "pack_size":
            self._refuse(self.rows & (values % 1 > 0), name, "is no whole number. Correct it")
        found = self._by_product(values, ~np.isnan(values), float(otherwise))
        if key != "unit_cost":  # which may differ from batch to batch
            differs = self.rows & (np.abs(values - found[self.products]) > 0)
            self._refuse(differs, name, "differs from a later line of that product. Correct one")
        return found

    def _durations(self, key: str) -> np.ndarray:
        name, freq = self.columns[key], self.catalogue.freq
        column, unit = self.table.column(name), unit_of(name)
        texts, index = column.distinct()
        blank = matches(column.text, NO_VALUE)
        parsed = [duration(text) for text in texts]
        if not any(each and each[1] for each in parsed):  # numbers, in the file's own format
            numbers = self._numbers(name)
            counts, places = np.unique(numbers, return_inverse=True)
            index = places.astype(index.dtype)
            blank, parsed = np.isnan(numbers), [duration(each) for each in counts.tolist()]
        self._refuse(
            ~blank & np.array([each is None for each in parsed])[index],
            name,
            "is no length of time, such as 3 or 10 days. Correct it",
        )
        bare = [each[0] for each in parsed if each and each[0] and not each[1]]
        unit = unit or TIME_UNITS.get(str(self.settings.time_unit))
        if bare and not unit and freq != "D":
            require(
                name == key and (key != "lead_time" or max(bare) < LIKE_DAYS),
                f"The sales are by the {NAMES[freq]}, and {name} could count days or "
                f"{NAMES[freq]}s. Say which with time_unit=days, weeks or months, or in its "
                f"heading: {name} (days).",
            )
            self._doubt(f"{name} is taken to count {NAMES[freq]}s. If not, pass time_unit=days.")
        periods = [in_periods(e[0], e[1] or unit, freq) if e else np.nan for e in parsed]
        return np.array(periods, float)[index]

    def _times(self, key: str) -> np.ndarray:
        """Until the start of the day that is due, or the end of the day or month of expiry."""
        name = self.columns.get(key)
        if not name or self.table.kind(name) == "empty":
            return np.full(len(self.table), np.nan)
        if self.table.column(name).all_match(r"(?i)^\d{1,3}( ?[dwm][a-z]{0,5})?$"):
            return self._durations(key)
        require(not self.catalogue.anchor.numbered, f"{name} has dates, and the sales have none.")
        column = self.table.column(name)
        if key == "expiry":
            cells = pc.replace_substring_regex(column.text, _SHORT_MONTH, r"\1/20\2")
            column = replace(column, cells=cells)
        days = self.table.dates_in(column).astype("M8[D]")
        days[days <= _NO_DATE] = np.datetime64("NaT", "D")
        if np.isnat(days).all():
            return np.full(len(self.table), np.nan)
        if key == "expiry":
            whole = matches(column.text, _WHOLE_MONTH)
            month, day = np.timedelta64(1, "M"), np.timedelta64(1, "D")
            days = np.where(whole, (days.astype("M8[M]") + month).astype("M8[D]"), days + day)
        require(
            not self.is_stale or 2 * np.nanmin(self._days(days)) < self._days(date.today()),
            f"The dates in {name} are long after the sales, which end with "
            f"{self.catalogue.spelled(self.catalogue.ends.max())}. Add the newer sales, or say "
            f"when the stock was counted, as in today={date.today()}.",
        )
        if not (self.settings.today or self.is_stale) and self._days(date.today()) > FRESH_DAYS:
            self._doubt(
                f"The dates in {name} are counted from {self.today}, just after the sales. If the "
                f"stock was counted later, say when, as in today={date.today()}."
            )
        return self._days(days) / DAYS[self.catalogue.freq]

    def _delay(self) -> float:
        freq, last = self.catalogue.freq, self.catalogue.spelled(self.catalogue.ends.max())
        delay = float(-self._days(self.start) / DAYS[freq])
        require(
            delay >= -1 and not (self.settings.today and self.catalogue.anchor.numbered),
            f"today={self.today} does not follow the sales, which end with {last}. Leave it out, "
            "or cut the sales with until.",
        )
        if self.is_stale:
            self._doubt(
                f"The sales end with {last}, {counted(int(self._days(date.today())), 'day')} ago, "
                f"and these orders are as of then. To order now, add the newer sales or pass "
                f"today={date.today()}."
            )
        return max(delay, 0.0)

    @property
    def _count(self) -> int:
        return len(self.catalogue.ids)

    def _days(self, days: object) -> np.ndarray:
        return np.asarray((np.asarray(days, "M8[D]") - self.today) / np.timedelta64(1, "D"))

    def _heading(self, name: str) -> str:
        return self.table.column(name).name

    def _texts(self, key: str) -> np.ndarray:
        if key not in self.columns:
            return np.full(len(self.table), "", object)
        return np.array(self.table.column(self.columns[key]).text.to_pylist(), object)

    def _numbers(self, name: str, signed: bool = False) -> np.ndarray:
        values = self.table.numbers(name)
        self._refuse(np.abs(values) > MAX_UNITS, name, "is too large to be true. Correct it")
        self._refuse(self.rows & (values < 0) & (not signed), name, "is negative. Correct it")
        return values

    def _by_product(self, values: np.ndarray, filled: np.ndarray, otherwise: object) -> np.ndarray:
        """Each product's last."""
        found = np.full(self._count, otherwise, values.dtype)
        found[self.products[self.rows & filled]] = values[self.rows & filled]
        return found

    def _named(self, rows: np.ndarray) -> str:
        return listed(list(dict.fromkeys(self.ids[row] for row in np.flatnonzero(rows))))

    def _listed(self, products: np.ndarray) -> str:
        return listed([self.catalogue.ids[each] for each in np.unique(products)])

    def _refuse(self, rows: np.ndarray, name: str, complaint: str) -> None:
        if rows.any():
            raise UserError(f"{self.table.column(name).cite(rows.argmax())}, {complaint}.")

    def _doubt(self, note: str) -> None:
        self.notes.append(Doubt(note))
