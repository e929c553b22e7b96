"""Activations. A new one is a function here and its name in ACTIVATIONS."""

from neuroevo.formulas.primitives import Array, at_least, logistic

ACTIVATIONS = ("identity", "sigmoid", "tanh", "relu")


def identity(x: Array) -> Array:
    return x


def sigmoid(x: Array) -> Array:
    return logistic(x, 1.0)


def tanh(x: Array) -> Array:
    return 2.0 * logistic(x, 2.0) - 1.0


def relu(x: Array) -> Array:
    return at_least(x, 0.0)
