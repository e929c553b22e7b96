"""The products that a buyer should look at before sending the orders."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from neuroevo.demand.forecast.arrays import known_mean, stretches
from neuroevo.demand.forecast.stops import FEWEST_UNITS
from neuroevo.demand.ordering.outlook import RECENT
from neuroevo.demand.ordering.planning import Plan
from neuroevo.demand.ordering.settings import DAYS
from neuroevo.demand.periods import NAMES, YEAR
from neuroevo.demand.wording import counted, figure

REASONS = (
    SOLD_OUT := "out of stock",
    RUNS_OUT := "will run out before the delivery",
    SEASON := "its season may be starting",
    STOPPED := "stopped selling",
    JUMPED := "sales have jumped",
    FALLEN := "sales have fallen",
    NEW := "new",
    EXPIRED := "has expired",
    EXPIRES := "will expire unsold",
    LARGE_LOT := "pack or minimum too large",
    OVERSTOCKED := "overstocked",
    WAS_OUT := "was out of stock",
    NO_STOCK := "stock unknown",
    NO_SALES := "not in the sales",
)
_LIKELY = 0.4  # standard deviations of demand are unmet, on average, if stock is just its mean
_OVERSTOCK = 3  # times what is needed, if that also lasts over half a year
_SEASON = 3  # times the sales before it, and the forecast


def order_exceptions(plan: Plan, labels: pd.DataFrame) -> pd.DataFrame:
    """By reason, and then by the units at stake. `labels` has each product's id and any name."""
    products, parts = _Products(plan), []
    for reason, (stake, detail) in products.checks().items():
        rows = np.argsort(-stake, kind="stable")[: np.count_nonzero(stake >= 0.5)]
        details = list(map(detail, rows))
        parts.append(labels.iloc[rows].astype(str).assign(reason=reason, detail=details))
    unsold = pd.DataFrame(list(plan.stock.unsold.items()), columns=["unique_id", "name"])
    parts.append(unsold[labels.columns].assign(reason=NO_SALES, detail="Nothing is ordered."))
    return pd.concat(parts, ignore_index=True).astype(str).astype("category")


class Check(NamedTuple):
    stake: np.ndarray  # units, by product; with under half of one, it is no exception
    detail: Callable[[int], str]


