"""neuroevo train"""

from omegaconf import DictConfig, OmegaConf

from neuroevo.cli.hydra_app import hydra_job, launch, resolved
from neuroevo.cli.overrides import split_arguments
from neuroevo.errors import require
from neuroevo.jobs.job import Job
from neuroevo.reports.terminal import describe_run


def run(arguments: list[str]) -> None:
    flags, overrides = split_arguments(arguments)
    keys = {override.partition("=")[0].lstrip("+") for override in overrides}
    if "file" in keys and not keys & {"problem", "experiment"}:
        overrides.insert(0, "problem=series" if "problem.lags" in keys else "problem=table")
    launch(train_one, "train", flags, overrides)


def train_one(config: DictConfig) -> float:
    """Hydra's task. It returns the loss that a sweeper such as Optuna's should minimise."""
    with hydra_job() as (out, alone):
        job = Job.from_config(resolved(config), out, alone=alone)
        require(
            OmegaConf.select(config, "cluster.address") is None,
            "cluster.address is for packed sweeps. Add -m, and name no launcher or sweeper.",
        )
        dataset = job.load()

        from neuroevo.jobs.train import train  # torch is slow to import, so mistakes come first

        result = train(job, dataset)
        print(describe_run(result, out, job.tensorboard))
    return float(result["loss"] if result["validation_loss"] is None else result["validation_loss"])
