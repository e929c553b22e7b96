"""Dates that come back each year or month, and on which sales are different or there are none."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from dateutil.easter import easter

from neuroevo.demand import periods
from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.arrays import by_position, grouped, known_mean, moving_sum, ratio
from neuroevo.demand.forecast.settings import public_holidays

NEARBY_DAYS, NEARBY_WEEKS = 29, 9  # that give the sales to expect without a date's effect
# From Easter Sunday: carnival, Holy Week, Ascension, Whitsun and Corpus Christi.
EASTER_DAYS = (*range(-52, -45), *range(-7, 3), 38, 39, 48, 49, 50, 60)
BLACK_FRIDAY_DAYS = range(-2, 4)
LIKELY, UNLIKELY = 2.0, 9.0  # the squared t that an effect must pass, by how many dates are tried
BY_CHANCE = 5e-4  # a date that was idle more often than this explains is closed
LATELY = 3 * 365  # days
SHARED_BY = 3  # products must show an effect, for all to get it in full
TINY = 1e-12


class Dates(NamedTuple):
    """One way to tell which periods are alike."""

    labels: np.ndarray  # by period, from the catalogue's first; 0 is an ordinary one
    threshold: float
    fewest: int  # times that a date must have passed


class Calendar(NamedTuple):
    places: np.ndarray  # [series, periods + horizon]: in `Dates.labels`
    kinds: list[Dates]
    daily: bool


def calendar(catalogue: Catalogue, horizon: int, country: str | None) -> Calendar | None:
    """None for months and longer periods, whose season holds their dates, and for steps."""
    if catalogue.freq not in ("D", "W") or catalogue.anchor.numbered:
        return None
    first = catalogue.ends.min() + 1 - catalogue.periods
    starts = periods.first_days(
        np.arange(first, catalogue.ends.max() + horizon + 2), catalogue.freq
    )
    first_year, last_year = starts[[0, -1]].astype("M8[Y]").astype(int) + 1970
    years = range(first_year, last_year + 1)

    def around(days: list[np.datetime64], offsets: tuple[int, ...] | range) -> np.ndarray:
        return _labelled(starts, {each: np.array(days, "M8[D]") + each for each in offsets})

    sundays = [np.datetime64(easter(year)) for year in years]
    fridays = [np.busday_offset(f"{year:04}-11", 3, "forward", "Thu") + 1 for year in years]
    daily = catalogue.freq == "D"
    kinds = [
        Dates(around(sundays, EASTER_DAYS if daily else (-10, -3, 4)), 2 * LIKELY, 2),
        Dates(around(fridays, BLACK_FRIDAY_DAYS if daily else (0,)), 2 * LIKELY, 2),
    ]
    if country:
        holidays = public_holidays(country, years)
        named = {
            name: np.array(holidays.get_named(name, "exact"), "M8[D]")
            for name in sorted(set(holidays.values()))
        }
        days = list(np.array(sorted(holidays), "M8[D]"))
        kinds[:0] = [
            Dates(around(days, (1, -1, 0) if daily else (0,)), LIKELY, 1),
            Dates(_labelled(starts, named), 2 * LIKELY, 1),
        ]
    if daily:
        months = starts[:-1].astype("M8[M]")
        day, month = (starts[:-1] - months).astype(int), months.astype(int) % 12
        weekday = starts[:-1].astype(int) % 7
        kinds += [
            Dates(1 + 31 * month + day, UNLIKELY, 2),
            Dates(1 + 35 * month + 7 * (day // 7) + weekday, 1.5 * UNLIKELY, 2),  # as Mother's Day
            Dates(1 + day, UNLIKELY, 4),  # as payday
        ]
    shifts = catalogue.ends - catalogue.ends.min()
    return Calendar(shifts[:, None] + np.arange(catalogue.periods + horizon), kinds, daily)


def closed(calendar: Calendar, sold: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """`[series, periods + horizon]`: dates on which nothing at all was sold, ever or of late."""
    past = calendar.places[:, : sold.shape[1]]
    selling = np.abs(sold) > 0
    trading = np.maximum.accumulate(selling, 1) & is_open[:, : sold.shape[1]]
    count = len(calendar.kinds[0].labels)
    busy, seen = (np.bincount(past[each], minlength=count) > 0 for each in (selling, trading))
    idle = 1 - busy.sum() / max(seen.sum(), 1)
    shut = np.zeros(count, bool)
    lately = seen & (
        np.arange(count) > past.max(initial=0) - (LATELY if calendar.daily else LATELY // 7)
    )
    for (labels, _, fewest), among in product(calendar.kinds, (seen, lately)):
        times, sales = np.bincount(labels, among), np.bincount(labels, busy & among)
        certain = idle ** (times + (fewest == 1)) < BY_CHANCE  # a holiday is itself evidence
        shut |= ((sales == 0) & (times >= fewest) & certain)[labels] & (labels > 0)
    return shut[calendar.places]


def factors(calendar: Calendar, sold: np.ndarray) -> np.ndarray:
    """`[series, periods + horizon]`. The catalogue's effect, unless a product's own is clear."""
    past, result = calendar.places[:, : sold.shape[1]], np.ones(calendar.places.shape)
    sold = ratio(sold, known_mean(np.abs(sold), 1)[:, None])
    expected = (
        _expected(sold, NEARBY_DAYS, 7) if calendar.daily else _expected(sold, NEARBY_WEEKS, 1)
    )
    sold = np.nan_to_num(sold)
    for dates in calendar.kinds:
        labels = dates.labels[calendar.places]
        given, common = labels[:, : sold.shape[1]], _common(sold, expected, past, dates)
        own = _effects(sold, expected * common[given], given, dates)
        found = np.take_along_axis(common * own, labels, 1)
        result *= found
        expected = expected * found[:, : sold.shape[1]]
    return result


def _common(sold: np.ndarray, expected: np.ndarray, past: np.ndarray, dates: Dates) -> np.ndarray:
    """`[labels]`: the catalogue's effects, as far as they have repeated from product to product."""
    scatter, selling = _dispersion(sold, expected), expected.any(1)
    if selling.any():  # a product that is more erratic than most counts for less
        typical = np.quantile(scatter[selling], 0.5, method="lower") + TINY
        sold, expected = (each / np.maximum(scatter / typical, 1) for each in (sold, expected))
    sales, due = (
        np.bincount(past.ravel(), each.ravel(), len(dates.labels))[None]
        for each in (sold, expected)
    )
    effect = _effects(sales, due, dates.labels[None], dates)[0]
    if selling.sum() < 2:
        return effect
    excess = grouped(sold - expected, dates.labels[past], len(effect))
    sharers = excess.sum(0) ** 2 / ((excess**2).sum(0) + TINY)  # if their parts were equal
    return 1 + (effect - 1) * np.clip((sharers - 1) / (min(selling.sum(), SHARED_BY) - 1), 0, 1)


