"""What inputs known in advance do to sales: a factor that is taken out, and later put back."""

import numpy as np

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.arrays import known_mean, moving_sum, ratio, stretches
from neuroevo.demand.forecast.settings import public_holidays

NEARBY = {"D": 41, "W": 41, "M": 13, "Q": 7, "Y": 7}  # periods that give the level
USUAL_OF = 7  # an input that is not given is the median of so many of its latest values
LARGEST_EFFECT = 3.0  # as a logarithm
FEWEST_PERIODS = 8
APART = 8.0  # times the median series' distance from the median effect, with its own doubt
UNTOLD = 1e4  # the doubt of an effect that a series' sales say nothing about
BY_CHANCE = 1e-3
STRAY = 0.02  # of the mean sales; so little is sold on closed days by mistake


def factors(
    catalogue: Catalogue, values: np.ndarray, horizon: int, country: str | None
) -> np.ndarray:
    """`[series, periods + horizon]`, from a regression of log sales on the inputs.

    Both are taken as swings around their level and season. A series' coefficients lean on the
    catalogue's as far as its own are uncertain, so a first promotion gets the usual lift.
    """
    length = catalogue.periods + horizon
    given = [_completed(each, catalogue.periods, length) for each in catalogue.known.values()]
    if has_working_days(catalogue):
        given.append(_working_days(catalogue, length, country))
    if not given or catalogue.periods < FEWEST_PERIODS:
        return np.ones((len(values), length))
    inputs = np.stack(given, 1)  # [series, inputs, periods]
    size = known_mean(np.abs(values), 1)[:, None]
    with np.errstate(invalid="ignore", divide="ignore"):
        sales = np.log(np.maximum(values / size, 0) + 0.02)
    if catalogue.known:  # a period with no input at all has had no row, and tells nothing of them
        lacking = [np.isnan(each[:, : catalogue.periods]) for each in catalogue.known.values()]
        sales[np.all(lacking, 0)] = np.nan
    past = np.where(np.isnan(sales)[:, None], np.nan, inputs[:, :, : catalogue.periods])
    inputs = np.nan_to_num(inputs - known_mean(past, 2)[:, :, None])
    slopes = _slopes(
        *(_swings(each, catalogue.season, NEARBY[catalogue.freq]) for each in (past, sales))
    )
    effect = np.einsum("si,sit->st", slopes, inputs)
    return np.exp(effect.clip(-LARGEST_EFFECT, LARGEST_EFFECT))


def closed(catalogue: Catalogue, is_open: np.ndarray) -> np.ndarray:
    """`[series, periods + horizon]`: where an input is on, or off, and nothing then sells."""
    shut, periods = np.zeros(is_open.shape, bool), catalogue.periods
    if not catalogue.known:
        return shut
    sales = np.abs(catalogue.values)
    sales = ratio(sales, known_mean(sales, 1)[:, None])
    known = ~np.isnan(sales)
    idle = np.mean(sales[known] == 0) if known.any() else 1
    for given in catalogue.known.values():
        given = stretches(given, np.arange(len(given)), np.zeros(len(given), int), is_open.shape[1])
        for state in (given == 0, np.abs(given) > 0):
            seen = sales[state[:, :periods] & known]
            if idle ** len(seen) < BY_CHANCE and seen.mean() < STRAY:
                shut |= state
    return shut


