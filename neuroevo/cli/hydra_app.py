"""The adapter between our command line and `hydra.main`, which expects to own the process."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from neuroevo.cli.hydra_errors import explained
from neuroevo.errors import UserError

_PACKAGE = Path(__file__).parents[1]
# A wheel holds conf/ inside the package, and a checkout beside it.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
# Alone, it would refuse a group's options that are numbers, as in scheme=glob(*).
_BASIC_SWEEPER = {
    "_target_": "hydra_plugins.neuroevo_sweeper.PackedSweeper",
    "packs": False,
    "max_batch_size": None,
    "params": None,
}


class _Escape(BaseException):
    """Carries an error past Hydra, which would print a job's overrides before it."""


def launch(
    task: Callable[[DictConfig], Any], config: str, flags: list[str], overrides: list[str]
) -> None:
    Plugins.instance()  # stores Hydra's basic sweeper, which ours then stands before
    ConfigStore.instance().store("basic", _BASIC_SWEEPER, "hydra/sweeper")
    app = hydra.main(config_path=str(CONF), config_name=config, version_base="1.3")(task)
    try:
        with _as_hydras_process([*overrides, *flags]):
            app()
    except Exception as error:
        multirun = not {"-m", "--multirun", "hydra.mode=MULTIRUN"}.isdisjoint(flags + overrides)
        if message := explained(error, CONF / f"{config}.yaml", overrides, multirun=multirun):
            raise UserError(message) from None
        raise


@contextmanager
def _as_hydras_process(arguments: list[str]) -> Iterator[None]:
    """Hydra reads `sys.argv`, and unless told otherwise prints errors itself and exits."""
    before, sys.argv = sys.argv, ["neuroevo", *arguments]
    try:
        with env_override({"HYDRA_FULL_ERROR": "1"}):
            yield
    except _Escape as escape:
        raise escape.args[0] from None
    finally:
        sys.argv = before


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
