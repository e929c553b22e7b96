"""Each job's config, in a fraction of the 100 ms that Hydra takes to compose one.

Hydra composes once for each combination of the overrides that are not plain values. Plain values
are then set in a copy. A config that refers to Hydra's own state is left to Hydra altogether.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import cache
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, OverrideType
from omegaconf import DictConfig, OmegaConf, open_dict

from neuroevo.cli.hydra_app import resolved, was_typed
from neuroevo.cli.overrides import without_interpolation
from neuroevo.errors import require

_NEEDS_HYDRA = re.compile(r"\$\{\s*\.*(hydra|now|out)\b")


class Composer:
    def __init__(self, loader: ConfigLoader, parser: OverridesParser, master: DictConfig) -> None:
        self._loader, self._master = loader, master
        self._parser, self.parsed = parser, cache(self._parse)
        self._template = cache(self._compose_template)
        self._is_plain = cache(self._changes_one_value)
        self._is_group = cache(lambda key: bool(loader.get_group_options(key)))
        raw: Any = OmegaConf.to_container(master.hydra.sweep)
        typed = was_typed("hydra.sweep.subdir", master.hydra.overrides.hydra)
        self._names_are_ours = raw["subdir"] == "${hydra.job.num}" and not typed
        self._out = master.out

    @staticmethod
    def text(override: Override) -> str:
        value = override.value()
        return value if isinstance(value, str) else override.get_value_element_as_str()

    def compose(
        self, overrides: Sequence[str], swept: Sequence[str], number: int, name: str
    ) -> tuple[str, dict[str, Any]]:
        """The job's folder, which is `name` unless the user chose another, and its config."""
        keys = tuple(self.parsed(text).key_or_group for text in overrides)
        plain = [text for text in swept if self._is_plain(text, keys)]
        template = self._template(tuple(text for text in overrides if text not in plain))
        config = dict(template)
        if self._names_are_ours and all(_set(config, self.parsed(text)) for text in plain):
            text = repr(config | {"out": None})
            if "${" not in text and "???" not in text:
                return name, config | {"out": self._out}
            if not _NEEDS_HYDRA.search(text):
                return name, resolved(OmegaConf.create(config | {"out": ""})) | {"out": self._out}
        with self.hydra_job(overrides, number, name) as (name, whole):
            return name, resolved(task_part(whole))

    def _parse(self, text: str) -> Override:
        """Hydra's parser is slow, and a range gives it thousands of whole numbers."""
        if whole := re.fullmatch(r"([\w.]+)=([1-9][0-9]*)", text):
            return replace(self.parsed(f"{whole[1]}=0"), _value=int(whole[2]), input_line=text)
        return self._parser.parse_override(text)

    def _changes_one_value(self, text: str, keys: tuple[str, ...]) -> bool:
        """And whether none of the other overrides, whose `keys` are given, has to do with it."""
        override = self.parsed(text)
        key = override.key_or_group
        others = list(keys)
        others.remove(key)
        return (
            (override.type == OverrideType.CHANGE or _adds_an_option(override))
            and override.package is None
            and not self._is_group(key)
            and not any(f"{key}.".startswith(f"{o}.") and not self._is_group(o) for o in others)
            and not isinstance(override.value(), dict)
        )

    def _compose_template(self, overrides: tuple[str, ...]) -> Any:
        return OmegaConf.to_container(task_part(self._load(overrides)))

    @contextmanager
    def hydra_job(
        self, overrides: Sequence[str], number: int, name: str
    ) -> Iterator[tuple[str, DictConfig]]:
        """The job's folder and whole config, while Hydra's own state is that job's."""
        config = self._load(overrides)
        with open_dict(config):
            config.hydra.job.id = config.hydra.job.num = number
        before = HydraConfig.instance().cfg
        try:
            HydraConfig.instance().set_config(config)
            name = name if self._names_are_ours else str(config.hydra.sweep.subdir)
            folder = os.path.abspath(os.path.join(config.hydra.sweep.dir, name))  # noqa: PTH100, PTH118
            OmegaConf.set_readonly(config.hydra, False)
            config.hydra.runtime.output_dir = without_interpolation(folder)
            HydraConfig.instance().set_config(config)
            yield name, config
        finally:
            HydraConfig.instance().cfg = before

    def _load(self, overrides: Sequence[str]) -> DictConfig:
        config = self._loader.load_sweep_config(self._master, list(overrides))
        job: Any = OmegaConf.to_container(config.hydra.job)
        changes_environment = any(os.environ.get(k) != v for k, v in job["env_set"].items())
        for key, is_set in (("chdir", job["chdir"]), ("env_set", changes_environment)):
            require(
                not is_set,
                f"hydra.job.{key} cannot apply to packed jobs, which share a process. "
                "Leave it out, or add hydra/sweeper=basic to run them one by one.",
            )
        return config


def _adds_an_option(override: Override) -> bool:
    return override.type == OverrideType.ADD and override.key_or_group.startswith(
        "problem.options."
    )


def _set(config: Any, override: Override) -> bool:
    """Change a value that is there already, or add an option, and say whether that was possible."""
    *path, last = override.key_or_group.split(".")
    for key in path:
        if not isinstance(config.get(key), dict):
            return False
        config[key] = dict(config[key])  # jobs share the groups that they leave alone
        config = config[key]
    if isinstance(config.get(last), dict):
        return False
    if (last in config) == _adds_an_option(override):
        return False
    config[last] = override.value()
    return True


def task_part(config: DictConfig) -> DictConfig:
    config = deepcopy(config)
    with open_dict(config):
        del config["hydra"]
    return config
