"""neuroevo train"""

from omegaconf import DictConfig, OmegaConf

from neuroevo.cli.algorithm_group import register_algorithms
from neuroevo.cli.hydra_app import hydra_job, launch, resolved
from neuroevo.cli.overrides import split_arguments
from neuroevo.errors import require
from neuroevo.jobs.folder import score
from neuroevo.jobs.job import Job
from neuroevo.reports.terminal import describe_run

IMPLIED_PROBLEMS = {
    "problem.function": "function",
    "problem.simulator": "simulator",
    "problem.env": "gym",
    "problem.lags": "series",
    "file": "table",
}


def run(arguments: list[str]) -> None:
    flags, overrides = split_arguments(arguments)
    keys = {override.partition("=")[0].lstrip("+") for override in overrides}
    implied = [name for key, name in IMPLIED_PROBLEMS.items() if key in keys]
    if (
        implied
        and not keys & {"problem", "experiment"}
        and ("file" in keys or implied != ["series"])
    ):
        overrides.insert(0, f"problem={implied[0]}")
    register_algorithms(overrides)
    launch(train_one, "train", flags, overrides)


def train_one(config: DictConfig) -> float:
    """Hydra's task. It returns the loss that a sweeper such as Optuna's should minimise."""
    with hydra_job() as (out, alone):
        job = Job.from_config(resolved(config), out, alone=alone)
        require(
            OmegaConf.select(config, "cluster.address") is None,
            "cluster.address is for packed sweeps. Add -m, and name no launcher or sweeper.",
        )
        problem = job.load()

        from neuroevo.jobs.loaded import LoadedJob
        from neuroevo.jobs.train import train  # torch is slow to import, so mistakes come first

        result = train(LoadedJob(job, problem))
        print(describe_run(result, out, job.tensorboard))
    return score(result)
