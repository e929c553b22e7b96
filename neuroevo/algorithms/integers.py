"""Whole-numbered genes. Algorithms move them as they do the others, and candidates are rounded.

Rounding makes plateaus, on which a search whose steps have shrunk would stay for ever. So a whole
gene always has some noise, which takes about one candidate in five off its plateau.
"""

from statistics import NormalDist
from typing import Any

from neuroevo.errors import require
from neuroevo.lazy import np

ESCAPES = 0.2  # per candidate, over all its whole genes


def check_integers(given: Any) -> None:
    if isinstance(given, bool) or _is_mask(given):
        return
    require(
        isinstance(given, tuple)
        and all(type(each) is int and each >= 0 for each in given)
        and len(set(given)) == len(given),
        f"algorithm.integers={given} must be true, or the places of the whole-numbered genes from "
        "0, each once, such as [0,3], or a list with true or false for each gene.",
    )


def whole_genes(integers: Any, genes: int) -> Any:
    """Whether each gene is whole: `[genes]`, or `[1]` if they all agree."""
    if isinstance(integers, bool) or not integers:
        return np.array([bool(integers)])
    mask = _is_mask(integers)
    require(
        len(integers) == genes if mask else max(integers) < genes,
        f"algorithm.integers={list(integers)} does not fit {genes:,} genes, which are counted "
        "from 0.",
    )
    require(
        mask or not genes == len(integers) == 2,
        f"algorithm.integers={list(integers)} can be read in two ways. Give true for both genes, "
        "or a true or false for each.",
    )
    return np.array(integers) if mask else np.isin(np.arange(genes), integers)


def least_noise(whole: Any, genes: int) -> Any:
    """A standard deviation for each gene, which is 0 unless it is whole."""
    chance = ESCAPES / np.broadcast_to(whole, genes).sum()
    return whole * -0.5 / NormalDist().inv_cdf(chance / 2)


def _is_mask(given: Any) -> bool:
    return isinstance(given, tuple) and all(isinstance(each, bool) for each in given)
