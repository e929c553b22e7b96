"""Activations. A new one is a function here and its name in ACTIVATIONS."""

from neuroevo.formulas.primitives import Array, at_least, exp

ACTIVATIONS = ("identity", "sigmoid", "tanh", "relu")


def identity(x: Array) -> Array:
    return x


def sigmoid(x: Array) -> Array:
    return 1.0 / (1.0 + exp(-x))


def tanh(x: Array) -> Array:
    return 1.0 - 2.0 / (1.0 + exp(x + x))


def relu(x: Array) -> Array:
    return at_least(x, 0.0)
