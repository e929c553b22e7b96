"""neuroevo forecast"""

from functools import partial

from omegaconf import DictConfig

from neuroevo.cli.hydra_app import CONF, hydra_job, launch, resolved
from neuroevo.cli.overrides import split_arguments
from neuroevo.demand.job import ForecastJob
from neuroevo.errors import require, suggest
from neuroevo.reports.terminal import describe_forecast


def run(arguments: list[str]) -> None:
    flags, overrides = split_arguments(arguments)
    launch(forecast_one, "forecast", flags, list(map(_with_our_experiments, overrides)))


def forecast_one(config: DictConfig) -> float | None:
    """Hydra's task. It returns the backtest's MASE, for a sweeper such as Optuna's to minimise."""
    with hydra_job() as (out, _):
        job = ForecastJob.from_config(resolved(config), out)

        from neuroevo.demand.commands import forecast  # slow to import, so mistakes come first

        result = forecast(job, partial(print, flush=True))
        print(describe_forecast(result, out))
    loss: float | None = result["loss"]
    return loss


def _with_our_experiments(override: str) -> str:
    """Those in conf/experiment are train's. Ours are in a folder under it, by the same names."""
    key, _, value = override.partition("=")
    if key != "experiment":
        return override
    theirs, ours = (
        [file.stem for file in (CONF / folder).glob("*.yaml")]
        for folder in ("experiment", "experiment/forecast")
    )
    names = value.split(",")
    for name in names:
        require(
            name in ours or name not in theirs,
            f"experiment={name} is for neuroevo train. {suggest(name, ours)}",
        )
    return f"{key}={','.join(f'forecast/{name}' if name in ours else name for name in names)}"
