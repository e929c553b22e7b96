"""Hydra's errors in our words, told apart by their types and by the overrides that were typed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import (
    ConfigCompositionException,
    HydraException,
    MissingConfigException,
    OverrideParseException,
)
from omegaconf import OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException
from yaml import YAMLError

from neuroevo.algorithms import ALGORITHMS
from neuroevo.cli.algorithm_group import algorithm_config
from neuroevo.errors import suggest
from neuroevo.jobs.job import flattened


def explained(
    error: Exception, config_file: Path, overrides: Sequence[str], *, multirun: bool
) -> str | None:
    """None for an error that is not about the config."""
    if isinstance(error, OverrideParseException):
        key = error.override.partition("=")[0]
        return (
            f"Cannot read {error.override}. A list goes in brackets, and each item that has "
            f"other marks in quotes of its own, as in \"{key}='a (b)'\""
        )
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        return f"{group}={name} is not known. {suggest(name, error.options)}"
    if type(error) in (ConfigCompositionException, ValueError):
        for override in OverridesParser.create().parse_overrides(list(overrides)):
            key, cause = override.key_or_group, error.__cause__
            is_group = "/" in key or key == "algorithm" or (config_file.parent / key).is_dir()
            if isinstance(cause, ConfigAttributeError | ConfigKeyError):
                if f"{key}.".startswith(f"{cause.full_key}.") and not override.is_add():
                    return _unknown_key(key, config_file)
            elif override.is_sweep_override():
                if not multirun and isinstance(error, HydraException):
                    return (
                        f"{override.input_line} has several values. "
                        "Add -m to sweep them, or put a list in brackets."
                    )
            elif is_group and not (
                override.is_delete() or isinstance(override.value(), str | list)
            ):
                return f"{key} is a group, which takes a name: see --help."
    if isinstance(error, HydraException | OmegaConfBaseException | YAMLError):
        paragraph = str(error).split("\n\n")[0]
        has_details = isinstance(error, OmegaConfBaseException)  # for debugging, after line 1
        return " ".join((paragraph.partition("\n")[0] if has_details else paragraph).split())
    return None


def _unknown_key(key: str, config_file: Path) -> str:
    conf, root = config_file.parent, _loaded(config_file)
    groups = [name for entry in root.pop("defaults") if isinstance(entry, dict) for name in entry]
    owners: dict[str, list[str]] = {}
    variants = {("problem", file.stem): _loaded(file) for file in conf.glob("problem/*.yaml")}
    variants |= {("algorithm", name): algorithm_config(name) for name in ALGORITHMS}
    for (group, option), config in sorted(variants.items()):
        for name in flattened({group: config.get(group, config)}) if group in groups else ():
            owners.setdefault(name, []).append(f"{group}={option}")
    if key.startswith(("problem.options.", "class_weight.")):
        return f"Add {key} with a plus before it, as in +{key}=VALUE"
    if key in owners:
        return (
            f"{key} is a setting of {' or '.join(owners[key])} only. Choose that, or leave it out."
        )
    known = [*owners, *flattened(root), *(group for group in groups if "/" not in group)]
    inner = [name for name in known if name.endswith(f".{key}")]
    return f"There is no setting {key}. {suggest(inner[0] if inner else key, known, shown=8)}"


def _loaded(file: Path) -> Any:
    return OmegaConf.to_container(OmegaConf.load(file))
