"""The user's functions of tensors."""

import inspect
from collections.abc import Callable
from typing import Any

from torch import Tensor


class OwnFunction:
    """On a GPU, one that needs NumPy gets copies on the host."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._on_host = function, False

    def __call__(self, *tensors: Tensor, **options: Any) -> Any:
        if not self._on_host and not tensors[0].is_cpu:
            try:
                return self._function(*tensors, **options)
            except TypeError:  # what torch raises when NumPy asks for a card's tensor
                self._on_host = True
        return self._function(*(each.cpu() for each in tensors), **options)


def parameters_of(function: Callable[..., Any]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:  # it is built in, and does not say
        return []
