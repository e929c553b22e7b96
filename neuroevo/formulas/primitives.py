"""What a backend must supply for the formulas to run. `bind` replaces each of these names."""

from collections.abc import Callable
from typing import Any, TypeAlias

Array: TypeAlias = Any  # a torch tensor, a vector of CPU lanes or a GPU block


def _unbound(*operands: Array) -> Array:
    raise TypeError("A formula runs only after formulas.bind() has given it primitives.")


exp: Callable[[Array], Array] = _unbound
log: Callable[[Array], Array] = _unbound
logistic: Callable[[Array, float], Array] = _unbound  # of x and a gain: 1 / (1 + exp(-gain · x))
sqrt: Callable[[Array], Array] = _unbound
absolute: Callable[[Array], Array] = _unbound
where: Callable[[Array, Array, Array], Array] = _unbound
# These two keep a NaN in their first operand: a clamp must not turn NaN into a good loss.
at_least: Callable[[Array, Array], Array] = _unbound
at_most: Callable[[Array, Array], Array] = _unbound
to_float32: Callable[[Array], Array] = _unbound
to_int32: Callable[[Array], Array] = _unbound
to_int64: Callable[[Array], Array] = _unbound
