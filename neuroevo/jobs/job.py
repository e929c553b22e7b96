"""A resolved config as checked dataclasses. Importing this does not import torch."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from neuroevo.data.problems import load_problem
from neuroevo.data.problems.config import PROBLEMS, Problem
from neuroevo.data.tables import ReadOptions
from neuroevo.errors import UserError, require, require_choice, require_number, suggest
from neuroevo.settings import ALGORITHMS, Network, Settings, Stop

if TYPE_CHECKING:
    from neuroevo.data.problems.dataset import Dataset

Section = TypeVar("Section")


@dataclass(frozen=True)
class Job:
    settings: Settings
    problem: Problem
    file: Path | None
    reading: ReadOptions
    out: Path
    tensorboard: bool
    plots: bool
    checkpoint_seconds: float
    config: dict[str, Any]
    warm_start: Path | None = None

    @classmethod
    def from_config(cls, config: Mapping[str, Any], out: Path, *, alone: bool = True) -> Self:
        """Keys that a user added at the top level are kept; those added inside a group are not."""
        for key in ("tensorboard", "plots"):
            value = config.get(key, True)
            valid = isinstance(value, bool) or (key, value) == ("plots", "auto")
            require(valid, f"{key}={value} must be true or false.")
        require_number("checkpoint_seconds", config.get("checkpoint_seconds"), 0)
        sections = {
            "network": section(Network, "network", config),
            "algorithm": _variant(ALGORITHMS, "algorithm", config),
            "stop": section(Stop, "stop", config),
        }
        paths = {
            key: Path(str(config[key])).expanduser()
            for key in ("file", "warm_start")
            if config.get(key) is not None
        }
        return cls(
            settings=Settings(**keys_of(Settings, config) | sections),
            problem=_variant(PROBLEMS, "problem", config),
            file=paths.get("file"),
            reading=ReadOptions(**keys_of(ReadOptions, config)),
            out=out,
            tensorboard=config.get("tensorboard", True),
            plots=alone if config.get("plots", "auto") == "auto" else config["plots"],
            checkpoint_seconds=config["checkpoint_seconds"],
            config={**config, "out": str(out)}
            | {key: str(p.absolute()) for key, p in paths.items()},
            warm_start=paths.get("warm_start"),
        )

    def load(self) -> "Dataset":
        return load_problem(self.problem, self.file, self.reading)

    @cached_property
    def hyperparameters(self) -> dict[str, Any]:
        return flattened(asdict(self.settings) | {"problem": asdict(self.problem)})

    @cached_property
    def identity(self) -> dict[str, Any]:
        """What must stay the same for a run to go on. It may move, and it may stop later."""
        free = ("stop", "device", "backend")
        return {
            key: value
            for key, value in self.hyperparameters.items()
            if key.split(".")[0] not in free
        }


def flattened(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested mappings as one with dotted keys, and tuples as lists, as JSON would have them."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = list(value) if isinstance(value, tuple) else value
    return flat


def keys_of(kind: Any, config: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for key in fields(kind):
        if key.init and key.name in config:
            value = config[key.name]
            is_count = key.type in (int, int | None) and isinstance(value, float)  # as 1e4 is
            values[key.name] = int(value) if is_count and value.is_integer() else value
    return values


def section(kind: type[Section], name: str, config: Mapping[str, Any]) -> Section:
    values, known = _mapping(name, config), [key.name for key in fields(kind)]  # type: ignore[arg-type]
    for key in values:
        if key not in known:
            whose = f" for {name}={values['name']}" if "name" in values.keys() & known else ""
            raise UserError(f"There is no setting {name}.{key}{whose}. {suggest(key, known)}")
    return kind(**keys_of(kind, values))


def _variant(kinds: Mapping[str, Any], name: str, config: Mapping[str, Any]) -> Any:
    chosen = _mapping(name, config).get("name")
    require_choice(name, chosen, kinds)
    return section(kinds[str(chosen)], name, config)


def _mapping(name: str, config: Mapping[str, Any]) -> Mapping[str, Any]:
    values = config.get(name, {})
    require(
        isinstance(values, Mapping),
        f"{name} is a group of settings, so {name}={values} means nothing. Set {name}.KEY=VALUE.",
    )
    return values
