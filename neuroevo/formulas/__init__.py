"""Every activation, loss, random draw and per-gene rule, written once.

A formula is a branch-free function of operators, other formulas and the few `primitives`. `bind`
gives a backend its own copy of ours, so the same source runs on torch tensors, on CPU vector
registers and in GPU kernels. Activations and users' formulas are written with `ops`, and `tracing`
turns them into a `Program` that a backend runs likewise. Nothing here imports torch.
"""

from collections.abc import Callable, Mapping
from types import FunctionType, ModuleType
from typing import Any

from neuroevo.formulas import (
    breeding,
    crossovers,
    draws,
    learning,
    losses,
    mutations,
    primitives,
    progress,
    ranking,
    trigonometry,
)

# Each imports only from those before it.
MODULES = (
    draws,
    trigonometry,
    losses,
    crossovers,
    mutations,
    breeding,
    ranking,
    progress,
    learning,
)


def rebind(function: Callable[..., Any], scope: dict[str, Any]) -> FunctionType:
    """A copy of `function` that looks its global names up in `scope`."""
    return FunctionType(function.__code__, scope, function.__name__)


def bind(
    given: Mapping[str, Any],
    wrap_function: Callable[[Any], Any] = lambda function: function,
    wrap_constant: Callable[[Any], Any] = lambda constant: constant,
) -> Any:
    """A copy of each of the MODULES over the `given` primitives, as in `bind(…).draws.normal`."""
    formulas, copies = ModuleType(__name__), {}
    for module in MODULES:
        copy = ModuleType(module.__name__)
        scope = vars(copy)
        scope["__builtins__"] = __builtins__
        for name, value in vars(module).items():
            if isinstance(value, int | float):
                scope[name] = wrap_constant(value)
            elif value is primitives.unbound:
                scope[name] = given[name]
            elif isinstance(value, FunctionType):
                if value not in copies:
                    copies[value] = wrap_function(rebind(value, scope))
                scope[name] = copies[value]
        setattr(formulas, module.__name__.rpartition(".")[2], copy)
    return formulas
