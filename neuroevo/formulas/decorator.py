"""`@formula`."""

from collections.abc import Callable
from functools import wraps
from typing import Any


def formula(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function of one candidate, a tuple of numbers, for `minimize` to compile.

    It is written with `ops`, and can still be called: on one candidate, or on `[count, genes]`.

    >>> formula(lambda x: x[0] * x[1])((2.0, 3.0))
    6.0
    """

    @wraps(function)
    def called(x: Any, *arguments: Any, **options: Any) -> Any:
        return function(tuple(x.T if getattr(x, "ndim", 1) == 2 else x), *arguments, **options)

    vars(called)["formula"] = function
    return called
