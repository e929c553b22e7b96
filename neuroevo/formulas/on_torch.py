"""The formulas as tensor ops."""

from collections.abc import Callable
from functools import cache
from typing import Any

from neuroevo.formulas import bind, program
from neuroevo.lazy import Tensor, torch


def _method(name: str) -> Callable[..., Tensor]:
    return lambda tensor, *operands: getattr(tensor, name)(*operands)


@cache
def _constant(value: int, dtype: str) -> Tensor:
    # A CPU scalar, which CUDA ops take as an argument, with no copy.
    return torch.tensor(value, dtype=getattr(torch, dtype), device="cpu")


def _cast(dtype: str) -> Callable[[Any], Tensor]:
    return lambda x: _constant(x, dtype) if isinstance(x, int) else x.to(getattr(torch, dtype))


def _extreme(name: str) -> Callable[[Any, Any], Tensor]:
    return lambda a, b: getattr(torch, name)(*((a, b) if torch.is_tensor(a) else (b, a)))


FUNCTIONS: dict[str, Any] = {name: _method(name) for name in program.FUNCTIONS} | {
    "where": lambda *operands: torch.where(*operands),
    "minimum": _extreme("clamp_max"),
    "maximum": _extreme("clamp_min"),
}

formulas = bind(
    FUNCTIONS
    | {
        "absolute": _method("abs"),
        "at_least": _method("clamp_min"),
        "at_most": _method("clamp_max"),
    }
    | {f"to_{dtype}": _cast(dtype) for dtype in ("float32", "int32", "int64")}
)


def run(traced: program.Program, *inputs: Tensor) -> list[Any]:
    """A program's outputs, in the precision of its first input."""

    def where(condition: Tensor, chosen: Any, otherwise: Any) -> Tensor:
        if isinstance(chosen, float) and isinstance(otherwise, float):
            chosen = inputs[0].new_full((), chosen)
        return torch.where(condition, chosen, otherwise)

    return traced(FUNCTIONS | {"where": where}, *inputs)
