"""The problems that `problem=` names, checked as they arrive. Importing this is quick."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from neuroevo.data.problems import load_problem
from neuroevo.data.problems.config import AR, Series, System, Table
from neuroevo.data.tables import ReadOptions
from neuroevo.errors import require, require_choice, require_flag, require_integer
from neuroevo.own_code import imported, is_dotted
from neuroevo.problems import Problem
from neuroevo.simulators import SIMULATORS

MAX_IN_GYM = 1_000_000  # episodes, and steps in each


@dataclass
class Function:
    """The user's function of candidates `[count, genes]`, which also gets `options` by name."""

    name: str = "function"
    function: Any = None
    genes: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    noisy: bool = False
    validation: Any = None
    repeats: int = 64

    def __post_init__(self) -> None:
        require(
            self.function is not None and self.genes is not None,
            "Name your function and its number of genes, as in problem.function=mine.rastrigin "
            "problem.genes=30",
        )
        require_integer("problem.genes", self.genes, 1)
        require_integer("problem.repeats", self.repeats, 1)
        require_flag("problem.noisy", self.noisy)
        self.options = checked_options(self.options)
        self.function = imported("problem.function", self.function)
        if self.validation is not None:
            self.validation = imported("problem.validation", self.validation)


@dataclass
class Simulator:
    """A simulator, or the name or class of one, which then gets `options` by name."""

    name: str = "simulator"
    simulator: Any = None
    options: Mapping[str, Any] = field(default_factory=dict)
    episodes: int = 32
    test_episodes: int | None = None
    memory: int = 0
    validation: Any = None

    def __post_init__(self) -> None:
        require(
            self.simulator is not None,
            "Name a simulator, as in problem.simulator=mine.Heater, or one of "
            f"{', '.join(SIMULATORS)}.",
        )
        require_integer("problem.episodes", self.episodes, 1)
        self.options = checked_options(self.options)
        for key in ("simulator", "validation"):
            if is_dotted(value := getattr(self, key)):
                setattr(self, key, imported(f"problem.{key}", value))
            elif isinstance(value, str):
                require_choice(f"problem.{key}", value, SIMULATORS)


@dataclass
class Gym:
    """A Gymnasium environment. `options` go to `gymnasium.make`."""

    name: str = "gym"
    env: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    episodes: int = 2
    test_episodes: int = 50
    steps: int | None = None

    def __post_init__(self) -> None:
        require(isinstance(self.env, str), "Name an environment, as in problem.env=CartPole-v1")
        self.options = checked_options(self.options)
        for key in ("episodes", "test_episodes", *["steps"] * (self.steps is not None)):
            require_integer(f"problem.{key}", getattr(self, key), 1, MAX_IN_GYM)


class Kind(NamedTuple):
    config: type[Any]
    problem: str  # the class, by name, since it needs torch
    has_rows: bool = False


_ON_ROWS = "neuroevo.problems.datasets:DatasetProblem"
PROBLEMS = {
    "ar": Kind(AR, _ON_ROWS, has_rows=True),
    "series": Kind(Series, _ON_ROWS, has_rows=True),
    "table": Kind(Table, _ON_ROWS, has_rows=True),
    "system": Kind(System, "neuroevo.problems.systems:SystemProblem", has_rows=True),
    "function": Kind(Function, "neuroevo.problems.functions:FunctionProblem"),
    "simulator": Kind(Simulator, "neuroevo.problems.policies:SimulatorProblem"),
    "gym": Kind(Gym, "neuroevo.problems.policies:GymProblem"),
}


def problem_class(name: str) -> Any:
    """A run on arrays has a name of its own, and is drawn as a table is."""
    return resolve_name(PROBLEMS.get(name, PROBLEMS["table"]).problem)


def load(config: Any, file: Path | None, reading: ReadOptions, warm_start: Path | None) -> Problem:
    if PROBLEMS[config.name].has_rows:
        source = load_problem(config, file, reading)  # first, so that its mistakes show at once
    else:
        require(file is None, f"problem={config.name} reads no file. Leave {file} out.")
        source = config
    problem: Problem = problem_class(config.name)(source, warm_start)
    return problem


def checked_options(options: Any) -> dict[str, Any]:
    require(
        options is None
        or (isinstance(options, Mapping) and all(isinstance(key, str) for key in options)),
        f"problem.options={options} must be values by name, as in +problem.options.scale=2",
    )
    return dict(options or {})
