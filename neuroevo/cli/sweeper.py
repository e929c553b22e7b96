"""Hydra's sweep syntax, expanded as its basic sweeper would, and handed over as one batch."""

import math
from itertools import islice
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf

from neuroevo.cli.composer import Composer
from neuroevo.errors import UserError, require
from neuroevo.jobs.job import Job
from neuroevo.jobs.sweep.plan import MAX_JOBS, Entry, Plan, folder_name


def sweep(
    arguments: list[str],
    params: dict[str, str],
    *,
    hydra_context: HydraContext,
    task_function: TaskFunction,
    config: DictConfig,
) -> Any:
    if config.hydra.runtime.choices["hydra/launcher"] != "basic":
        stock = BasicSweeper(max_batch_size=None, params=params)
        stock.setup(hydra_context=hydra_context, task_function=task_function, config=config)
        return stock.sweep(arguments)

    typed = [*(f"{key}={value}" for key, value in params.items()), *arguments]
    plan, configs = expand(typed, hydra_context, config)
    jobs = []
    for entry, resolved in zip(plan.entries, configs, strict=True):
        with entry.checking():
            jobs.append(Job.from_config(resolved, plan.out / entry.name, alone=False))

    from neuroevo.jobs.sweep.runner import (
        run_sweep,  # torch is slow to import, so mistakes come first
    )

    return run_sweep(plan, jobs, OmegaConf.select(config, "cluster.address"))


def expand(
    arguments: list[str], context: HydraContext, config: DictConfig
) -> tuple[Plan, list[dict[str, Any]]]:
    """The jobs in Hydra's order, and each one's resolved config."""
    parser = OverridesParser.create(config_loader=context.config_loader)
    overrides = parser.parse_overrides(arguments)
    count = math.prod(map(_choices, overrides))
    require(count > 0, "One of the sweep's ranges is empty, so it has no jobs.")
    require(count <= MAX_JOBS, f"A sweep takes at most {MAX_JOBS:,} jobs. Split this one.")
    (jobs,) = BasicSweeper.split_arguments(overrides, None)

    last = {override.get_key_element(): override for override in overrides}
    swept = [index for index, override in enumerate(last.values()) if override.is_sweep_override()]
    composer = Composer(context.config_loader, parser, config)
    entries, configs = [], []
    for number, job in enumerate(jobs):
        own = [job[index] for index in swept]
        values = {each.key_or_group: composer.text(each) for each in map(composer.parsed, own)}
        name, resolved = composer.compose(job, own, number, folder_name(values))
        entries.append(Entry(name, values, own))
        configs.append(resolved)

    shared = [text for index, text in enumerate(jobs[0]) if index not in swept]
    command = [
        text for text in shared if not text.startswith(("file=", "out=", "hydra", "cluster."))
    ]
    if any(text.startswith("file=") for text in shared) and configs[0]["file"]:
        command.insert(0, str(Path(str(configs[0]["file"])).expanduser().absolute()))
    for source in config.hydra.runtime.config_sources:
        if source.provider == "command-line":
            command += ["--config-dir", source.path]
    return Plan(Path(config.hydra.sweep.dir).expanduser().absolute(), command, entries), configs


def _choices(override: Override) -> int:
    if not override.is_sweep_override():
        return 1
    require(
        override.is_discrete_sweep(),
        f"{override.input_line} needs a sampling sweeper such as Optuna's. Or list the values.",
    )
    try:
        return sum(1 for _ in islice(override.sweep_iterator(), MAX_JOBS + 1))
    except ValueError as error:
        raise UserError(f"Cannot expand {override.input_line}: {error}.") from None
