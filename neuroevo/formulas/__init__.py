"""Every activation, loss, random draw and per-gene rule, written once.

A formula is a branch-free function of operators, other formulas and the few `primitives`.
`bind` gives a backend its own copy of them all, over its own primitives, so the same source runs
on torch tensors, on CPU vector registers and in GPU kernels. Nothing here imports torch.
"""

from collections.abc import Callable, Mapping
from types import FunctionType, SimpleNamespace
from typing import Any

from neuroevo.formulas import activations, crossovers, draws, learning, losses, mutations, ranking

MODULES = (draws, activations, losses, crossovers, mutations, ranking, learning)


def rebind(function: Callable[..., Any], scope: dict[str, Any]) -> FunctionType:
    """A copy of `function` that looks its global names up in `scope`."""
    return FunctionType(function.__code__, scope, function.__name__)


def bind(
    primitives: Mapping[str, Any],
    wrap_function: Callable[[Any], Any] = lambda function: function,
    wrap_constant: Callable[[Any], Any] = lambda constant: constant,
) -> SimpleNamespace:
    """All formulas, over these `primitives`."""
    scope: dict[str, Any] = {"__name__": __name__, "__builtins__": __builtins__}
    for module in MODULES:
        for name, value in vars(module).items():
            if name in primitives:
                scope[name] = primitives[name]
            elif isinstance(value, FunctionType) and value.__module__ == module.__name__:
                scope[name] = wrap_function(rebind(value, scope))
            elif isinstance(value, int | float):
                scope[name] = wrap_constant(value)
    return SimpleNamespace(**scope)
