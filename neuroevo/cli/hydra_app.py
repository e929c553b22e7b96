"""Runs a Hydra application on arguments as people type them, with errors that they can read."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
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

_OVERRIDE = re.compile(r"~[\w./@]+|[+~]{0,2}[\w./@]+=.*", re.DOTALL)
_FLAGS_WITH_A_VALUE = frozenset(
    "--cfg -c --package -p --config-path -cp --config-name -cn --config-dir -cd --info -i".split()  # noqa: SIM905
)
_PLAIN_WORDS = re.compile(r"[^,\[\]{}'\"$\\]*[^\x00-\x7f][^,\[\]{}'\"$\\]*")


class _Escape(BaseException):
    """Carries an error past Hydra, which would print a job's overrides before it."""


def split_arguments(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Hydra's flags, and overrides in which FILE and `out=` are quoted to mean what was typed."""
    flags, overrides, files = [], [], []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        key, _, value = argument.partition("=")
        if argument.startswith("-") or before in _FLAGS_WITH_A_VALUE:
            flags.append(argument)
        elif key == "out":
            require(value, "out= needs the name of a folder.")
            out = Path(value).expanduser()
            for path in (out, *out.parents):
                require(not path.is_file(), f"{path} is a file, not a folder. Choose another out=.")
            overrides.append(f"out={quoted(str(out))}")
        elif not _OVERRIDE.fullmatch(argument) or os.path.isfile(argument):  # noqa: PTH113
            files.append(argument)
        elif re.fullmatch(r"[\d,]+", value) and (CONF / key).is_dir():  # a group takes no numbers
            overrides.append(f"{key}={','.join(map(quoted, value.split(',')))}")
        elif _PLAIN_WORDS.fullmatch(
            value
        ):  # such as a column called año, which the grammar refuses
            overrides.append(f"{key}={quoted(value)}")
        else:
            overrides.append(argument)
    require(
        len(files) <= 1,
        f"Expected one file and then key=value pairs, but got {' and '.join(files)}. "
        "Quote a name that has spaces, and put none around =.",
    )
    return flags, [f"file={quoted(file)}" for file in files] + overrides


def quoted(text: str) -> str:
    return QuotedString(without_interpolation(text), Quote.single).with_quotes()


def without_interpolation(text: str) -> str:
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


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
    out, alone = Path(state.runtime.output_dir), state.mode == RunMode.RUN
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
        key, _, value = error.override.partition("=")
        return (
            f"Cannot read {error.override}. A list goes in brackets, and text with brackets or "
            f"other marks in two pairs of quotes: \"{key}='{value}'\""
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
