"""Runs a Hydra application, with errors that its users can read."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from neuroevo.errors import UserError, require, suggest
from neuroevo.jobs.job import flattened

_PACKAGE = Path(__file__).parents[1]
# A wheel holds conf/ inside the package, and a checkout beside it.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


class _Escape(BaseException):
    """Carries an error past Hydra, which would print a job's overrides before it."""


def launch(
    task: Callable[[DictConfig], Any], config: str, flags: list[str], overrides: list[str]
) -> None:
    app = hydra.main(config_path=str(CONF), config_name=config, version_base="1.3")(task)
    # Hydra reads sys.argv, and unless told otherwise prints errors with their tracebacks.
    with (
        patch.object(sys, "argv", ["neuroevo", *overrides, *flags]),
        patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
    ):
        try:
            try:
                app()
            except _Escape as escape:
                raise escape.args[0] from None
        except (HydraException, OmegaConfBaseException, YAMLError) as error:
            raise UserError(_explained(error, config)) from None
        except ValueError as error:
            require("Config group override" not in str(error), "A group takes a name: see --help.")
            raise


@contextmanager
def hydra_job() -> Iterator[tuple[Path, bool]]:
    """Inside a task: its folder, and whether it runs alone."""
    state = HydraConfig.get()
    runtime: Any = OmegaConf.to_container(state.runtime)  # unresolved: a path may hold ${
    out, alone = Path(runtime["output_dir"]), state.mode == RunMode.RUN
    try:
        yield out, alone
    except (UserError, OSError, OmegaConfBaseException) as error:
        if not was_typed("out", state.overrides.task):
            with suppress(OSError):  # Hydra has already made a folder, which goes if it is empty
                out.rmdir()
        if alone:
            raise _Escape(error) from None
        raise


def was_typed(key: str, overrides: Any) -> bool:
    unresolved: Any = OmegaConf.to_container(overrides)
    return any(override.startswith(f"{key}=") for override in unresolved)


def resolved(config: DictConfig) -> Any:
    return OmegaConf.to_container(config, resolve=True)


def _explained(error: Exception, application: str) -> str:
    message = str(error)
    if isinstance(error, OverrideParseException):
        key = error.override.partition("=")[0]
        return (
            f"Cannot read {error.override}. A list goes in brackets, and each item that has "
            f"other marks in quotes of its own, as in \"{key}='a (b)'\""
        )
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        return f"{group}={name} is not known. {suggest(name, error.options)}"
    if unknown := re.match(r"Could not override '([^']+)'\.\s+To append", message):
        return _unknown_key(unknown[1], application)
    if ambiguous := re.match(r"Ambiguous value for argument '(.+)'", message):
        return (
            f"{ambiguous[1]} has several values. Add -m to sweep them, or put a list in brackets."
        )
    paragraph = message.split("\n\n")[0].split("\n    full_key")[0]
    return " ".join(paragraph.split())


def _unknown_key(key: str, application: str) -> str:
    root = _loaded(CONF / f"{application}.yaml")
    groups = [name for entry in root.pop("defaults") if isinstance(entry, dict) for name in entry]
    owners: dict[str, list[str]] = {}
    variants = {"problem", "algorithm"}.intersection(groups)
    for file in sorted(file for group in variants for file in CONF.glob(f"{group}/*.yaml")):
        group, config = file.parent.name, _loaded(file)
        for name in flattened({group: config.get(group, config)}):
            owners.setdefault(name, []).append(f"{group}={file.stem}")
    if key in owners:
        return (
            f"{key} is a setting of {' or '.join(owners[key])} only. Choose that, or leave it out."
        )
    known = [*owners, *flattened(root), *(group for group in groups if (CONF / group).is_dir())]
    inner = [name for name in known if name.endswith(f".{key}")]
    return f"There is no setting {key}. {suggest(inner[0] if inner else key, known, shown=8)}"


def _loaded(file: Path) -> Any:
    return OmegaConf.to_container(OmegaConf.load(file))
