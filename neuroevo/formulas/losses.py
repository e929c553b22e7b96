"""The error of one output on one row. A loss is the weighted sum of these over outputs and rows.

The weights carry the rest: the mean, the user's units, MAPE's denominator and padding.
"""

from neuroevo.formulas.primitives import Array, absolute

ERROR_OF_LOSS = {
    "mse": "squared_error",
    "mae": "absolute_error",
    "mape": "absolute_error",
    "cross_entropy": "surprise",
    "accuracy": "miss",
}
# The losses of classes see a row's outputs as their log-softmax, or as 1 for the first largest.
NORMALISATION = {"cross_entropy": "softmax", "accuracy": "hardmax"}


def squared_error(output: Array, target: Array) -> Array:
    error = output - target
    return error * error


def absolute_error(output: Array, target: Array) -> Array:
    return absolute(output - target)


def surprise(log_probability: Array, target: Array) -> Array:
    return -target * log_probability


def miss(chosen: Array, target: Array) -> Array:
    return target * (1.0 - chosen)
