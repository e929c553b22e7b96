"""`@formula` and `@per_candidate`: the two ways to write a fitness for one candidate."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from neuroevo.lazy import np, torch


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


def per_candidate(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function of one candidate, a float64 NumPy array, for `minimize` to call on each.

    It may run any Python. If it has a parameter `draws`, that is a seeded NumPy generator.

    >>> per_candidate(lambda x: x.max())(torch.eye(2)).tolist()
    [1.0, 1.0]
    """

    @wraps(function)
    def called(x: Any, *arguments: Any, **options: Any) -> Any:
        if not isinstance(x, torch.Tensor) or x.ndim != 2:
            return function(x, *arguments, **options)
        own = [options] * len(x)
        if "draws" in options:
            seeds = (options["draws"].uniform(3) * 2**24).long().tolist()
            own = [options | {"draws": np.random.default_rng(seed)} for seed in seeds]
        candidates = zip(x.numpy(force=True).astype(float), own, strict=True)
        return np.array([function(genes, *arguments, **given) for genes, given in candidates])

    vars(called)["per_candidate"] = function
    return called
