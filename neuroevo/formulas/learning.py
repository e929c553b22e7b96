"""Backpropagation: the rows of a minibatch, the errors' slopes, and the optimisers' steps."""

from neuroevo.formulas.draws import below, draw
from neuroevo.formulas.primitives import Array, exp, log, sqrt, to_int64, where

# Adam's second moment fades by 0.999 a step.
VARIANCE_RENEWAL, LOG_VARIANCE_FADE = 0.001, -0.00100050033
# Keeps an idle weight's moments from fading into denormal numbers, which many CPUs do slowly.
IDLE_GRADIENT = 1e-15


def batch_row(key: Array, place: Array, count: Array, length: Array) -> Array:
    """One row from each of `count` equal stretches of `length` rows. All rows, if those agree."""
    return (place * length + to_int64(below(draw(key, place), length))) // count


def squared_error_slope(output: Array, target: Array) -> Array:
    return 2.0 * (output - target)


def absolute_error_slope(output: Array, target: Array) -> Array:
    miss = output - target
    return where(miss > 0.0, 1.0, where(miss < 0.0, -1.0, miss))


def surprise_slope(log_probability: Array, target: Array) -> Array:
    """Through the softmax, for a row whose classes share one weight."""
    return exp(log_probability) - target


def momentum(
    gradient: Array, velocity: Array, variance: Array, age: Array, inertia: Array
) -> tuple[Array, Array, Array]:
    """The direction of step number `age`, and the new velocity and variance."""
    velocity = inertia * velocity + (gradient + IDLE_GRADIENT)
    return velocity, velocity, variance


def adam(
    gradient: Array, velocity: Array, variance: Array, age: Array, inertia: Array
) -> tuple[Array, Array, Array]:
    """Kingma and Ba (2015), with `inertia` as their β₁."""
    gradient = gradient + IDLE_GRADIENT
    velocity = velocity + (1.0 - inertia) * (gradient - velocity)
    variance = variance + VARIANCE_RENEWAL * (gradient * gradient - variance)
    velocity_gain = 1.0 / (1.0 - exp(age * log(inertia)))
    variance_gain = 1.0 / (1.0 - exp(age * LOG_VARIANCE_FADE))
    return velocity * velocity_gain / (sqrt(variance * variance_gain) + 1e-8), velocity, variance


def stepped(value: Array, direction: Array, learning_rate: Array, weight_decay: Array) -> Array:
    """The decay is decoupled from the gradient, as in AdamW."""
    return value - learning_rate * (direction + weight_decay * value)