def _slopes(inputs: np.ndarray, sales: np.ndarray) -> np.ndarray:
    """Empirical Bayes: `[series, inputs]`, each shrunk to the mean, and that to zero."""
    count = np.maximum((sales != 0).sum(1), 1)
    gram, moment = inputs @ inputs.transpose(0, 2, 1), np.einsum("sit,st->si", inputs, sales)
    unit = np.sqrt(np.einsum("sii->i", gram) / count.sum()) + 1e-9
    gram, moment = gram / np.outer(unit, unit), moment / unit
    identity = np.eye(len(unit))
    inverse = np.linalg.inv(gram + 1e-6 * identity)
    own = np.einsum("sij,sj->si", inverse, moment)
    # Swings keep about two thirds of the degrees of freedom.
    freedom = 2 * count / 3 - len(unit)
    residual = np.maximum((sales**2).sum(1) - (own * moment).sum(1), 0)
    noise = np.where(freedom >= 2, residual / np.maximum(freedom, 2) + 1e-6, 1e6)
    doubt = noise[:, None] * np.einsum("sii->si", inverse)
    between, alike = np.zeros(len(unit)), _are_alike(own, doubt)
    for _ in range(8):  # DerSimonian and Laird's estimate of how series differ, iterated
        weight = alike / (doubt + between)
        common = (weight * own).sum(0) / weight.sum(0)
        excess = (weight**2 * ((own - common) ** 2 - doubt)).sum(0) / (weight**2).sum(0)
        between = np.maximum(excess, 1e-10)
    common *= np.maximum(0, 1 - 2 / (weight.sum(0) * common**2 + 1e-12))
    prior = np.where(alike, 1 / between, 1e-6)
    precision = gram / noise[:, None, None] + identity * prior[:, None]
    pull = moment / noise[:, None] + common * prior
    return np.linalg.solve(precision, pull[:, :, None])[:, :, 0] / unit


def _are_alike(slopes: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """False for a slope so far from most that it neither lends to them nor leans on them."""
    told = doubt < UNTOLD

    def median(values: np.ndarray) -> np.ndarray:
        return np.nanquantile(np.where(told | ~told.any(0), values, np.nan), 0.5, 0, method="lower")

    away = np.abs(slopes - median(slopes))
    return away <= APART * np.sqrt(doubt + median(away) ** 2)


def _swings(values: np.ndarray, season: int, width: int) -> np.ndarray:
    """Less the moving mean and, given three seasons, the usual swing. 0 where unknown."""
    known, periods = ~np.isnan(values), values.shape[-1]
    swings = values - moving_sum(values, width) / np.maximum(moving_sum(known, width), 1e-9)
    if season > 1:
        for position in range(min(season, periods)):
            alike = swings[..., position::season]
            enough = known[..., position::season].sum(-1) >= 3
            alike -= np.where(enough, known_mean(alike, -1), 0)[..., None]
    return np.nan_to_num(swings)


def _completed(given: np.ndarray, periods: int, length: int) -> np.ndarray:
    """With no value missing. An input that is always above 0, as a price is, as a logarithm."""
    result = np.full((len(given), length), np.nan)
    result[:, : given.shape[1]] = given[:, :length]
    for row in result:
        there = np.flatnonzero(~np.isnan(row))
        missing = np.flatnonzero(np.isnan(row))
        if not len(there):
            row[:] = 1
        elif len(missing):
            latest = np.searchsorted(there, missing)[:, None] - 1 - np.arange(USUAL_OF)
            row[missing] = np.median(row[there[latest.clip(min=0)]], 1)
    if (result[:, :periods] > 0).all():
        return np.log(np.maximum(result, result[:, :periods].min(1, initial=np.inf)[:, None] / 10))
    return result


def has_working_days(catalogue: Catalogue) -> bool:
    return catalogue.freq == "M" and not catalogue.anchor.numbered


def _working_days(catalogue: Catalogue, length: int, country: str | None) -> np.ndarray:
    """The share of each month's days that are Monday to Friday, and no holidays."""
    ends, which = np.unique(catalogue.ends, return_inverse=True)
    months = (ends[:, None] + np.arange(length + 1) + 1 - catalogue.periods).astype("M8[M]")
    days = months.astype("M8[D]")
    years = np.unique(months.astype("M8[Y]")).astype(int) + 1970
    holidays = list(public_holidays(country, years.tolist())) if country else []
    working = np.busday_count(days[:, :-1], days[:, 1:], holidays=np.array(holidays, "M8[D]"))
    return np.log(working / np.diff(days).astype(float))[which]
