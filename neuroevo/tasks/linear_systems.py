"""Least-squares models of a system: the baseline, and the small one that a network adds to."""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import reduce
from itertools import product, starmap
from operator import itemgetter
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from neuroevo.networks.systems import ARX, StateSpace, forgetting_rate, lagged

ORDERS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32)
SMALL_ORDERS = (2, 3, 4, 5, 6)
ROWS_PER_WEIGHT = 4
WORTH_A_STATE = 0.15  # of the squared error
ROUNDING, EXACT = 1e-12, 1e-6  # squared errors of signals of size 1, in float64 and in float32
# What an output of 1 adds to a state: this times the forgetting rate and the linear error. With
# much more, the search silences the units before it finds a use for them.
REACH, FASTEST, SMALL = 40.0, 0.03, 1e-4
SMOOTH = 0.02  # an input whose steps have less of its variance is seen at one lag alone
ROWS_AT_ONCE, FOLDS = 20_000, 8
HELD = 0.05  # of an input's standard deviation: one that varies less is at one level


class Regression:
    """One record, from which ARX models of any order with lags below `lags` follow quickly."""

    def __init__(self, inputs: np.ndarray, outputs: np.ndarray, lags: int) -> None:
        self._inputs, self._outputs, self._lags = inputs.shape[1], outputs.shape[1], lags
        past = lagged(np.hstack([inputs, outputs]), lags)[lags - 1 :]
        self._folds = [_factor(_in_parts(fold)) for fold in np.array_split(past, FOLDS)]
        self._factor, self.rows = _factor(self._folds), len(past)

    def without(self, fold: int) -> Self:
        rest = copy(self)
        rest._factor = _factor(self._folds[:fold] + self._folds[fold + 1 :])
        return rest

    def fit(self, order: int, *, delayed: bool = True) -> tuple[ARX, np.ndarray]:
        """The model with each input's best delay, and each output's squared one-step error."""
        own, errors = np.zeros((self._outputs, order)), np.zeros(self._outputs)
        inputs, intercept = np.zeros((self._outputs, self._inputs, self._lags)), errors.copy()
        for output in range(self._outputs):
            delays = self._delays(output, order) if delayed else np.zeros(self._inputs, int)
            weights, errors[output] = self._solved(output, order, delays)
            own[output], intercept[output] = weights[:order], weights[-1]
            windows = weights[order:-1].reshape(self._inputs, order + 1)
            for each, delay, window in zip(inputs[output], delays, windows, strict=True):
                each[delay : delay + order + 1] = window
        used = np.flatnonzero(inputs.any((0, 1))).max(initial=0) + 1
        return ARX(own, inputs[:, :, :used], intercept), errors

    def _delays(self, output: int, order: int) -> np.ndarray:
        delays = np.zeros(self._inputs, int)
        for each in [*range(self._inputs)] * min(2, self._inputs):
            errors = []
            for delays[each] in range(0, self._lags - order, 1 + order // 8):
                errors.append(self._solved(output, order, delays)[1] + ROUNDING)
            good = np.array(errors) <= min(errors) * (1 + 10 / self.rows)  # as luck might make it
            delays[each] = good.argmax() * (1 + order // 8)
        return delays

    def _solved(self, output: int, order: int, delays: np.ndarray) -> tuple[np.ndarray, float]:
        now = (self._inputs + output) * self._lags
        windows = (np.arange(self._inputs) * self._lags + delays)[:, None] + np.arange(order + 1)
        terms = self._factor[:, [*range(now + 1, now + order + 1), *windows.ravel(), -1]]
        weights = np.linalg.lstsq(terms, self._factor[:, now], rcond=1e-9)[0]
        return weights, np.sum((terms @ weights - self._factor[:, now]) ** 2) / self.rows


class LinearModels:
    """Fitted to signals of size 1, whose free runs start from the first `warm_up` outputs."""

    def __init__(self, inputs: np.ndarray, outputs: np.ndarray, warm_up: int) -> None:
        self._inputs, self._outputs, self._warm_up = inputs, outputs, warm_up
        self._regression = regression = Regression(inputs, outputs, warm_up + 1)
        self._most = min(warm_up, regression.rows // (ROWS_PER_WEIGHT * (inputs.shape[1] + 1)))
        fits = [regression.fit(order) for order in ORDERS if order <= max(1, self._most)]
        self._noise = np.min([errors for _, errors in fits], 0) + ROUNDING

        def criterion(model: ARX, one_step: np.ndarray) -> float:
            """Schwarz's. With no inputs, a free run only fades, and says little of the order."""
            errors = self.errors(model) if inputs.size else one_step + ROUNDING
            weights = np.count_nonzero(model.own[0]) + np.count_nonzero(model.inputs[0])
            return float(np.log(errors).mean() + weights * np.log(len(outputs)) / len(outputs))

        self.baseline = min(fits, key=lambda fit: criterion(*fit))[0]
        self._explained = bool(inputs.size) and self.errors(self.baseline).max() < 0.9
        self._smooth = self.run(self.baseline) if self._explained else outputs

    def baseline_without(self, fold: int) -> ARX:
        return self._regression.without(fold).fit(self.baseline.own.shape[1])[0]

    def run(self, model: ARX) -> np.ndarray:
        first = self._outputs[: self._warm_up]
        return np.vstack([first, model.run(self._inputs, first)])

    def errors(self, model: ARX) -> np.ndarray:
        """Each output's mean squared error in a free run."""
        with np.errstate(over="ignore", invalid="ignore"):
            errors = np.mean((self.run(model) - self._outputs) ** 2, 0)
        return np.nan_to_num(errors, nan=np.inf, posinf=np.inf) + ROUNDING

    def independent_errors(self) -> float:
        """How many the baseline's are worth. One slow miss over many rows is little evidence."""
        with np.errstate(over="ignore", invalid="ignore"):
            misses = np.nan_to_num(self.run(self.baseline) - self._outputs).clip(-10, 10)
        power = np.abs(np.fft.rfft(misses, axis=0)) ** 2 + ROUNDING
        return 2 * len(misses) * float(np.mean(power.mean(0) ** 2 / np.mean(power**2, 0)))

    def state_space(self, order: int | None) -> StateSpace:
        """Its states are each output's last `order` values, made uncorrelated and of size 1."""
        model = self._small(order)
        (count, order), error = model.own.shape, min(1.0, self.errors(model).mean())
        places = np.arange(count * order).reshape(count, order).T.ravel()  # the latest first
        shifts = block_diag(*(np.vstack([own, np.eye(order)[:-1]]) for own in model.own))
        past = lagged(self._smooth, order).reshape(len(self._smooth), -1)[:, places]
        moments = past.T @ past / len(past) + EXACT * np.eye(len(places))
        basis = np.linalg.cholesky(moments)
        basis[:, :count] = basis[:, :count] @ np.linalg.inv(basis[:count, :count])
        entry = np.linalg.inv(basis)
        transition = entry @ shifts[np.ix_(places, places)] @ basis
        rate = forgetting_rate(transition)
        return StateSpace(
            model,
            transition,
            entry[:, :count],
            np.full(len(places), REACH * min(rate, FASTEST) * max(error, SMALL) ** 0.5),
            self._strongest_lags(model),
            self._limits(),
            _gains(transition, error * rate, self._noise, self._warm_up),
        )

    def _small(self, order: int | None) -> ARX:
        """Noise biases a fit of low order, so the baseline's free run is fitted as well."""
        regressions, start = [self._regression], self._warm_up
        if self._explained:
            regressions.append(Regression(self._inputs[start:], self._smooth[start:], start + 1))
        orders = [order] if order else [each for each in SMALL_ORDERS if each <= self._most] or [1]

        def judged(order: int, delayed: bool, regression: Regression) -> tuple[float, ARX]:
            model = regression.fit(order, delayed=delayed)[0]
            error = np.log(self.errors(model) + EXACT).mean()
            return error + WORTH_A_STATE * (order + delayed), model

        choices = starmap(judged, product(orders, (False, True), regressions))
        return min(choices, key=itemgetter(0))[1]

    def _strongest_lags(self, model: ARX) -> np.ndarray:
        """For each input, the two neighbouring lags that weigh most."""
        pairs = set()
        for weights in np.abs(model.inputs):
            for each, own in enumerate(weights):
                lag = int((own[1:] + own[:-1]).argmax()) if len(own) > 1 else 0
                smooth = np.diff(self._inputs[:, each]).var() < SMOOTH
                pairs |= {(each, lag), (each, lag + (not smooth))}
        return np.array(sorted(pairs), int).reshape(-1, 2).T

    def _limits(self) -> np.ndarray:
        """An output saturates if it often stays at its highest or lowest while the inputs move."""
        outputs, inputs = self._outputs, self._inputs[1:]
        moved = np.c_[np.diff(self._inputs, axis=0).any(1)]
        ends = np.stack([outputs.min(0), outputs.max(0)])
        stays = (outputs[1:] == ends[:, None]) & (outputs[:-1] == ends[:, None]) & moved
        for side, output in np.ndindex(ends.shape):
            # Under one level of the inputs, with noise on it, that is only the steady state.
            meanwhile = inputs[stays[side, :, output]]
            if len(meanwhile) and (_spread(meanwhile) <= HELD * inputs.std(0)).all():
                stays[side, :, output] = False
        return np.where(stays.sum(1) >= max(5, len(outputs) / 100), ends, [[-1e30], [1e30]])


def _spread(values: np.ndarray) -> np.ndarray:
    """Of each column, whatever a few rows at the edge of a step hold."""
    return np.median(np.abs(values - np.median(values, 0)), 0)


def _in_parts(past: np.ndarray) -> Iterator[np.ndarray]:
    for part in np.array_split(past, 1 + len(past) // ROWS_AT_ONCE):
        yield np.column_stack([part.reshape(len(part), -1), np.ones(len(part))])


def _factor(parts: Iterable[np.ndarray]) -> np.ndarray:
    """A triangle that gives the same least-squares fits as all these rows."""
    return reduce(lambda *both: np.asarray(np.linalg.qr(np.vstack(both), "r")), parts)


def _gains(transition: np.ndarray, drift: float, noise: np.ndarray, rows: int) -> np.ndarray:
    """A Kalman filter's, from a state of which nothing is known."""
    count, gains = len(noise), []
    spread = unit = np.eye(len(transition))
    for _ in range(rows):
        gains.append(np.linalg.solve(spread[:count, :count] + np.diag(noise), spread[:count]).T)
        spread = transition @ (spread - gains[-1] @ spread[:count]) @ transition.T + drift * unit
    return np.array(gains)
