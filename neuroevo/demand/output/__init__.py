"""What a forecast leaves in its folder."""

from pathlib import Path

from neuroevo.demand.output import sheets
from neuroevo.demand.output.formats import to_csv, to_xlsx
from neuroevo.demand.output.outcome import Outcome
from neuroevo.demand.output.report import report
from neuroevo.storage import write_atomically

REPORT, WORKBOOK = "report.html", "forecast.xlsx"
_TABLES = ("exceptions", "forecast", "products", "totals", "backtest", "history")
FILES = (REPORT, WORKBOOK, *(f"{name}.csv" for name in _TABLES))


def write_files(out: Path, outcome: Outcome) -> list[str]:
    """The names of the files written."""
    catalogue, forecast, backtest = outcome.catalogue, outcome.forecast, outcome.tested
    tables = {
        "exceptions": outcome.exceptions,
        "forecast": sheets.forecasts(catalogue, forecast),
        "products": sheets.products(catalogue, forecast),
        "totals": sheets.totals(catalogue, forecast),
    }
    write_atomically(
        out / WORKBOOK, to_xlsx(tables | {"forecast": sheets.for_workbook(catalogue, forecast)})
    )
    if backtest:
        tables["backtest"] = sheets.product_scores(catalogue, backtest)
    tables["history"] = sheets.history(catalogue)
    for name, table in tables.items():
        write_atomically(out / f"{name}.csv", to_csv(table))
    write_atomically(out / REPORT, report(outcome))
    return [name for name in FILES if backtest or name != "backtest.csv"]
