"""Hydra's callbacks for the jobs of a packed sweep, which no launcher runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext, TaskFunction

from neuroevo.cli.composer import Composer, task_part


@dataclass(frozen=True)
class JobCallbacks:
    context: HydraContext
    task_function: TaskFunction
    composer: Composer
    overrides: Sequence[Sequence[str]]  # of each job

    def started(self, number: int, name: str) -> None:
        with self.composer.hydra_job(self.overrides[number], number, name) as (_, config):
            self.context.callbacks.on_job_start(config=config, task_function=self.task_function)

    def ended(self, number: int, name: str, outcome: float | Exception) -> None:
        with self.composer.hydra_job(self.overrides[number], number, name) as (_, config):
            returned = JobReturn(
                overrides=list(self.overrides[number]),
                cfg=task_part(config),
                hydra_cfg=HydraConfig.instance().cfg,  # type: ignore[arg-type]
                working_dir=str(Path.cwd()),
                task_name=config.hydra.job.name,
                status=JobStatus.FAILED if isinstance(outcome, Exception) else JobStatus.COMPLETED,
            )
            returned.return_value = outcome
            self.context.callbacks.on_job_end(config=config, job_return=returned)
