"""The autoregressive signal."""

import numpy as np
from numpy.typing import NDArray

from neuroevo.data.problems import splitting
from neuroevo.data.problems.config import AR
from neuroevo.data.problems.dataset import Dataset, Schema, Split, require_size
from neuroevo.data.problems.windows import lag_inputs, lag_names
from neuroevo.data.tables import Reading
from neuroevo.errors import require

_LARGEST = 1e150  # its square still fits in float64


def ar_signal(problem: AR) -> NDArray[np.float64]:
    order = len(problem.coefficients)
    noise = np.random.default_rng(problem.seed).normal(0, problem.noise, problem.points - order)
    signal = [*problem.initial]
    for shock in noise.tolist():
        value = shock
        for lag, coefficient in enumerate(problem.coefficients, 1):
            value += coefficient * signal[-lag]
        signal.append(value)
    values = np.array(signal)
    require(
        (np.abs(values) < _LARGEST).all(),
        f"The signal grows past {_LARGEST:g}. Lower problem.points or problem.coefficients.",
    )
    return values


def ar_dataset(problem: AR) -> Dataset:
    require_size(problem.points - problem.lags, problem.lags, "lower problem.lags")
    signal, lags = ar_signal(problem), problem.lags
    ends = np.arange(lags, len(signal))
    rows = Split(lag_inputs(signal, ends, lags), signal[ends, None], [str(n + 1) for n in ends])
    parts = splitting.in_order(len(rows), problem.validation, problem.test, len(signal))
    further = (0.0,) * (lags - len(problem.coefficients))
    return Dataset(
        Schema("series", lag_names(lags), ("x",), lags=lags, reading=Reading(columns=("x",))),
        splitting.divide(rows, parts),
        true_coefficients=(*problem.coefficients, *further),
    )
