"""Hydra's sweep syntax, expanded as its basic sweeper would, and handed over as one batch."""

import math
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Transformer
from hydra.types import HydraContext, RunMode, TaskFunction
from omegaconf import DictConfig, OmegaConf

from neuroevo.cli.callbacks import JobCallbacks
from neuroevo.cli.composer import Composer
from neuroevo.cli.hydra_app import CONF
from neuroevo.cli.overrides import quoted
from neuroevo.errors import UserError, require
from neuroevo.jobs.job import Job
from neuroevo.jobs.sweep.manifest import MAX_JOBS, Entry, Sweep, folder_name


def run(
    arguments: list[str],
    params: dict[str, str],
    *,
    hydra_context: HydraContext,
    task_function: TaskFunction,
    config: DictConfig,
    packs: bool = True,
    max_batch_size: int | None = None,
) -> Any:
    loader = hydra_context.config_loader
    parser = OverridesParser.create(config_loader=loader)
    typed = [*(f"{key}={value}" for key, value in params.items()), *arguments]
    typed = [_with_named_options(each, loader) for each in parser.parse_overrides(typed)]
    if not packs or config.hydra.runtime.choices["hydra/launcher"] != "basic":
        stock = BasicSweeper(max_batch_size)
        stock.setup(hydra_context=hydra_context, task_function=task_function, config=config)
        return stock.sweep(typed)

    composer = Composer(loader, parser, config)
    overrides, swept = _expanded(parser.parse_overrides(typed))
    out = Path(config.hydra.sweep.dir).expanduser().absolute()
    entries, jobs = [], []
    built: dict[str, Any] = {}
    for number, job in enumerate(overrides):
        own = [job[index] for index in swept]
        values = {each.key_or_group: composer.text(each) for each in map(composer.parsed, own)}
        name, resolved = composer.compose(job, own, number, folder_name(values))
        entries.append(Entry(name, values, own))
        with entries[-1].checking():
            jobs.append(Job.from_config(resolved, out / name, alone=False, built=built))
    shared = [text for index, text in enumerate(overrides[0]) if index not in swept]
    command = _command_for_one(shared, entries[0], jobs[0], loader, config)
    callbacks = JobCallbacks(hydra_context, task_function, composer, overrides)

    # torch is slow to import, so mistakes come first
    from neuroevo.jobs.sweep.runner import run_sweep

    return run_sweep(
        Sweep(out, command, entries),
        jobs,
        OmegaConf.select(config, "cluster.address"),
        callbacks if config.hydra.callbacks else None,
    )


def _with_named_options(override: Override, loader: ConfigLoader) -> str:
    """A group's options in quotes: Hydra would take the option 1 for a number, and refuse it."""
    if loader.get_group_options(override.key_or_group) and _choices(override):
        swept = override.is_sweep_override()
        options = override.sweep_iterator(Transformer.str) if swept else [str(override.value())]
        names = [str(option).strip("'\"") for option in options]
        if any(name.isdigit() for name in names):
            return f"{override.get_key_element()}={','.join(map(quoted, names))}"
    return str(override.input_line)


def _expanded(overrides: list[Override]) -> tuple[list[list[str]], list[int]]:
    """Each job's overrides, in Hydra's order, and the places of those that are swept."""
    count = math.prod(map(_choices, overrides))
    require(count > 0, "One of the sweep's ranges is empty, so it has no jobs.")
    require(count <= MAX_JOBS, f"A sweep takes at most {MAX_JOBS:,} jobs. Split this one.")
    (jobs,) = BasicSweeper.split_arguments(overrides, None)
    last = {override.get_key_element(): override for override in overrides}
    return jobs, [index for index, each in enumerate(last.values()) if each.is_sweep_override()]


def _command_for_one(
    shared: Sequence[str], entry: Entry, job: Job, loader: ConfigLoader, config: DictConfig
) -> list[str]:
    """The arguments that, with a job's own overrides, run that job alone."""
    state: Any = OmegaConf.to_container(config.hydra)
    overrides = [text for text in shared if not re.match(r"\+*(out=|hydra[./]|cluster\.)", text)]
    overrides += [text for text in state["overrides"]["hydra"] if "hydra.searchpath=" in text]
    name = state["job"]["config_name"]
    flags = [] if name == "train" else ["--config-name", name]
    for source in state["runtime"]["config_sources"]:
        if source["provider"] == "command-line":
            flags += ["--config-dir", source["path"]]
        elif source["provider"] == "main" and Path(source["path"]) != CONF:
            flags += ["--config-path", source["path"]]
    if flags:  # the user's config may itself ask for a sweep, its folder or a cluster
        alone: Any = OmegaConf.to_container(
            loader.load_configuration(name, [*overrides, *entry.overrides], RunMode.RUN)
        )
        if alone["hydra"]["mode"] == RunMode.MULTIRUN:
            overrides.append("hydra.mode=RUN")
        if alone.get("cluster", {}).get("address"):
            overrides.append("cluster.address=null")
        if "${now:" not in str(alone["out"]):
            overrides.append("++out=outputs/${now:%Y-%m-%d_%H-%M-%S_%f}")
    if job.file and any(text.startswith("file=") for text in overrides):
        overrides = [str(job.file.absolute()), *(t for t in overrides if not t.startswith("file="))]
    return overrides + flags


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
