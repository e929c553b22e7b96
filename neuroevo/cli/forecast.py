"""neuroevo forecast"""

from functools import partial
from os.path import isfile

from omegaconf import DictConfig

from neuroevo.cli.hydra_app import CONF, hydra_job, launch, resolved
from neuroevo.cli.overrides import quoted, split_arguments
from neuroevo.demand.job import ForecastJob
from neuroevo.errors import require, suggest


def run(arguments: list[str]) -> None:
    flags, overrides = split_sales_arguments(arguments)
    launch(forecast_one, "forecast", flags, list(map(_with_our_experiments, overrides)))


def split_sales_arguments(arguments: list[str]) -> tuple[list[str], list[str]]:
    return split_arguments(_with_files_as_one(list(map(_with_where_quoted, arguments))))


def forecast_one(config: DictConfig) -> float | None:
    """Hydra's task. It returns the backtest's MASE, for a sweeper such as Optuna's to minimise."""
    with hydra_job() as (out, _):
        job = ForecastJob.from_config(resolved(config), out)

        from neuroevo.demand.commands import forecast  # slow to import, so mistakes come first
        from neuroevo.demand.output.terminal import describe_forecast

        result = forecast(job, partial(print, flush=True))
        print(describe_forecast(result, out))
    loss: float | None = result["loss"]
    return loss


def _with_files_as_one(arguments: list[str]) -> list[str]:
    """Several files, as a shell makes of a pattern, become a list. Any other word is left alone."""
    files = [argument for argument in arguments if isfile(argument)]  # noqa: PTH113
    if len(files) < 2:
        return arguments
    rest = [argument for argument in arguments if argument not in files]
    for override in split_arguments(rest)[1]:
        require(not override.startswith("file="), f"There is no {override.replace('=', ' ', 1)}.")
    return [f"file=[{','.join(map(quoted, files))}]", *rest]


def _with_where_quoted(argument: str) -> str:
    """Hydra's grammar has no = inside a value."""
    key, _, value = argument.partition("=")
    if key != "where" or "=" not in value or value.lstrip("[").startswith(("'", '"')):
        return argument
    if value.startswith("["):
        return f"where=[{','.join(quoted(each.strip()) for each in value[1:-1].split(','))}]"
    return f"where={quoted(value)}"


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
