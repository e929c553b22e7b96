"""neuroevo train"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from neuroevo.cli.hydra_app import launch, split_arguments
from neuroevo.errors import UserError, require
from neuroevo.jobs.job import Job


def run(arguments: list[str]) -> None:
    flags, overrides = split_arguments(arguments)
    keys = {override.partition("=")[0].lstrip("+") for override in overrides}
    if "file" in keys and not keys & {"problem", "experiment"}:
        overrides.insert(0, "problem=series" if "problem.lags" in keys else "problem=table")
    launch(train_one, "train", flags, overrides)


def train_one(config: DictConfig) -> float:
    """Hydra's task. It returns the loss that a sweeper such as Optuna's should minimise."""
    hydra = HydraConfig.get()
    resolved: Any = OmegaConf.to_container(config, resolve=True)
    out = Path(hydra.runtime.output_dir)
    try:
        job = Job.from_config(resolved, out, alone=hydra.mode == RunMode.RUN)
        require(
            OmegaConf.select(config, "cluster.address") is None,
            "cluster.address is for packed sweeps. Add -m, and name no launcher or sweeper.",
        )
        dataset = job.load()
    except UserError:
        if not any(override.startswith("out=") for override in hydra.overrides.task):
            with suppress(OSError):  # Hydra has already made a folder, if only an empty one
                out.rmdir()
        raise

    from neuroevo.jobs.train import train  # torch is slow to import, so mistakes come first
    from neuroevo.reports.terminal import describe_run

    result = train(job, dataset)
    print(describe_run(result, out, job.tensorboard))
    return float(result["loss"] if result["validation_loss"] is None else result["validation_loss"])
