"""The error of one output on one row. A loss is the weighted sum of these over outputs and rows.

The weights carry the rest: the mean, the user's units, MAPE's denominator and padding.
"""

from neuroevo.formulas.primitives import Array, absolute

ERROR_OF_LOSS = {
    "mse": "squared_error",
    "mae": "absolute_error",
    "mape": "absolute_error",
    "cross_entropy": "surprise",
}
SOFTMAX_LOSSES = ("cross_entropy",)  # these see the outputs' log-softmax


def squared_error(output: Array, target: Array) -> Array:
    miss = output - target
    return miss * miss


def absolute_error(output: Array, target: Array) -> Array:
    return absolute(output - target)


def surprise(log_probability: Array, target: Array) -> Array:
    return -target * log_probability
