"""All that is known of a series at an origin, from the periods before it and nothing else."""

from typing import NamedTuple

import numpy as np

from neuroevo.demand.forecast import seasonality, smoothing
from neuroevo.demand.forecast.arrays import grouped, known_mean, ratio, stretches
from neuroevo.demand.forecast.demand import Demand
from neuroevo.demand.forecast.shifts import CERTAIN, LIKELY, levelled, since_collapse
from neuroevo.threads import shared_map

BLOCKS = 6  # means of the periods before the lags
RECENT_RATE = 7  # an index into the smoothing rates
SHOWN_RATES = slice(3, len(smoothing.RATES), 2)
SHORTEST = 8  # known periods; with fewer, only the level is forecast
SHORT_SPREAD = 0.25  # the least error to expect of such a series, as a share of its level
LEAST_SPREAD = 1e-3  # and of any other: a perfect fit leaves only rounding to divide by
OFF_SEASON = 0.1
IDLE_SEASONS = 1 / 3  # with more of them, a series' season is not taken out
CELLS_AT_ONCE = 1 << 19

REGULAR, NO_SALES, CONSTANT, SHORT, INTERMITTENT, STOPPED = range(6)


class Layout(NamedTuple):
    lags: int
    block: int
    span: int  # the most periods that are looked back on
    recent: int  # periods that decide whether a series is intermittent


LAYOUTS = {
    "D": Layout(28, 56, 364, 112),
    "W": Layout(26, 13, 520, 52),
    "M": Layout(24, 12, 120, 24),
    "Q": Layout(12, 4, 60, 12),
    "Y": Layout(8, 2, 40, 8),
}


class Windows(NamedTuple):
    """A row for each origin of a series. Forecasts are `[rows, horizon]`, without the factors."""

    series: np.ndarray
    seen: np.ndarray  # periods before the origin
    kind: np.ndarray
    inputs: np.ndarray  # for the networks, in units that all series share
    bases: np.ndarray  # [rows, views, horizon]: a network forecasts base + scale * output
    scale: np.ndarray
    naive_error: np.ndarray  # the root mean square
    level: np.ndarray
    ets: np.ndarray
    theta: np.ndarray
    arima: np.ndarray
    variance: np.ndarray  # [rows, 1]: of recent one-step errors
    size: np.ndarray  # [rows, 1]: of the sales that those were made on; NaN for signed ones
    rate: np.ndarray  # [rows, 1]: the share of an error that lasts
    in_season: np.ndarray  # False where the season is far below the level and has never sold

    def take(self, rows: np.ndarray) -> "Windows":
        return Windows(*(each[rows] for each in self))

    def ahead(self, values: np.ndarray) -> np.ndarray:
        """`values` in the periods that each row forecasts."""
        return stretches(values, self.series, self.seen, self.level.shape[1])


def latest_windows(demand: Demand) -> Windows:
    count, periods = demand.sold.shape
    return windows(demand, np.arange(count), np.full(count, periods))


def windows(demand: Demand, series: np.ndarray, seen: np.ndarray) -> Windows:
    """`seen` is in rising order."""
    most = CELLS_AT_ONCE // LAYOUTS[demand.catalogue.freq].span
    cuts = np.unique(np.searchsorted(seen, seen[::most]))[1:]  # an origin's rows stay together
    pairs = zip(np.split(series, cuts), np.split(seen, cuts), strict=True)
    parts = shared_map(lambda pair: _windows(demand, *pair), list(pairs))
    return Windows(*map(np.concatenate, zip(*parts, strict=True)))


