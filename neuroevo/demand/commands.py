"""`neuroevo forecast` and `neuroevo predict`, from a file of sales to a finished folder."""

import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neuroevo.data.tables import ReadOptions, read_table
from neuroevo.demand.catalogue import Catalogue
from neuroevo.demand.forecast.results import Backtest
from neuroevo.demand.job import ForecastJob
from neuroevo.demand.output import FILES, write_files
from neuroevo.demand.output.outcome import Outcome
from neuroevo.demand.sales import SalesOptions, read_sales
from neuroevo.jobs.folder import MODEL, JobFolder
from neuroevo.jobs.lifecycle import run_job
from neuroevo.reports.progress import progress_bar

if TYPE_CHECKING:
    from neuroevo.demand.forecast.model import ForecastModel

_FITS = "checkpoints"


def forecast(job: ForecastJob, tell: Callable[[str], None]) -> dict[str, Any]:
    """Run the job unless it has finished, and return what `result.json` holds."""
    catalogue, sales = read_sales(read_table(job.file, job.reading), job.sales)

    def work() -> dict[str, Any]:
        tell("\n".join(catalogue.notes))
        started = time.perf_counter()
        model, backtest = _fit(catalogue, job)
        ahead = model.predict(catalogue)
        seconds = time.perf_counter() - started
        reading = {"file": asdict(job.reading), "sales": asdict(sales)}
        replace(model, reading=reading).save(job.out / MODEL)
        outcome = Outcome(job.file.name, catalogue, ahead, backtest, job.settings, model.notes)
        files = [*write_files(job.out, outcome), MODEL]
        return outcome.summary() | {"seconds": seconds, "files": files}

    identity, digest = job.identity(catalogue.freq), _digest(catalogue)
    result = run_job(JobFolder(job.out, identity, digest, job.config, (*FILES, _FITS)), work)
    if (job.out / _FITS).exists():
        from neuroevo.demand.forecast.backtesting import forget_fits  # torch is slow to import

        forget_fits(job.out / _FITS)
    return result


def predict(model_file: Path, file: Path, given: Mapping[str, Any]) -> Outcome:
    """Forecast newer sales, read as the model's were except for what is `given`."""
    from neuroevo.demand.forecast.model import ForecastModel

    model = ForecastModel.load(model_file)
    keys = dict(given)
    settings = replace(model.settings, horizon=keys.pop("horizon", model.settings.horizon))
    reading = model.reading.get("file", {}) | {
        key: keys.pop(key) for key in vars(ReadOptions()) if key in keys
    }
    table = read_table(file, ReadOptions(**reading))
    catalogue, _ = read_sales(table, SalesOptions.for_newer(model.reading["sales"], table, keys))
    ahead = model.predict(catalogue, settings.horizon)
    return Outcome(file.name, catalogue, ahead, None, settings, model.notes)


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
    facts = catalogue.ids, catalogue.closed, catalogue.habit, list(catalogue.known)
    digest = hashlib.sha256(prefix + repr(facts).encode())
    for array in (catalogue.values, catalogue.ends, *catalogue.known.values()):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
