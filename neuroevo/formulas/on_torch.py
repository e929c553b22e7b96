"""The formulas as tensor ops."""

from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor

from neuroevo.formulas import bind


def _cast(dtype: torch.dtype) -> Callable[[Tensor | int], Tensor]:
    # A constant becomes a CPU scalar, which CUDA ops take as an argument, with no copy.
    constant = cache(partial(torch.tensor, dtype=dtype, device="cpu"))
    return lambda value: constant(value) if isinstance(value, int) else value.to(dtype)


formulas = bind(
    {
        "exp": torch.exp,
        "log": torch.log,
        "logistic": lambda x, gain: torch.sigmoid(x if gain == 1 else gain * x),
        "sqrt": torch.sqrt,
        "absolute": torch.abs,
        "where": torch.where,
        "at_least": torch.clamp_min,
        "at_most": torch.clamp_max,
        "to_float32": _cast(torch.float32),
        "to_int32": _cast(torch.int32),
        "to_int64": _cast(torch.int64),
    }
)
