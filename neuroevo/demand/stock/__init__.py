"""What each product of the sales has on hand, awaits, and is bought on."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np


class Lots(NamedTuple):
    product: np.ndarray
    units: np.ndarray
    time: np.ndarray  # in periods from today; NaN if the file does not say

    def totals(self, products: int) -> np.ndarray:
        return np.bincount(self.product, self.units, products).astype(float)


@dataclass(frozen=True)
class Stock:
    """Arrays are by product of the sales, and durations are in their periods."""

    source: str
    listed: np.ndarray  # whether the file has it
    counted: np.ndarray  # and says how much is on hand
    batches: Lots  # on hand, until they expire
    dues: Lots  # on order, until they arrive
    lead_time: np.ndarray
    shelf_life: np.ndarray  # infinite if there is none
    pack_size: np.ndarray
    minimum_order: np.ndarray
    unit_cost: np.ndarray  # NaN if there is none
    labels: dict[str, np.ndarray]  # the name and the supplier, if the file has them
    unsold: dict[str, str]  # the ids that the sales lack, with their names
    delay: float  # from the end of the sales to today
    notes: list[str]

    @cached_property
    def on_hand(self) -> np.ndarray:
        return self.batches.totals(len(self.listed))

    @cached_property
    def saleable(self) -> np.ndarray:
        """On hand, and not expired."""
        units = np.where(self.batches.time <= 0, 0, self.batches.units)
        return self.batches._replace(units=units).totals(len(self.listed))

    @cached_property
    def due(self) -> np.ndarray:
        return self.dues.totals(len(self.listed))
