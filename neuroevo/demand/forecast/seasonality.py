"""Seasonal patterns, as shares of the level.

A history is a row that ends at an origin, with NaN before the launch and no gaps after it.
A pattern starts at the period after the origin.
"""

import numpy as np

from neuroevo.demand.forecast.compiling import compiled

SEASON_FADE = 0.8  # a season's weight beside the next one's
DOUBT = 1.8  # how many times the noise is taken off a harmonic's power
OWN_POWER = 0.85  # the rest of a harmonic's power is taken to be that of the average harmonic
LIKENESS = 1.5  # above 1, more series count as look-alikes than their noise implies
FEWEST_DONORS, MOST_DONORS = 30, 1024
NEGLIGIBLE = 7.0  # a look-alike's weight below the best one's, as a logarithm


def patterns(histories: np.ndarray, season: int, origins: np.ndarray) -> np.ndarray:
    """`[rows, season]`. Rows of the same origin lie together, and lend each other their patterns.

    A row keeps what sets it apart from its look-alikes as far as that repeats from season to
    season, harmonic by harmonic. Noise then gives no pattern, and nor do fewer than two seasons.
    """
    own, noise = np.zeros((len(histories), season)), np.full(len(histories), np.inf)
    if season == 1:
        return own
    _measure(histories, own, noise)
    lent, measured = np.zeros_like(own), np.flatnonzero(np.isfinite(noise))
    for rows in np.split(measured, np.flatnonzero(np.diff(origins[measured])) + 1):
        if len(rows) >= FEWEST_DONORS:
            lent[rows] = _of_look_alikes(own[rows], noise[rows])
    harmonics = np.fft.rfft(own - lent)
    power = np.abs(harmonics) ** 2 / season
    power = OWN_POWER * power + (1 - OWN_POWER) * power[:, 1:].mean(1, keepdims=True)
    kept = np.maximum(0, 1 - DOUBT * noise[:, None] / (power + 1e-30))
    return lent + np.fft.irfft(kept * harmonics, season)


@compiled
def without(histories: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """The seasonally adjusted histories. Nothing is divided, so a season may sell nothing."""
    adjusted, season = histories.copy(), patterns.shape[1]
    for row in range(len(histories)):
        history = launched(adjusted[row])
        if season > 1 and len(history) >= 2 * season:
            size, position = _trends(history, season)[1], -len(history) % season
            for t in range(len(history)):
                history[t] -= patterns[row, position] * size[t]
                position = position + 1 if position + 1 < season else 0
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
    (rows, season), count = own.shape, min(len(own), MOST_DONORS)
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
                for t in range(season):
                    lent[row, t] += weight * own[donor * rows // count, t]
        for t in range(season):
            lent[row, t] /= total
    return lent


@compiled
def _measure(histories: np.ndarray, patterns: np.ndarray, noise: np.ndarray) -> None:
    """Each row's mean swing around its trend, and the variance of a value of that mean."""
    season = patterns.shape[1]
    for row in range(len(histories)):
        history, pattern = launched(histories[row]), patterns[row]
        if len(history) < 2 * season:
            continue
        trend, size = _trends(history, season)
        total = total_squared = squares = 0.0
        for age in range(len(history) // season):
            first, level, shift = len(history) - (age + 1) * season, 0.0, 0.0
            for t in range(first, first + season):
                level += size[t] / season
                shift += (history[t] - trend[t]) / season
            if level > 0:
                weight = SEASON_FADE**age * level
                total, total_squared = total + weight, total_squared + weight**2
                for t in range(season):
                    swing = (history[first + t] - trend[first + t] - shift) / level
                    pattern[t] += weight * swing
                    squares += weight * swing**2
        repeated = total**2 > 1.2 * total_squared
        for t in range(season):
            pattern[t] = pattern[t] / total if repeated else 0.0
            squares -= total * pattern[t] ** 2
        if repeated:
            noise[row] = abs(squares) / total / (season - 1) / (total**2 / total_squared - 1)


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