def _effects(
    sold: np.ndarray, expected: np.ndarray, labels: np.ndarray, dates: Dates
) -> np.ndarray:
    """`[series, labels]`: sales over those expected, as far as that has repeated.

    The other dates share the sales that are left, so the effects move sales and add none.
    """
    count = dates.labels.max() + 1
    times, due, sales, squares, cross, due_squares = (
        grouped(each, labels, count)
        for each in (expected > 0, expected, sold, sold**2, sold * expected, expected**2)
    )
    due += TINY
    effect = np.maximum(sales / due, 0)
    scatter = (squares - 2 * effect * cross + effect**2 * due_squares) / due**2
    scatter *= times / np.maximum(times - 1, 1)
    noise = _dispersion(sold, expected) * np.maximum(effect, 1) / due
    doubt = dates.threshold * np.maximum(noise, scatter) / ((effect - 1) ** 2 + TINY)
    kept = (1 - np.minimum(doubt, 1) ** 2) * (times >= dates.fewest)
    kept[:, 0] = 0
    left, over = (((1 - kept) * each).sum(1, keepdims=True) + TINY for each in (sales, due))
    return kept * effect + (1 - kept) * left / over


def _expected(sold: np.ndarray, width: int, week: int) -> np.ndarray:
    """From the weekday and the periods nearby, with their extremes cut off. 0 where unknown."""
    shape, sold = by_position(np.maximum(sold, 0), week) * ~np.isnan(sold), np.fmax(sold, 0)

    def nearby(values: np.ndarray) -> np.ndarray:
        values = values * sold.sum(1, keepdims=True) / (values.sum(1, keepdims=True) + TINY)
        others, due = (moving_sum(each, width) - each for each in (values, shape))
        swing = shape * (np.maximum(others, 1e-3) / np.maximum(due, 1e-3) - 1)
        # It counts as far as it foretold the sales, and in full from a half. Beside a lone sale
        # there are none, and against next to nothing that date's effect would have no bound.
        foretold = (swing * (sold - shape)).sum(1) / ((swing**2).sum(1) + TINY)
        return shape + np.clip(2 * foretold, 0, 1)[:, None] * swing

    rough = nearby(sold)
    margin = 3 * np.sqrt(_dispersion(sold, rough) * rough)
    return nearby(sold.clip(rough - margin, rough + margin))


def _dispersion(sold: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """`[series, 1]`: the variance of sales, over their mean."""
    return ((sold - expected) ** 2).sum(1, keepdims=True) / (expected.sum(1, keepdims=True) + TINY)


def _labelled(starts: np.ndarray, days: dict[Any, np.ndarray]) -> np.ndarray:
    """The periods between `starts`, numbered by which of `days` they hold. The last one counts."""
    labels = np.zeros(len(starts) + 1, int)
    for label, each in enumerate(days.values(), 1):
        labels[np.searchsorted(starts, each, "right")] = label
    return labels[1:-1]