def _windows(demand: Demand, series: np.ndarray, seen: np.ndarray) -> Windows:
    catalogue, horizon = demand.catalogue, demand.horizon
    season, layout = catalogue.season, LAYOUTS[catalogue.freq]
    histories = stretches(demand.filled, series, seen - layout.span, layout.span)
    sold, observed = (
        stretches(each, series, seen - layout.span, layout.span)
        for each in (demand.sold, demand.observed)
    )
    known = ~np.isnan(observed)
    kind = _kinds(np.where(known, sold, np.nan), layout.recent)
    # It may be constant only where its factors are high.
    kind[(kind == CONSTANT) & (np.fmin.reduce(sold, 1) < np.fmax.reduce(sold, 1))] = REGULAR
    histories = since_collapse(histories, max(season, layout.block))
    known &= ~np.isnan(histories)
    histories = levelled(histories, catalogue.freq, season, CERTAIN)
    # A shift that is only likely may yet be undone, but is no season either way.
    steady = levelled(histories, catalogue.freq, season, LIKELY)
    pattern = seasonality.patterns(steady, season, seen, kind == INTERMITTENT)
    # Adjusting spreads a lone sale over its season, where it would pass for a change of level.
    lumpy = (kind == INTERMITTENT) & (_idle_seasons(sold, season) > IDLE_SEASONS)
    adjusted, removed = seasonality.without(histories, pattern), pattern * ~lumpy[:, None]
    adjusted[lumpy] = histories[lumpy]
    filters = smoothing.run_filters(adjusted, known=known)
    sells = grouped(np.abs(sold) > 0, np.arange(-layout.span, 0)[None] % season, season) > 0
    in_season = sells | (1 + pattern > OFF_SEASON)
    sparse = lumpy | (kind == INTERMITTENT) & in_season.all(1)  # or its season explains its zeros
    smoothed = smoothing.smooth(adjusted, filters, season, horizon, seen, sparse)
    units = _units(histories, adjusted, season, layout)

    ahead = pattern[:, np.arange(horizon) % season]
    position = (catalogue.ends[series] + seen - catalogue.periods) % season
    swings = _squashed(ahead[:, :season] * units.size / units.scale)
    inputs = [*_description(adjusted, filters, units, layout), swings, _calendar(season)[position]]
    inputs.append(_sparseness(histories, layout))
    if catalogue.known:
        inputs.append(np.log(stretches(demand.planned, series, seen - 1, horizon + 1)))
    signed = (histories < 0).any(1, keepdims=True)

    def seasonal(trend: np.ndarray) -> np.ndarray:
        return trend + ahead * np.where(signed, units.size, trend)

    busy = np.sqrt(np.maximum(1 + ahead, 0.1))  # errors grow with the season's sales
    # Errors were divided by their high seasons.
    damping = (np.maximum(1 + removed, 0) / np.maximum(1 + removed, 1) ** 2).mean(1, keepdims=True)
    bases = (units.level, filters.level[:, RECENT_RATE, None], smoothed.theta)
    least_spread = units.size * np.where(kind == SHORT, SHORT_SPREAD, LEAST_SPREAD)[:, None]
    return Windows(
        series,
        seen,
        kind,
        inputs=np.hstack(inputs, dtype=np.float32),
        bases=np.stack([seasonal(base) for base in bases], 1),
        scale=units.scale * busy,
        naive_error=np.sqrt(_naive(histories, units.age, season, 2)) + units.scale / 10,
        level=seasonal(smoothed.level),
        ets=seasonal(smoothed.ets),
        theta=seasonal(smoothed.theta),
        arima=seasonal(smoothed.arima),
        variance=np.maximum(smoothed.variance, least_spread**2),
        size=np.where(
            signed, np.nan, smoothing.recent_sizes(histories, smoothing.renewals(known)) * damping
        ),
        rate=np.maximum(smoothed.rate, 1 / (units.age + 1)),
        in_season=in_season[:, np.arange(horizon) % season],
    )


class Units(NamedTuple):
    """What makes one series' windows comparable with another's. Each is `[rows, 1]`."""

    age: np.ndarray
    size: np.ndarray
    level: np.ndarray
    naive_error: np.ndarray
    roughness: np.ndarray
    scale: np.ndarray


def _units(histories: np.ndarray, adjusted: np.ndarray, season: int, layout: Layout) -> Units:
    cycle, lags = min(layout.block, layout.lags), adjusted[:, -layout.lags :]
    age = (~np.isnan(histories)).sum(1, keepdims=True)
    size, level = _mean(np.abs(histories[:, -max(season, cycle) :])), _mean(lags[:, -cycle:])
    naive = _naive(histories, age, season, 1) + 1e-3 * _mean(np.abs(histories)) + 1e-30
    roughness = _change(lags, 1)
    scale = (naive + roughness + _mean(np.abs(lags - level))) / 2
    return Units(age, size, level, naive, roughness, scale)


