"""What a backend must supply for the formulas to run. `bind` replaces each of these names."""

from collections.abc import Callable
from typing import Any, TypeAlias

Array: TypeAlias = Any  # a torch tensor, a vector of CPU lanes or a GPU block
Rule: TypeAlias = Any  # another formula


def unbound(*operands: Array) -> Array:
    raise TypeError("A formula runs only after formulas.bind() has given it primitives.")


exp: Callable[[Array], Array] = unbound
log: Callable[[Array], Array] = unbound
sqrt: Callable[[Array], Array] = unbound
absolute: Callable[[Array], Array] = unbound
floor: Callable[[Array], Array] = unbound
where: Callable[[Array, Array, Array], Array] = unbound
# These two keep a NaN in their first operand: a clamp must not turn NaN into a good loss.
at_least: Callable[[Array, Array], Array] = unbound
at_most: Callable[[Array, Array], Array] = unbound
to_float32: Callable[[Array], Array] = unbound
to_int32: Callable[[Array], Array] = unbound
to_int64: Callable[[Array], Array] = unbound
