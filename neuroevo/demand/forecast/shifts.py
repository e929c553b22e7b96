"""Sudden, lasting changes of level. Left in a history, one would pass for part of the season."""

import numpy as np

from neuroevo.demand.forecast.compiling import compiled
from neuroevo.demand.forecast.seasonality import launched

LASTING = {"W": 6, "M": 3, "Q": 3}  # periods that a new level must have held
# Times the usual surprise, between each period before a shift and each after it.
LIKELY, CERTAIN = 2.5, 5.0
COLLAPSE = 6.0


def levelled(histories: np.ndarray, freq: str, season: int, least: float) -> np.ndarray:
    """The histories with all that came before a shift scaled to the level after it."""
    return _levelled(histories, season, LASTING[freq], least) if freq in LASTING else histories


def since_collapse(histories: np.ndarray, cycle: int) -> np.ndarray:
    """Without the periods up to a cycle that sold `COLLAPSE` times what the last one does.

    Its errors would swamp today's sales. A last cycle with many zeros may be low by chance.
    """
    count = histories.shape[1] // cycle
    cycles = np.abs(histories[:, ::-1][:, : count * cycle]).reshape(-1, count, cycle)
    totals, steady = np.nansum(cycles, 2), (cycles[:, :1] > 0).mean(2) > 0.75
    former = steady & (totals > COLLAPSE * totals[:, :1])
    kept = np.where(former.any(1), cycle * former.argmax(1), histories.shape[1])
    return np.where(np.arange(histories.shape[1])[::-1] < kept[:, None], histories, np.nan)


@compiled
def _levelled(histories: np.ndarray, season: int, lasting: int, least: float) -> np.ndarray:
    result = histories.copy()
    for row in range(len(result)):
        history = launched(result[row])
        if len(history) < 2 * season:
            continue
        logs, usual = np.log(history), 0.0
        for t in range(season + 1, len(logs)):
            usual += abs(_jump(logs, t) - _jump(logs, t - season)) / (len(logs) - season - 1)
        if not np.isfinite(usual):  # a period without sales
            continue
        for start in range(lasting, len(logs) - lasting + 1):
            shift = _shift(logs, start, season, lasting, least * usual + 1e-3)
            for t in range(start if shift else 0):
                logs[t] += shift
                history[t] *= np.exp(shift)
    return result


@compiled
def _shift(logs: np.ndarray, start: int, season: int, lasting: int, least: float) -> float:
    """The jump at `start` if it stands out against the two nearest seasons, or else 0."""
    total, seasons = 0.0, 0
    for other in (start - season, start + season, start - 2 * season, start + 2 * season):
        if seasons == 2 or other < lasting or other > len(logs) - lasting:
            continue
        jump = _jump(logs, start) - _jump(logs, other)
        if abs(jump) < least or jump * total < 0:
            return 0.0
        for back in range(1, lasting + 1):
            for on in range(lasting):
                rise = logs[start + on] - logs[start - back] - logs[other + on] + logs[other - back]
                if rise * np.sign(jump) < least:
                    return 0.0
                total += rise / lasting**2
        seasons += 1
    # Of two seasons that disagree, the one with the larger jump has the shift.
    if seasons == 0 or (seasons == 1 and _jump(logs, start) / total < 0.5):
        return 0.0
    return total / seasons


@compiled
def _jump(logs: np.ndarray, t: int) -> float:
    return logs[t] - logs[t - 1]