def _description(
    adjusted: np.ndarray, filters: smoothing.Filters, units: Units, layout: Layout
) -> list[np.ndarray]:
    """Lags, means and slopes around the level, and then what sort of series it is."""
    (lags, block, span, _), level, scale = layout, units.level, units.scale
    earlier = adjusted[:, -lags - BLOCKS * block : -lags].reshape(-1, BLOCKS, block)
    slopes = [smoothing.slopes(adjusted[:, -periods:].copy()) for periods in (span, 3 * block)]
    amounts = (
        adjusted[:, -lags:] - level,
        (known_mean(earlier, 2) - level) / 2,
        filters.level[:, SHOWN_RATES] - level,
        block * np.stack(slopes, 1),
    )
    errors = filters.error[:, SHOWN_RATES] + 1e-3 * scale
    return [
        _squashed(np.hstack(amounts) / scale),
        np.log(scale / (units.size + scale)) / 2 + 1,
        np.log(units.roughness / units.naive_error + 0.1),
        np.log1p(units.size).clip(max=20) / 4,
        np.log((units.age + 1) / span),
        4 * np.log(errors / errors.mean(1, keepdims=True)),
    ]


def _sparseness(histories: np.ndarray, layout: Layout) -> np.ndarray:
    """The share of recent zeros, the time since the last sale, and the zeros before the first."""
    selling = np.abs(histories) > 0
    before = selling.argmax(1) - np.isnan(histories).sum(1)
    times = np.stack([selling[:, ::-1].argmax(1), before.clip(min=0)], 1)
    zeros = (histories[:, -layout.recent :] == 0).mean(1, keepdims=True)
    return np.hstack([2 * zeros, np.log1p(times / layout.block * 4)])


def _idle_seasons(sold: np.ndarray, season: int) -> np.ndarray:
    """The share of whole seasons with no sale, of those that are known."""
    count = sold.shape[1] // season
    most = np.fmax.reduce(np.abs(sold[:, -count * season :]).reshape(-1, count, season), 2)
    return ratio((most == 0).sum(1), (most >= 0).sum(1))


def _kinds(sold: np.ndarray, recent: int) -> np.ndarray:
    known, zero = ~np.isnan(sold), sold == 0
    low, high = np.fmin.reduce(sold, 1), np.fmax.reduce(sold, 1)
    lately, ever = (
        ratio(zero[:, -n:].sum(1), known[:, -n:].sum(1)) for n in (recent, known.shape[1])
    )
    rules = {
        NO_SALES: ~(np.abs(sold) > 0).any(1),
        SHORT: known.sum(1) < SHORTEST,
        CONSTANT: low == high,
        INTERMITTENT: (lately > 1 / 2) | ((lately > 1 / 3) & (ever > 1 / 2)),
    }
    return np.select(list(rules.values()), list(rules), REGULAR)


def _mean(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(known_mean(values, 1))[:, None]


def _naive(histories: np.ndarray, age: np.ndarray, season: int, power: int) -> np.ndarray:
    """The mean error of last season's value or, in a young series, of the last value."""
    seasonal, plain = (_change(histories, lag, power) for lag in (season, 1))
    return np.where(age >= season + 6, seasonal, plain)


def _change(values: np.ndarray, lag: int, power: int = 1) -> np.ndarray:
    return _mean(np.abs(values[:, lag:] - values[:, :-lag]) ** power)


def _squashed(values: np.ndarray) -> np.ndarray:
    """Unchanged up to 3, and then as a root, so that one wild period cannot swamp a network."""
    values = np.nan_to_num(values.clip(-100, 100).astype(np.float32))
    size = np.abs(values)
    return np.where(size <= 3, values, np.sign(values) * (2 * np.sqrt(3 * size) - 3))


def _calendar(season: int) -> np.ndarray:
    """For each position in the season, the phases of its first harmonics."""
    harmonics = np.arange(1, (season // 2 if season <= 12 else 2) + 1)
    angles = 2 * np.pi / season * np.outer(np.arange(season), harmonics)
    return np.hstack([np.cos(angles), np.sin(angles)]) / 2
