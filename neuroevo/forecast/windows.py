"""All that is known of a series at an origin, from the periods before it and nothing else."""

from typing import NamedTuple, Self

import numpy as np

from neuroevo.forecast import seasonality, smoothing
from neuroevo.forecast.demand import Demand, stretches
from neuroevo.forecast.results import known_mean

BLOCKS = 6  # means of the periods before the lags
RECENT_RATE = 5  # an index into the smoothing rates
SHORTEST = 8  # known periods; with fewer, only the level is forecast
SHORT_SPREAD = 0.25  # the least error to expect of such a series, as a share of its level
CELLS_AT_ONCE = 1 << 19
O = dict(cal=1.0, cnt=1.0, sz=1.0, lag=1.0, het=0.5, loc=0.5)

KINDS = ("regular", "no sales", "constant", "short history", "intermittent")
REGULAR, NO_SALES, CONSTANT, SHORT, INTERMITTENT = range(len(KINDS))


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
    naive_error: np.ndarray
    level: np.ndarray
    ets: np.ndarray
    theta: np.ndarray
    spread: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        return self._make(each[rows] for each in self)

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
    parts = [_windows(demand, *pair) for pair in pairs]
    return Windows(*map(np.concatenate, zip(*parts, strict=True)))


def _windows(demand: Demand, series: np.ndarray, seen: np.ndarray) -> Windows:
    season, horizon = demand.catalogue.season, demand.horizon
    lags, block, span, recent = LAYOUTS[demand.catalogue.freq]
    histories = stretches(demand.filled, series, seen - span, span)
    count = (~np.isnan(histories)).sum(1)
    pattern = seasonality.patterns(histories, season, seen)
    adjusted = seasonality.without(histories, pattern)
    filters = smoothing.run_filters(adjusted)
    smoothed = smoothing.smooth(adjusted, filters, horizon)

    cycle = min(block, lags)
    size = _mean(np.abs(histories[:, -max(season, cycle) :]))
    level = _mean(adjusted[:, -cycle:])
    naive = np.where(
        count[:, None] >= season + 6, _change(histories, season), _change(histories, 1)
    )
    naive += 1e-3 * _mean(np.abs(histories)) + 1e-30
    rough = _change(adjusted[:, -lags:], 1)
    scale = (naive + rough + _mean(np.abs(adjusted[:, -lags:] - level))) / 2
    ahead = pattern[:, np.arange(horizon) % season]
    flat = slice(1, len(smoothing.RATES), 2)
    earlier = adjusted[:, -lags - BLOCKS * block : -lags].reshape(-1, BLOCKS, block)
    errors = filters.error[:, flat] + 1e-3 * scale
    amounts = (
        (adjusted[:, -lags:] - level) * O["lag"],
        (known_mean(earlier, 2) - level) / 2,
        filters.level[:, flat] - level,
        *(
            block * smoothing.slopes(adjusted[:, -periods:].copy())[:, None]
            for periods in (span, 3 * block)
        ),
        ahead[:, :season] * size,
    )
    position = demand.catalogue.ends[series] + seen - demand.catalogue.periods
    facts = (
        np.log(scale / (size + scale)) / 2 + 1,
        np.log(rough / naive + 0.1),
        np.log(size + 1).clip(max=20) / 4 * O["sz"],
        np.log((count[:, None] + 1) / span) * O["cnt"],
        4 * np.log(errors / errors.mean(1, keepdims=True)),
        _calendar(season)[position % season] * O["cal"],
    )
    inputs = np.hstack([_squashed(np.hstack(amounts) / scale), *facts], dtype=np.float32)

    signed = (histories < 0).any(1, keepdims=True)

    def seasonal(trend: np.ndarray) -> np.ndarray:
        return trend + ahead * np.where(signed, size, trend)

    kind = _kinds(stretches(demand.sold, series, seen - span, span), recent)
    busy = np.maximum(1 + ahead, 0.1) ** O["het"]  # errors grow with the season's sales
    spread = np.maximum(smoothed.spread * busy, SHORT_SPREAD * size * (kind == SHORT)[:, None])
    bases = (level, filters.level[:, RECENT_RATE, None], smoothed.theta)
    return Windows(
        series,
        seen,
        kind,
        inputs,
        np.stack([seasonal(base) for base in bases], 1),
        scale * busy,
        naive,
        *map(seasonal, smoothed[:3]),
        spread,
    )


def _kinds(sold: np.ndarray, recent: int) -> np.ndarray:
    known = ~np.isnan(sold)
    low, high = np.fmin.reduce(sold, 1), np.fmax.reduce(sold, 1)
    mostly_zero = 2 * (sold[:, -recent:] == 0).sum(1) > known[:, -recent:].sum(1)
    rules = {
        NO_SALES: ~(np.abs(sold) > 0).any(1),
        SHORT: known.sum(1) < SHORTEST,
        CONSTANT: low == high,
        INTERMITTENT: mostly_zero & (low >= 0),
    }
    return np.select(list(rules.values()), list(rules), REGULAR)


def _mean(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(known_mean(values, 1))[:, None]


def _change(values: np.ndarray, lag: int) -> np.ndarray:
    return _mean(np.abs(values[:, lag:] - values[:, :-lag]))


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
