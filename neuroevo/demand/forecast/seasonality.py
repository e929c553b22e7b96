"""Seasonal patterns, as shares of the level.

A history is a row that ends at an origin, with NaN before the launch and no gaps after it.
A pattern starts at the period after the origin.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from neuroevo.demand.forecast.compiling import compiled

FADES = np.array([0.5, 0.7, 0.85, 0.97])  # a season's weight beside the next one's
FADE_EVIDENCE = 0.4  # that each period gives for one of them, beside an independent one
DOUBT = 1.8  # how many times the noise is taken off a harmonic's power
BLUR = 1.0  # in a long season, a harmonic's power is smoothed over so many of its neighbours
SPARSE_DOUBT = 4.0
OWN_POWER = 0.85  # the rest of a harmonic's power is taken to be that of the average harmonic
LIKENESS = 1.5  # above 1, more series count as look-alikes than their noise implies
FEWEST_DONORS, MOST_DONORS = 30, 1024
NEGLIGIBLE = 7.0  # a look-alike's weight below the best one's, as a logarithm


def patterns(
    histories: np.ndarray, season: int, origins: np.ndarray, sparse: np.ndarray
) -> np.ndarray:
    """`[rows, season]`. Rows of the same origin lie together, and lend each other their patterns.

    A row keeps what sets it apart from its look-alikes as far as that repeats from season to
    season, harmonic by harmonic. Noise then gives no pattern, and nor do fewer than two seasons.
    The few sales of a `sparse` row would pass for a season, so its own must be beyond doubt.
    """
    both, noise = np.zeros((len(histories), 2 * season)), np.full(len(histories), np.inf)
    own = both[:, :season]
    if season == 1:
        return own
    _measure(histories, both, noise)
    lent, measured = np.zeros_like(both), np.flatnonzero(np.isfinite(noise))
    chance = 1 / np.maximum(np.nansum(histories[sparse], 1) / season, 1e-9)  # as if counts
    noise[sparse] = np.maximum(noise[sparse], chance)
    for rows in np.split(measured, np.flatnonzero(np.diff(origins[measured])) + 1):
        if len(rows) >= FEWEST_DONORS:
            lent[rows] = _of_look_alikes(
                both[rows], (noise * np.where(sparse, SPARSE_DOUBT, 1))[rows]
            )
    # Look-alikes also share what happened only once.
    lent, passing = np.split(lent, 2, 1)
    lent *= 1 - np.minimum((passing**2).sum(1) / ((lent**2).sum(1) + 1e-30), 1)[:, None]
    harmonics = np.fft.rfft(own - lent)
    power = np.abs(harmonics) ** 2 / season
    if season > 12:
        power[:, 1:] = gaussian_filter1d(power[:, 1:], BLUR, mode="nearest")
    power = OWN_POWER * power + (1 - OWN_POWER) * power[:, 1:].mean(1, keepdims=True)
    kept = np.maximum(0, 1 - DOUBT * noise[:, None] / (power + 1e-30))
    doubt = SPARSE_DOUBT * noise[sparse] / (power[sparse, 1:].mean(1) + 1e-30)
    kept[sparse] = 1 - np.minimum(doubt, 1)[:, None] ** 2
    return lent + np.fft.irfft(kept * harmonics, season)


@compiled
def without(histories: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Seasonally adjusted. Only a high season is divided, since a low one may sell nothing."""
    adjusted, season = histories.copy(), patterns.shape[1]
    for row in range(len(histories)):
        history = launched(adjusted[row])
        if season > 1 and len(history) >= 2 * season:
            trend, size = _trends(history, season)
            position, lost, total = -len(history) % season, 0.0, 1e-300
            for t in range(len(history)):
                swing = patterns[row, position]
                deviation = history[t] - swing * size[t] - trend[t]
                history[t] = trend[t] + deviation / max(1 + swing, 1)
                lost, total = lost + trend[t] + deviation - history[t], total + size[t]
                position = position + 1 if position + 1 < season else 0
            for t in range(len(history)):  # the mean stays what it was
                history[t] += lost / total * size[t]
    return adjusted


@compiled
def launched(row: np.ndarray) -> np.ndarray:
    first = 0
    while first < len(row) and np.isnan(row[first]):
        first += 1
    return row[first:]


