"""A resolved config as checked dataclasses. Importing this does not import torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from neuroevo.algorithms import ALGORITHMS, Algorithm
from neuroevo.data.tables import ReadOptions
from neuroevo.errors import (
    PLAIN,
    UserError,
    as_plain,
    require,
    require_choice,
    require_number,
    suggest,
)
from neuroevo.jobs.folder import find_model
from neuroevo.own_code import imported, is_dotted, name_of
from neuroevo.problems import Problem
from neuroevo.problems.config import PROBLEMS, load
from neuroevo.settings import Network, Settings, Stop, TorchModule

Section = TypeVar("Section")

# Beside `network` and `algorithm` themselves, these may name the user's own code.
TAKE_CODE = ("loss", "activation", "output", "selection", "crossover", "mutation")


@dataclass(frozen=True)
class Job:
    settings: Settings
    problem: Any  # its settings
    out: Path
    file: Path | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    warm_start: Path | None = None
    tensorboard: bool = True
    plots: bool = True
    checkpoint_seconds: float = 2
    composed: dict[str, Any] | None = None  # the config that it came from, if any

    @classmethod
    def from_config(
        cls,
        config: Mapping[str, Any],
        out: Path,
        *,
        alone: bool = True,
        built: dict[str, Any] | None = None,
    ) -> Self:
        """Keys that a user added at the top level are kept; those added inside a group are not.

        Jobs that are given the same `built` check each distinct group of settings once.
        """
        groups = {} if built is None else built

        def group(kind: type[Any], name: str) -> Any:
            if (key := repr((name, config.get(name, {})))) not in groups:
                groups[key] = section(kind, name, config)
            return groups[key]

        for key in ("tensorboard", "plots"):
            value = config.get(key, True)
            valid = isinstance(value, bool) or (key, value) == ("plots", "auto")
            require(valid, f"{key}={value} must be true or false.")
        require_number("checkpoint_seconds", config.get("checkpoint_seconds"), 0)
        algorithm, problem = (_mapping(key, config).get("name") for key in ("algorithm", "problem"))
        require_choice("problem", problem, PROBLEMS)
        network = config.get("network")
        sections: dict[str, Any] = {
            "network": TorchModule(imported("network", network))
            if is_dotted(network)
            else group(Network, "network"),
            "algorithm": group(algorithm_class(algorithm), "algorithm"),
            "stop": group(Stop, "stop"),
        }
        paths = {
            key: Path(str(config[key])).expanduser()
            for key in ("file", "warm_start")
            if config.get(key) is not None
        }
        return cls(
            settings=Settings(**keys_of(Settings, config) | sections),
            problem=group(PROBLEMS[str(problem)].config, "problem"),
            out=out,
            file=paths.get("file"),
            reading=ReadOptions(**keys_of(ReadOptions, config)),
            warm_start=paths.get("warm_start"),
            tensorboard=config.get("tensorboard", True),
            plots=alone if config.get("plots", "auto") == "auto" else config["plots"],
            checkpoint_seconds=config["checkpoint_seconds"],
            composed={**config, "out": str(out)}
            | {key: str(path.absolute()) for key, path in paths.items()},
        )

    def load(self) -> Problem:
        start = self.warm_start and find_model(self.warm_start)
        return load(self.problem, self.file, self.reading, start)

    @property
    def config(self) -> dict[str, Any]:
        return self.composed or self._described | {"out": str(self.out)}

    @property
    def code(self) -> list[Any]:
        """The user's own, among the settings."""
        settings, kind = self.settings, type(self.settings.algorithm)
        parts = (settings, settings.network, settings.algorithm)
        own = [value for part in parts for value in vars(part).values() if callable(value)]
        return own if kind in ALGORITHMS.values() else [*own, kind]

    @cached_property
    def hyperparameters(self) -> dict[str, Any]:
        return flattened(self._described)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """What must stay the same for a run to go on. It may move, and it may stop later."""
        free, algorithm = ("stop.", "device", "backend"), self.settings.algorithm
        same = {k: v for k, v in self.hyperparameters.items() if not k.startswith(free)}
        usual = {f"algorithm.{key}": described(value) for key, value in algorithm.usual().items()}
        weights = {"class_weight": str(described(self.settings.class_weight))}
        return same | usual | weights | {"keys left to the bounds": list(usual)}

    @cached_property
    def _described(self) -> dict[str, Any]:
        tree: dict[str, Any] = described(self.settings) | {"problem": described(self.problem)}
        return tree | {"algorithm": {"name": self.settings.algorithm.name} | tree["algorithm"]}


def algorithm_class(name: Any) -> type[Algorithm]:
    if not is_dotted(name):
        require_choice("algorithm", name, ALGORITHMS)
        return ALGORITHMS[name]
    kind: type[Algorithm] = imported("algorithm", name)
    require(
        isinstance(kind, type) and issubclass(kind, Algorithm),
        f"algorithm={name} must be a subclass of neuroevo.Algorithm.",
    )
    return kind


def described(value: Any) -> Any:
    """Settings as JSON would have them, with the user's code by its name."""
    if type(value) in PLAIN:
        return value
    if isinstance(value, TorchModule):
        return name_of(value.module)
    if is_dataclass(value) and not callable(value):
        value = {key.name: getattr(value, key.name) for key in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): described(item) for key, item in value.items()}
    if isinstance(value := as_plain(value), tuple):
        return list(map(described, value))
    return value if isinstance(value, str | int | float | None) else name_of(value)


def flattened(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested mappings as one with dotted keys, and tuples as lists."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = list(value) if isinstance(value, tuple) else value
    return flat


def keys_of(kind: Any, config: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for key in fields(kind):
        if key.init and key.name in config:
            value = config[key.name]
            if key.name in TAKE_CODE and is_dotted(value):
                value = imported(key.name, value)
            is_count = key.type in (int, int | None) and isinstance(value, float)  # as 1e4 is
            values[key.name] = int(value) if is_count and value.is_integer() else value
    return values


def section(kind: type[Section], name: str, config: Mapping[str, Any]) -> Section:
    values, known = _mapping(name, config), [key.name for key in fields(kind)]  # type: ignore[arg-type]
    for key in values:
        if key not in known and (name, key) != ("algorithm", "name"):
            whose = f" for {name}={values['name']}" if "name" in values else ""
            raise UserError(f"There is no setting {name}.{key}{whose}. {suggest(key, known)}")
    return kind(**keys_of(kind, values))


def _mapping(name: str, config: Mapping[str, Any]) -> Mapping[str, Any]:
    values = config.get(name, {})
    require(
        isinstance(values, Mapping),
        f"{name} is a group of settings, so {name}={values} means nothing. Set {name}.KEY=VALUE.",
    )
    return values
