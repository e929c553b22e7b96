"""What an order can be told, checked as it is built. Importing this does not import torch."""

import re
from dataclasses import dataclass, field
from datetime import date

from neuroevo.data.problems.config import column_names
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.sales.options import Names
from neuroevo.errors import (
    UserError,
    is_number,
    require,
    require_choice,
    require_integer,
    require_number,
    require_positive,
)

DEFAULT_SERVICE_LEVEL = 0.95
MAX_UNITS = 10**12
DAYS = {"D": 1.0, "W": 7.0, "M": 365.25 / 12, "Q": 365.25 / 4, "Y": 365.25}
TIME_UNITS = {"days": "D", "weeks": "W", "months": "M"}
UNIT_WORDS = {
    word: freq
    for freq, words in {
        "D": "d day days dia dias tag tage tagen jour jours",
        "W": "w wk wks week weeks semana semanas woche wochen semaine semaines",
        "M": "m mo month months mes meses monat monate monaten mois",
        "Q": "quarter quarters",
        "Y": "y year years ano anos jahr jahre an ans",
    }.items()
    for word in words.split()
}
_DURATION = re.compile(r"(\d+(?:[.,]\d\d?)?) *([a-z]*)\.?")

Duration = float | str  # periods of the sales, or a number with its unit, such as "10 days"


def duration(given: Duration) -> tuple[float, str | None] | None:
    """The number and the unit if it has one, or None if this is no duration."""
    if is_number(given):
        return (float(given), None) if given >= 0 else None
    parts = _DURATION.fullmatch(str(given).lower().replace("í", "i").replace("ñ", "n"))
    if not parts or (parts[2] and parts[2] not in UNIT_WORDS):
        return None
    return float(parts[1].replace(",", ".")), UNIT_WORDS.get(parts[2])


def in_periods(count: float, unit: str | None, freq: str) -> float:
    periods = count * DAYS[unit or freq] / DAYS[freq]
    is_whole = abs(periods - round(periods)) < 0.02 * periods  # as 30 days are a month
    return round(periods) if is_whole else periods


@dataclass(frozen=True, kw_only=True)
class Costs:
    holding: float | None = None  # of a unit that is left at the end of a period
    shortage: float | None = None  # of a unit of demand that is lost
    waste: float | None = None  # of a unit that expires
    order: float | None = None  # of each product's order

    def __post_init__(self) -> None:
        for key, cost in vars(self).items():
            if cost is not None and key in ("holding", "shortage"):
                require_positive(f"costs.{key}", cost)
            elif cost is not None:
                require_number(f"costs.{key}", cost, 0)


@dataclass(frozen=True, kw_only=True)
class StockColumns:
    """Each is a heading, or for `id` several. None finds it from the table, and [] means none."""

    id: Names = None
    on_hand: Names = None
    on_order: Names = None
    due: Names = None  # when that is
    lead_time: Names = None
    shelf_life: Names = None
    pack_size: Names = None
    minimum_order: Names = None
    unit_cost: Names = None
    expiry: Names = None
    batch: Names = None

    def __post_init__(self) -> None:
        for key, given in vars(self).items():
            names = column_names(f"stock_columns.{key}", given, may_be_empty=key != "id")
            require(key == "id" or len(names or ()) < 2, f"stock_columns.{key} takes one name.")
            object.__setattr__(self, key, names)


@dataclass(frozen=True, kw_only=True)
class OrderSettings:
    """The stock file's columns override the four terms that they share a name with."""

    lead_time: Duration | None = None
    review: Duration = 1  # between orders
    shelf_life: Duration | None = None
    pack_size: int = 1
    minimum_order: int = 0
    service_level: float | None = None
    costs: Costs = field(default_factory=Costs)
    today: str | None = None  # when the stock was counted
    time_unit: str | None = None  # of the stock file's durations that name none
    stock_columns: StockColumns = field(default_factory=StockColumns)
    stock_sheet: str | int | None = None
    stock_repeats: str = "auto"
    country: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for key in ("lead_time", "review", "shelf_life"):
            given = getattr(self, key)
            found = duration(given)
            require(
                (given is None and key != "review") or (found and (found[0] or key == "lead_time")),
                f"{key}={given} must be a number of periods of the sales, or have its unit, as in "
                f"{key}=10days or {key}=2weeks.",
            )
        require_integer("pack_size", self.pack_size, 1, MAX_UNITS)
        require_integer("minimum_order", self.minimum_order, 0, MAX_UNITS)
        require_choice("stock_repeats", self.stock_repeats, ("auto", "sum"))
        if self.time_unit is not None:
            require_choice("time_unit", self.time_unit, TIME_UNITS)
        if self.today is not None:
            try:
                day = date.fromisoformat(str(self.today).removesuffix(" 00:00:00"))
            except ValueError:
                raise UserError(f"today={self.today} must be a date such as 2024-01-31.") from None
            object.__setattr__(self, "today", str(day))
        ForecastSettings(service_level=self.service_level, country=self.country, seed=self.seed)
        if given := [key for key, cost in vars(self.costs).items() if cost is not None]:
            require(
                "holding" in given and ("shortage" in given or self.service_level),
                f"costs.{given[0]} means nothing alone. Give costs.holding, and with it "
                "costs.shortage or service_level.",
            )

    def in_periods(self, key: str, freq: str) -> float:
        count, unit = duration(getattr(self, key)) or (0, None)
        return in_periods(count, unit, freq)

    def for_forecast(self, horizon: int) -> ForecastSettings:
        return ForecastSettings(horizon=horizon, country=self.country, seed=self.seed)
