"""The settings of each problem, checked as they arrive from YAML or the command line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from neuroevo.errors import is_number, require, require_choice, require_integer, require_number

MAX_LAGS = 10_000
MAX_POINTS = 10_000_000
MAX_MEMBERS, MAX_WARM_UP, MAX_ORDER = 256, 500, 16
TASKS = ("auto", "regression", "classification")


@dataclass
class AR:
    """The signal x(n) = Σ coefficients[k] · x(n−1−k) + N(0, noise²), which starts at `initial`."""

    name: str = "ar"
    coefficients: Sequence[float] = (0.51, 0.05, -0.34, -0.01, 0.01, 0.01)
    initial: Sequence[float] = (-1.0, 3.0, 6.0, -1.0, -4.0, -3.0)
    points: int = 100
    noise: float = 1.0
    seed: int = 0
    lags: int = 6
    validation: float = 0.0
    test: float = 0.0

    def __post_init__(self) -> None:
        self.coefficients = _numbers("coefficients", self.coefficients)
        self.initial = _numbers("initial", self.initial)
        order = len(self.coefficients)
        require(
            len(self.initial) == order,
            f"problem.initial has {len(self.initial)} values but problem.coefficients has "
            f"{order}. Give one starting value per coefficient.",
        )
        require_integer("problem.lags", self.lags, 1, MAX_LAGS)
        require_integer("problem.points", self.points, max(order, self.lags) + 1, MAX_POINTS)
        require_integer("problem.seed", self.seed, 0, 2**63 - 1)
        require_number("problem.noise", self.noise, 0)
        _check_shares(self.validation, self.test)


@dataclass
class Series:
    """Predict one column from its own last `lags` values, and from the present and as many
    past values of any `inputs`."""

    name: str = "series"
    target: str | None = None
    lags: int = 12
    validation: float = 0.15
    test: float = 0.15
    split_column: str | None = None
    time: str | None = None
    inputs: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.target = _column("target", self.target)
        self.split_column = _column("split_column", self.split_column)
        self.time = _column("time", self.time)
        self.inputs = column_names("problem.inputs", self.inputs, may_be_empty=True) or ()
        require_integer("problem.lags", self.lags, 1, MAX_LAGS)
        _check_shares(self.validation, self.test)


@dataclass
class Table:
    """Predict one or several columns from the others. `seed` shuffles the rows into splits."""

    name: str = "table"
    target: str | Sequence[str] | None = None
    inputs: Sequence[str] | None = None
    task: str = "auto"
    validation: float = 0.15
    test: float = 0.15
    split_column: str | None = None
    weight: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        self.target = column_names("problem.target", self.target)
        self.inputs = column_names("problem.inputs", self.inputs)
        self.split_column = _column("split_column", self.split_column)
        self.weight = _column("weight", self.weight)
        require_choice("problem.task", self.task, TASKS)
        require_integer("problem.seed", self.seed, 0, 2**63 - 1)
        _check_shares(self.validation, self.test)


@dataclass
class System:
    """Simulate the `target` columns from the `inputs`, and from their own first `warm_up` rows."""

    name: str = "system"
    target: str | Sequence[str] | None = None
    inputs: Sequence[str] | None = None
    time: str | None = None
    validation: float = 0.0
    test: float = 0.0
    split_column: str | None = None
    warm_up: int | None = None
    order: int | None = None
    members: int = 16

    def __post_init__(self) -> None:
        self.target = column_names("problem.target", self.target)
        self.inputs = column_names("problem.inputs", self.inputs, may_be_empty=True)
        self.split_column = _column("split_column", self.split_column)
        self.time = _column("time", self.time)
        require_integer("problem.members", self.members, 1, MAX_MEMBERS)
        for key, most in (("warm_up", MAX_WARM_UP), ("order", MAX_ORDER)):
            if getattr(self, key) is not None:
                require_integer(f"problem.{key}", getattr(self, key), 1, most)
        _check_shares(self.validation, self.test)


Problem = AR | Series | System | Table


def _is_list(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _check_shares(validation: Any, test: Any) -> None:
    for key, share in (("validation", validation), ("test", test)):
        require(
            is_number(share) and 0 <= share < 1,
            f"problem.{key}={share} must be a share of the rows, from 0 to below 1, such as 0.15.",
        )
    require(
        validation + test < 1,
        f"problem.validation={validation} and problem.test={test} leave no rows to train on. "
        "Lower one of them.",
    )


def _numbers(key: str, values: Any) -> tuple[float, ...]:
    require(
        _is_list(values) and len(values) > 0 and all(map(is_number, values)),
        f"problem.{key}={values} must be a list of numbers, such as [0.5,-0.2].",
    )
    return tuple(map(float, values))


def _column(key: str, name: Any) -> str | None:
    """A column's name as text: a column called 2024 arrives as a number."""
    require(
        name is None or isinstance(name, str | int | float),
        f"problem.{key}={name} must be the name of one column.",
    )
    return None if name is None else str(name)


def column_names(key: str, names: Any, may_be_empty: bool = False) -> tuple[str, ...] | None:
    if names is None:
        return None
    listed = names if _is_list(names) else [names]
    require(
        (may_be_empty or len(listed) > 0)
        and all(isinstance(name, str | int | float) for name in listed),
        f"{key}={names} must be a column's name, or a list such as [a,b].",
    )
    return tuple(map(str, listed))