@compiled
def _of_look_alikes(own: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The others' patterns, each weighted by the likelihood that it and a row's are the same."""
    rows, season, count = len(own), own.shape[1] // 2, min(len(own), MOST_DONORS)
    donors, donor_noise = np.empty((season, count)), np.empty(count)
    for donor in range(count):
        donor_noise[donor] = noise[donor * rows // count] + 1e-6
        for t in range(season):
            donors[t, donor] = own[donor * rows // count, t]
    lent, cost = np.zeros_like(own), np.empty(count)
    for row in range(rows):
        cost[:], least, total = 0.0, 1e300, 0.0
        for t in range(season):
            for donor in range(count):
                cost[donor] += (own[row, t] - donors[t, donor]) ** 2
        for donor in range(count):
            spread = noise[row] + donor_noise[donor]
            cost[donor] = cost[donor] / spread + (season - 1) * np.log(np.float32(spread))
        itself = -(-row * count // rows)
        if itself < count and itself * rows // count == row:
            cost[itself] = 1e300
        for donor in range(count):
            least = min(least, cost[donor])
        for donor in range(count):
            excess = (cost[donor] - least) / (2 * LIKENESS)
            if excess < NEGLIGIBLE:
                weight = np.exp(-excess)
                total += weight
                for t in range(2 * season):
                    lent[row, t] += weight * own[donor * rows // count, t]
        for t in range(2 * season):
            lent[row, t] /= total
    return lent


@compiled
def _measure(histories: np.ndarray, patterns: np.ndarray, noise: np.ndarray) -> None:
    """Each row's mean swing around its trend, and the variance of a value of that mean.

    After the mean comes its contrast between odd and even seasons, which is noise alone.
    """
    season = patterns.shape[1] // 2
    for row in range(len(histories)):
        history, pattern = launched(histories[row]), patterns[row]
        if len(history) < 2 * season:
            continue
        trend, size = _trends(history, season)
        count = len(history) // season
        swings, levels = np.zeros((count, season)), np.zeros(count)
        for age in range(count):
            first, shift = len(history) - (age + 1) * season, 0.0
            for t in range(first, first + season):
                levels[age] += size[t] / season
                shift += (history[t] - trend[t]) / season
            for t in range(season if levels[age] > 0 else 0):
                swings[age, t] = (history[first + t] - trend[first + t] - shift) / levels[age]
        fade = _fade(swings, levels)
        total = total_squared = squares = odd = 0.0
        for age in range(count):
            weight, sign = fade**age * levels[age], 1 - 2 * (age % 2)
            total, total_squared, odd = (
                total + weight,
                total_squared + weight**2,
                odd + sign * weight,
            )
            for t in range(season):
                pattern[t] += weight * swings[age, t]
                pattern[season + t] += sign * weight * swings[age, t]
                squares += weight * swings[age, t] ** 2
        repeated = total**2 > 1.2 * total_squared
        for t in range(season):
            pattern[t] = pattern[t] / total if repeated else 0.0
            pattern[season + t] = (pattern[season + t] - odd * pattern[t]) / total * repeated
            squares -= total * pattern[t] ** 2
        if repeated:
            noise[row] = abs(squares) / total / (season - 1) / (total**2 / total_squared - 1)


@compiled
def _fade(swings: np.ndarray, levels: np.ndarray) -> float:
    """The mean of `FADES`, weighted by how well each foretold a season from those before it."""
    (count, season), misses = swings.shape, np.full(len(FADES), 1e-30)
    for index in range(len(FADES)):
        mean, total = np.zeros(season), 1e-30
        for age in range(count - 1, -1, -1):
            share = levels[age] / (FADES[index] * total + levels[age])
            for t in range(season):
                miss = swings[age, t] - mean[t]
                misses[index] += levels[age] * miss**2 if age < count - 1 else 0.0
                mean[t] += share * miss
            total = FADES[index] * total + levels[age]
    fade = total = 0.0
    for index in range(len(FADES)):
        weight = (misses.min() / misses[index]) ** (FADE_EVIDENCE * count * season / 2)
        fade, total = fade + weight * FADES[index], total + weight
    return fade / total


@compiled
def _trends(history: np.ndarray, season: int) -> np.ndarray:
    """Centred moving means of the values and of their sizes. The ends go on at half the slope."""
    count, half = len(history), season // 2
    first, last = half, count - half - 1
    trends, sums = np.empty((2, count)), np.zeros(count + 1)
    for sizes in range(2):
        means = trends[sizes]
        for t in range(count):
            sums[t + 1] = sums[t] + (abs(history[t]) if sizes else history[t])
        for t in range(first, last + 1):
            early = sums[t - half + season] - sums[t - half]
            means[t] = (early + sums[t + half + 1] - sums[t + half + 1 - season]) / (2 * season)
        for t in range(1, half + 1):
            means[first - t] = means[first] + (means[first] - means[first + half]) * t / (2 * half)
            means[last + t] = means[last] + (means[last] - means[last - half]) * t / (2 * half)
    for t in range(count):
        trends[1, t] = max(trends[1, t], 0.0)
    return trends
