"""What the searches whose result is a set share."""

from dataclasses import dataclass, fields
from typing import Any

from neuroevo.algorithms.base import Algorithm
from neuroevo.lazy import np


@dataclass(frozen=True, kw_only=True)
class SetSearch(Algorithm):
    FINDS_SET = True

    reference: Any = None

    def continues(self, found: Any) -> bool:
        given, saved = np.ravel(self.reference), found.reference
        return self.reference is None or np.array_equal(given.astype(saved.dtype), saved)

    def common_settings(self) -> dict[str, Any]:
        """Those that every algorithm has, for one that this one is built on."""
        return {key.name: getattr(self, key.name) for key in fields(Algorithm)}


def numbered(word: str, count: int) -> tuple[str, ...]:
    return tuple(f"{word} {number + 1}" for number in range(count))