class _Products:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.stock, self.freq = plan, plan.stock, plan.catalogue.freq
        self.unit = NAMES[self.freq]
        self.usual = np.nan_to_num(known_mean(plan.catalogue.values[:, -YEAR[self.freq] :], 1))
        self.rate = np.maximum(plan.expected.mean(1), self.usual)  # beyond the forecast
        self.lot = np.maximum(plan.stock.pack_size, plan.stock.minimum_order)
        self.expiring = _expiring(plan, self.rate * ~plan.stopped)

    def checks(self) -> dict[str, Check]:
        stock, stockouts, factor = self.stock, self.plan.stockouts, self.plan.shifts.factor
        expired = stock.on_hand - stock.saleable
        return {
            SOLD_OUT: Check((1 + self.usual) * stockouts.going_on, self._stockout),
            RUNS_OUT: self._running_out(),
            SEASON: self._season(),
            STOPPED: self._stopped(),
            JUMPED: self._shifted(factor > 1, "more"),
            FALLEN: self._shifted(factor < 1, "less"),
            NEW: self._new(),
            EXPIRED: Check(
                expired,
                lambda row: (
                    f"{figure(expired[row])} of the {self._on_hand(row)}. They count as none."
                ),
            ),
            EXPIRES: Check(
                self.expiring,
                lambda row: f"About {figure(self.expiring[row])} of the {self._on_hand(row)}.",
            ),
            LARGE_LOT: self._large_lots(),
            OVERSTOCKED: self._overstocked(),
            WAS_OUT: Check(self.usual * stockouts.periods * (stockouts.ago > 0), self._stockout),
            NO_STOCK: Check((1 + self.usual) * ~stock.counted, self._uncounted),
        }

    def _stockout(self, row: int) -> str:
        periods, ago, rate = (each[row] for each in self.plan.stockouts)
        idle, sold = f"No sale for {counted(periods, self.unit)}", self._rate(rate)
        if ago:
            back = self.plan.catalogue.spelled(self.plan.catalogue.ends[row] + 1 - ago)
            return f"{idle} before {back}, though it sells {sold}. That counts as unknown demand."
        return (
            f"{idle}, and none on hand. It sold {sold}, and is ordered as if that demand goes on. "
            "If it is discontinued, order none."
        )

    def _running_out(self) -> Check:
        reasons = self.plan.reasons

        def detail(row: int) -> str:
            short, demand = figure(reasons.unmet[row]), figure(reasons.before[row])
            lead_time = spelled_time(self.stock.lead_time[row], self.freq)
            return f"About {short} short of a demand of {demand} in {lead_time}."

        is_likely = self.stock.counted & (reasons.unmet > _LIKELY * reasons.spread)
        return Check(reasons.unmet * (is_likely & ~self.plan.stockouts.going_on), detail)

    def _season(self) -> Check:
        """A forecast learns a season from two years. After one, only the buyer can tell."""
        values, expected = self.plan.catalogue.values, self.plan.expected.sum(1)
        rows, periods = np.arange(len(values)), self.plan.expected.shape[1]
        start = values.shape[1] + int(self.stock.delay) - YEAR[self.freq] - periods
        last_year = stretches(values, rows, np.full_like(rows, start), 2 * periods)
        before, sold = (np.nansum(each, 1) for each in np.split(last_year, 2, 1))
        span = counted(periods, self.unit)
        is_season = sold >= np.maximum(_SEASON * np.maximum(before, expected), FEWEST_UNITS)
        return Check(
            (sold - expected) * (is_season & self.stock.counted),
            lambda row: (
                f"A year ago it sold {figure(sold[row])} in the coming {span}, and the order "
                f"expects {figure(expected[row])}. If that recurs, order more."
            ),
        )

    def _new(self) -> Check:
        selling = self.plan.catalogue.values > 0
        age = selling.shape[1] - selling.argmax(1)
        is_new = age <= min(RECENT[self.freq], YEAR[self.freq] // 4, selling.shape[1] // 2)
        return Check(
            self.plan.orders * is_new,
            lambda row: (
                f"It was first sold {counted(age[row], self.unit)} ago. The order takes those "
                "sales to go on, so order less if they were a season's."
            ),
        )

    def _shifted(self, among: np.ndarray, remedy: str) -> Check:
        plan, recent = self.plan, RECENT[self.freq]
        periods, _, is_followed = plan.shifts
        among = among & self.stock.counted & ~plan.stopped & (periods > 0) & (periods <= recent)
        values = plan.stockouts.marked(plan.catalogue).values

        def detail(row: int) -> str:
            before, since = np.split(values[row, -periods[row] - recent :], [-periods[row]])
            change = f"From {figure(known_mean(before))} to {self._rate(known_mean(since))}"
            advice = f"follows only in part, as that may not last. If it will, order {remedy}"
            advice = "takes that to last" if is_followed[row] else advice
            return f"{change}, {counted(periods[row], self.unit)} ago. The order {advice}."

        return Check((1 + self.rate) * among, detail)

    def _large_lots(self) -> Check:
        orders, reasons = self.plan.orders, self.plan.reasons
        need = np.maximum(reasons.target - reasons.left, 1)

        def detail(row: int) -> str:
            ordered = f"{figure(orders[row])} are ordered for a need of {figure(need[row])}"
            return f"{ordered}, and {self._lasts(orders[row], row)}."

        unsold = orders - self.rate * np.minimum(self.stock.shelf_life, YEAR[self.freq] / 2)
        return Check(unsold * (self.lot > _OVERSTOCK * need), detail)

    def _overstocked(self) -> Check:
        reasons, supply = self.plan.reasons, self.stock.saleable + self.stock.due
        is_over = supply > _OVERSTOCK * (reasons.before + reasons.target + self.lot)
        is_over &= self.stock.counted & (self.expiring < 0.5)
        return Check(
            (supply - self.rate * YEAR[self.freq] / 2) * is_over,
            lambda row: f"{figure(supply[row])} on hand or due {self._lasts(supply[row], row)}.",
        )

    def _stopped(self) -> Check:
        idle, former_rate = self.plan.wait.periods, self.plan.wait.former_rate

        def detail(row: int) -> str:
            return (
                f"No sale for {counted(idle[row], self.unit)}, and {self._on_hand(row)}, so none "
                f"is ordered. It sold {self._rate(former_rate[row])}. If it was only out of "
                "stock, order it."
            )

        is_news = self.stock.counted & self.plan.stopped & (idle < YEAR[self.freq])
        is_news &= self._season().stake == 0
        return Check((1 + self.usual) * is_news, detail)

    def _uncounted(self, row: int) -> str:
        cause = "its stock is empty" if self.stock.listed[row] else "it is not"
        sells = self._rate(self.usual[row])
        return f"Nothing is ordered, as {cause} in {self.stock.source}. It sells {sells}."

    def _on_hand(self, row: int) -> str:
        return f"{figure(self.stock.on_hand[row])} on hand"

    def _rate(self, units: float | np.ndarray) -> str:
        return f"{figure(units)} a {self.unit}"

    def _lasts(self, units: float, row: int) -> str:
        rate = self.rate[row]
        return f"will last for {counted(round(units / rate), self.unit) if rate > 0 else 'ever'}"


def spelled_time(periods: float, freq: str) -> str:
    """In days, unless it is whole periods."""
    if periods % 1:
        periods, freq = round(periods * DAYS[freq], 1), "D"
    return f"{periods:g} {NAMES[freq]}{'' if periods == 1 else 's'}"


def _expiring(plan: Plan, rate: np.ndarray) -> np.ndarray:
    """Units on hand that the demand will not reach in time, if the oldest are sold first."""
    lots, periods = pd.DataFrame(plan.stock.batches._asdict()), plan.expected.shape[1]
    lots["time"] = lots["time"].fillna(pd.Series(plan.stock.shelf_life[lots["product"]]))
    lots = lots[lots["time"].between(0, np.inf, "neither")].sort_values("time")
    product, time = lots["product"].to_numpy(), lots["time"].to_numpy()
    sold = (plan.expected[product] * (time[:, None] - np.arange(periods)).clip(0, 1)).sum(1)
    sold += rate[product] * np.maximum(time - periods, 0)
    unsold = np.zeros(len(rate))
    np.maximum.at(unsold, product, lots.groupby("product")["units"].cumsum().to_numpy() - sold)
    return unsold
