"""What a forecast leaves in its folder."""

from pathlib import Path

from neuroevo.demand.output import sheets
from neuroevo.demand.output.formats import to_csv, to_xlsx
from neuroevo.demand.output.outcome import Outcome
from neuroevo.demand.output.report import report
from neuroevo.storage import write_atomically

FORECAST, REPORT = "forecast.csv", "report.html"
FILES = (FORECAST, "forecast.xlsx", "products.csv", "backtest.csv", "history.csv", REPORT)


def write_files(out: Path, outcome: Outcome) -> list[str]:
    """The names of the files written."""
    catalogue, backtest = outcome.catalogue, outcome.tested
    tables = {
        "forecast": sheets.forecasts(catalogue, outcome.forecast),
        "products": sheets.products(catalogue, outcome.forecast),
    }
    write_atomically(out / "forecast.xlsx", to_xlsx(tables))
    if backtest:
        tables["backtest"] = sheets.product_scores(catalogue, backtest)
    tables["history"] = sheets.history(catalogue)
    for name, table in tables.items():
        write_atomically(out / f"{name}.csv", to_csv(table))
    write_atomically(out / REPORT, report(outcome))
    return [name for name in FILES if backtest or name != "backtest.csv"]
