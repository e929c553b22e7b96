"""Counts, lists and figures as a sentence has them."""

from collections.abc import Sequence

import numpy as np

_MOST_NAMED = 8


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], last: str = "and") -> str:
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED:,} more"]
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def figure(value: float | np.ndarray) -> str:
    return f"{value:,.0f}" if abs(float(value)) >= 10 else f"{value:.2g}"
