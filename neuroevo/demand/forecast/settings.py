"""What a forecast can be told, checked as it is built. Importing this does not import torch."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from neuroevo.errors import UserError, is_number, require, require_choice, require_integer
from neuroevo.settings import Settings

if TYPE_CHECKING:
    from holidays import HolidayBase

HORIZONS = {"D": 28, "W": 13, "M": 12, "Q": 4, "Y": 3}
RECIPES = ("hybrid", "gradients", "classic")
MAX_HORIZON = 400
MAX_WINDOWS = 24


@dataclass(frozen=True, kw_only=True)
class ForecastSettings:
    """`recipe` is how the networks are made, and `classical` lets ETS, Theta and ARIMA join.

    `hybrid` evolves what it trains, `gradients` only trains, and `classic` is one network per
    series from a genetic algorithm, with nothing beside it.
    """

    horizon: int | None = None  # by default, from the frequency
    service_level: float | None = None
    windows: int = 3  # of the backtest; 0 leaves it out
    recipe: str = "hybrid"
    classical: bool = True
    country: str | None = None
    seed: int = 0
    device: str = "auto"
    backend: str = "auto"

    def __post_init__(self) -> None:
        if self.horizon is not None:
            require_integer("horizon", self.horizon, 1, MAX_HORIZON)
        level = self.service_level
        require(
            level is None or (is_number(level) and 0.5 <= level <= 0.999),
            f"service_level={level} must be a share from 0.5 to 0.999, such as 0.95.",
        )
        require_integer("windows", self.windows, 0, MAX_WINDOWS)
        require_choice("recipe", self.recipe, RECIPES)
        require(
            isinstance(self.classical, bool), f"classical={self.classical} must be true or false."
        )
        if self.country is not None:
            public_holidays(self.country, ())
        Settings(seed=self.seed, device=self.device, backend=self.backend)  # checks them

    def horizon_for(self, freq: str) -> int:
        return self.horizon or HORIZONS[freq]


def public_holidays(country: str, years: Iterable[int]) -> "HolidayBase":
    import holidays  # slow, and seldom needed

    code, _, region = str(country).partition("-")
    regions = holidays.list_supported_countries().get(code.upper())
    if regions is None:
        raise UserError(
            f"country={country} is not known. Give its ISO code, such as DE, or US-CA for a region."
        )
    spelled = {each.upper(): each for each in regions}
    require(
        not region or region.upper() in spelled,
        f"country={country} has no such region. Use {code} alone"
        + (f", or add one of {', '.join(regions)}." if regions else "."),
    )
    return holidays.country_holidays(code.upper(), spelled.get(region.upper()), years)
