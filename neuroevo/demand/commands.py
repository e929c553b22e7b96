"""`forecast`, `order` and `predict`, from a file of sales to a finished folder."""

import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.results import Backtest
from neuroevo.demand.job import ForecastJob, OrderJob
from neuroevo.demand.ordering.inputs import open_stock, require_units
from neuroevo.demand.output import FILES, write_files
from neuroevo.demand.output.outcome import Outcome
from neuroevo.demand.sales import newer, read_sales
from neuroevo.demand.sales.sources import open_sales
from neuroevo.jobs.folder import JobFolder
from neuroevo.jobs.lifecycle import run_job
from neuroevo.problems import MODEL
from neuroevo.reports.progress import progress_bar

if TYPE_CHECKING:
    from neuroevo.demand.forecast.model import ForecastModel

_FITS = "checkpoints"


def forecast(job: ForecastJob, tell: Callable[[str], None]) -> dict[str, Any]:
    """Run the job unless it has finished, and return what `result.json` holds."""
    table = open_sales(job.files, job.reading)
    source, (catalogue, sales) = table.source, read_sales(table, job.sales)
    del table  # which is larger than all the rest

    def work() -> dict[str, Any]:
        tell("\n".join(catalogue.notes))
        started = time.perf_counter()
        model, backtest = _fit(catalogue, job)
        ahead = model.predict(catalogue)
        seconds = time.perf_counter() - started
        reading = newer.remembered(job.reading, sales, catalogue)
        replace(model, reading=reading).save(job.out / MODEL)
        outcome = Outcome(source, catalogue, ahead, backtest, job.settings, model.notes)
        files = [*write_files(job.out, outcome), MODEL]
        return outcome.summary() | {"seconds": seconds, "files": files}

    identity, digest = job.identity(catalogue.freq), _digest(catalogue)
    result = run_job(JobFolder(job.out, identity, digest, job.config, (*FILES, _FITS)), work)
    if (job.out / _FITS).exists():
        from neuroevo.demand.forecast.backtesting import forget_fits  # torch is slow to import

        forget_fits(job.out / _FITS)
    return result


def order(job: OrderJob) -> dict[str, Any]:
    """As `forecast`, for an order."""
    table = open_sales(job.files, job.reading)
    source, (catalogue, sales) = table.source, read_sales(table, job.sales)
    require_units(job.sales, sales)
    stock = open_stock(job.stock, table, catalogue, sales, job.settings)
    del table

    from neuroevo.demand.ordering.planning import horizon, plan  # torch is slow to import
    from neuroevo.demand.output.order_files import ORDER_FILES, write_order_files
    from neuroevo.demand.output.orders import OrderOutcome

    def work() -> dict[str, Any]:
        outcome = OrderOutcome(source, plan(catalogue, stock, job.settings), job.settings)
        return outcome.summary() | {"files": write_order_files(job.out, outcome)}

    horizon(catalogue, stock, job.settings)  # which may refuse, while nothing is written
    digest = _digest(catalogue, job.stock.read_bytes())
    return run_job(JobFolder(job.out, job.identity(), digest, job.config, ORDER_FILES), work)


def predict(model_file: Path, file: Path, given: Mapping[str, Any]) -> Outcome:
    """Forecast newer sales, read as the model's were except for what is `given`."""
    from neuroevo.demand.forecast.model import ForecastModel

    model = ForecastModel.load(model_file)
    settings = replace(model.settings, horizon=given.get("horizon", model.settings.horizon))
    table = open_sales(file, newer.file_options(model.reading, given))
    catalogue, _ = newer.read_newer(table, model.reading, given)
    ahead = model.predict(catalogue, settings.horizon)
    return Outcome(table.source, catalogue, ahead, None, settings, model.notes)


def save_prediction(outcome: Outcome, model_file: Path, out: Path) -> dict[str, Any]:
    identity = {"model": str(model_file.absolute()), "horizon": outcome.horizon}
    digest = _digest(outcome.catalogue, model_file.read_bytes())
    return run_job(
        JobFolder(out, identity, digest, identity, FILES),
        lambda: outcome.summary() | {"files": write_files(out, outcome)},
    )


def _fit(catalogue: Catalogue, job: ForecastJob) -> tuple["ForecastModel", Backtest]:
    """Each of the backtest's fits is kept until the end, so an interruption loses one at most."""
    from neuroevo.demand.forecast.backtesting import fit_and_backtest  # torch is slow to import

    (job.out / _FITS).mkdir(exist_ok=True)
    with progress_bar("fit", None) as bar:

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        return fit_and_backtest(catalogue, job.settings, keep=job.out / _FITS, progress=progress)


def _digest(catalogue: Catalogue, prefix: bytes = b"") -> str:
    # Folders that are already stored hold the digest of this very text.
    anchor = f"Habit(months={catalogue.anchor.months}, days={catalogue.anchor.days})"
    facts = f"({catalogue.ids}, {catalogue.closed}, {anchor}, {list(catalogue.known)})"
    digest = hashlib.sha256(prefix + facts.encode())
    for array in (catalogue.values, catalogue.ends, *catalogue.known.values()):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
