"""Generated plants. Each takes a generator and a number of rows, and gives inputs and outputs."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.signal import butter, lfilter

Signals = tuple[np.ndarray, np.ndarray]


def _smooth(random: Generator, rows: int, band: float) -> np.ndarray:
    signal = lfilter(*butter(2, band), random.normal(size=rows))
    return signal / signal.std()


def _steps(random: Generator, rows: int, length: int) -> np.ndarray:
    return random.uniform(-1, 1, rows).repeat(length)[:rows]


def _noisy(random: Generator, signal: np.ndarray, size: float) -> np.ndarray:
    return signal + size * random.normal(size=signal.shape)


def resonant(random: Generator, rows: int) -> Signals:
    u = random.normal(size=rows)
    return u, _noisy(random, lfilter([0, 1, 0.5], [1, -1.5, 0.7], u), 1.0)


def delayed(random: Generator, rows: int) -> Signals:
    u, (b, a) = _steps(random, rows, 7), butter(4, 0.15)
    return 1e4 + 300 * u, 1e-3 * _noisy(random, 5 + lfilter([0] * 12 + [*b], a, u), 0.02)


def disturbed(random: Generator, rows: int) -> Signals:
    u = _smooth(random, rows, 0.1)
    return u, lfilter([0, 0.1], [1, -0.9], u) + 0.2 * _smooth(random, rows, 0.02)


def integrator(random: Generator, rows: int) -> Signals:
    u = _steps(random, rows, 10)
    return u, _noisy(random, lfilter([0, 0.02], [1, -1.8, 0.8], u), 0.02)


def hammerstein(random: Generator, rows: int) -> Signals:
    u = 2 * _steps(random, rows, 3)
    return u, _noisy(random, lfilter([0, 0, 0, 0.3], [1, -1.2, 0.5], u + 0.6 * u**2), 0.1)


def wiener(random: Generator, rows: int) -> Signals:
    u = _smooth(random, rows, 0.4)
    return u, _noisy(random, np.tanh(lfilter([0, 0.4], [1, -1.4, 0.65], u)), 0.1)


def pendulum(random: Generator, rows: int) -> Signals:
    u, angle, speed, y = _smooth(random, rows, 0.15), 0.0, 0.0, []
    for push in u:
        speed += 0.3 * (0.35 * push - np.sin(angle) - 0.5 * speed)
        y.append(angle := angle + 0.3 * speed)
    return u, _noisy(random, np.array(y), 0.01)


def coupled(random: Generator, rows: int) -> Signals:
    u, y = np.column_stack([_steps(random, rows, 5), _steps(random, rows, 8)]), np.zeros((rows, 2))
    for row in range(2, rows):
        a, b = y[row - 1]
        y[row] = (
            0.8 * a + 0.3 * u[row - 1, 0] * (1 + 0.5 * b),
            0.7 * b + 0.4 * u[row - 2, 1] - a * a / 5,
        )
    return u, _noisy(random, y, 0.02)


# With the rows to train on. The first five are linear.
PLANTS: dict[str, tuple[Callable[[Generator, int], Signals], int]] = {
    "resonant, noisy": (resonant, 1000),
    "resonant, short": (resonant, 150),
    "order 4, delay 12": (delayed, 2000),
    "slow disturbance": (disturbed, 1000),
    "integrator": (integrator, 1500),
    "Hammerstein, delay 3": (hammerstein, 1000),
    "Wiener, noisy": (wiener, 500),
    "pendulum": (pendulum, 2000),
    "two inputs, two outputs": (coupled, 1500),
}
