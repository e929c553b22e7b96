"""Activations. Each is one function: its kernels, its slope and its export are traced from it."""

from collections.abc import Callable
from functools import cache
from typing import Any

from neuroevo.errors import require
from neuroevo.formulas import ops
from neuroevo.formulas.program import Program
from neuroevo.formulas.tracing import traced

ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "identity": lambda x: x,
    "sigmoid": ops.sigmoid,
    "tanh": ops.tanh,
    "relu": lambda x: ops.maximum(x, 0),
    "gelu": lambda x: x * ops.sigmoid(1.5957691216057308 * (x + 0.044715 * x**3)),  # tanh's form
    "swish": lambda x: x * ops.sigmoid(x),
    "sine": ops.sin,
}

Activation = str | Program  # one of ours by name, or the user's own


def traced_activation(function: str | Callable[[Any], Any]) -> Activation:
    if isinstance(function, str):
        return function
    program = traced(function)
    require(program.steps[-1][0] != "number", "An activation must depend on its argument.")
    return program


@cache
def program_of(activation: Activation) -> Program:
    return traced(ACTIVATIONS[activation]) if isinstance(activation, str) else activation
