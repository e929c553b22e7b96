"""The products that a buyer should look at before sending the orders."""

import numpy as np
import pandas as pd

from neuroevo.demand.forecast.arrays import known_mean
from neuroevo.demand.ordering.outlook import YEAR
from neuroevo.demand.ordering.planning import Plan
from neuroevo.demand.ordering.settings import DAYS
from neuroevo.demand.periods import NAMES, counted

RUNS_OUT, EXPIRES, LARGE_LOT, OVERSTOCKED, STOPPED, NO_STOCK, NO_SALES = REASONS = (
    "will run out before the delivery",
    "will expire unsold",
    "pack or minimum too large",
    "overstocked",
    "stopped selling",
    "stock unknown",
    "not in the sales",
)
_LIKELY = 0.4  # standard deviations of demand are unmet, on average, if stock is just its mean
_OVERSTOCK = 3  # times what is needed, if that also lasts over half a year


def order_exceptions(plan: Plan, labels: pd.DataFrame) -> pd.DataFrame:
    """By reason, and then by the units at stake. `labels` has each product's id and any name."""
    stock, reasons, freq = plan.stock, plan.reasons, plan.catalogue.freq
    usual = np.nan_to_num(known_mean(plan.catalogue.values[:, -YEAR[freq] :], 1))
    rate = np.maximum(plan.expected.mean(1), usual)  # beyond the forecast
    on_hand, supply, expiring = stock.on_hand, stock.on_hand + stock.due, _expiring(plan, rate)
    lot = np.maximum(stock.pack_size, stock.minimum_order)
    needed = reasons.before + reasons.target + lot
    wanted = np.maximum(reasons.target - reasons.left, 1)
    unsold = plan.orders - rate * np.minimum(stock.shelf_life, YEAR[freq] / 2)
    is_large = lot > _OVERSTOCK * wanted
    is_overstocked = stock.counted & (supply > _OVERSTOCK * needed) & (expiring < 0.5)
    has_stopped = (plan.stopped > 0) & (plan.stopped < YEAR[freq])
    runs_out = (reasons.unmet > _LIKELY * reasons.spread) & ~has_stopped
    stakes = {
        RUNS_OUT: reasons.unmet * (stock.counted & runs_out),
        EXPIRES: expiring,
        LARGE_LOT: unsold * is_large,
        OVERSTOCKED: (supply - rate * YEAR[freq] / 2) * is_overstocked,
        STOPPED: (1 + usual) * (stock.counted & has_stopped),
        NO_STOCK: (1 + usual) * ~stock.counted,
    }

    def lasts(units: float, row: int) -> str:
        time = counted(round(units / rate[row]), NAMES[freq]) if rate[row] > 0 else "ever"
        return f"will last for {time}"

    def detail(reason: str, row: int) -> str:
        has, unit = f"{figure(on_hand[row])} on hand", NAMES[freq]
        if reason == RUNS_OUT:
            short, wait = figure(reasons.unmet[row]), spelled_time(stock.lead_time[row], freq)
            return f"About {short} short of a demand of {figure(reasons.before[row])} in {wait}."
        if reason == EXPIRES:
            return f"About {figure(expiring[row])} of the {has}."
        if reason == LARGE_LOT:
            order, need = plan.orders[row], figure(wanted[row])
            return f"{figure(order)} are ordered for a need of {need}, and {lasts(order, row)}."
        if reason == OVERSTOCKED:
            return f"{figure(supply[row])} on hand or due {lasts(supply[row], row)}."
        if reason == STOPPED:
            idle = counted(plan.stopped[row], unit)
            return f"No sale for {idle}, and {has}. If it was only out of stock, order more."
        cause = "its stock is empty" if stock.listed[row] else "it is not"
        sells = f"It sells {figure(usual[row])} a {unit}."
        return f"Nothing is ordered, as {cause} in {stock.source}. {sells}"

    parts = []
    for reason, stake in stakes.items():
        rows = np.argsort(-stake, kind="stable")[: np.count_nonzero(stake >= 0.5)]
        details = [detail(reason, row) for row in rows]
        parts.append(labels.iloc[rows].astype(str).assign(reason=reason, detail=details))
    unsold = pd.DataFrame(list(stock.unsold.items()), columns=["unique_id", "name"])
    parts.append(unsold[labels.columns].assign(reason=NO_SALES, detail="Nothing is ordered."))
    return pd.concat(parts, ignore_index=True).astype(str).astype("category")


def spelled_time(periods: float, freq: str) -> str:
    """In days, unless it is whole periods."""
    if periods % 1:
        periods, freq = round(periods * DAYS[freq], 1), "D"
    return f"{periods:g} {NAMES[freq]}{'' if periods == 1 else 's'}"


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"


def _expiring(plan: Plan, rate: np.ndarray) -> np.ndarray:
    """Units on hand that the demand will not reach in time, if the oldest are sold first."""
    lots, periods = pd.DataFrame(plan.stock.batches._asdict()), plan.expected.shape[1]
    lots["time"] = lots["time"].fillna(pd.Series(plan.stock.shelf_life[lots["product"]]))
    lots = lots[lots["time"] < np.inf].sort_values("time")
    product, time = lots["product"].to_numpy(), lots["time"].to_numpy()
    sold = (plan.expected[product] * (time[:, None] - np.arange(periods)).clip(0, 1)).sum(1)
    sold += rate[product] * np.maximum(time - periods, 0)
    unsold = np.zeros(len(rate))
    np.maximum.at(unsold, product, lots.groupby("product")["units"].cumsum().to_numpy() - sold)
    return unsold
