"""What a run can be told, checked as it is built. Importing this does not import torch."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any

from neuroevo.algorithms import GA, Algorithm
from neuroevo.errors import (
    as_plain_values,
    is_number,
    require,
    require_choice,
    require_flag,
    require_integer,
    require_number,
)
from neuroevo.formulas.activations import ACTIVATIONS, traced_activation
from neuroevo.formulas.losses import ERROR_OF_LOSS

HIDDEN_RULES = {
    "auto": lambda inputs, outputs: round(2 * inputs / 3) + outputs,
    "midway": lambda inputs, outputs: (inputs + outputs + 1) // 2,
    "double": lambda inputs, outputs: 2 * inputs - 1,
}

MAX_LAYERS = 64


@dataclass(frozen=True, kw_only=True)
class Network:
    """A multilayer perceptron. `hidden` lists the layers' sizes, or names a rule of thumb."""

    hidden: Sequence[int] | int | str = "auto"
    activation: str | Callable[[Any], Any] = "tanh"  # a name, or a formula of one number
    output: str | Callable[[Any], Any] = "identity"
    bias: bool = True

    def __post_init__(self) -> None:
        as_plain_values(self)
        if isinstance(self.hidden, str):
            require_choice("network.hidden", self.hidden, HIDDEN_RULES)
        else:
            sizes: Any = self.hidden if isinstance(self.hidden, Sequence) else (self.hidden,)
            for size in sizes:
                require_integer("network.hidden", size, 1)
            require(len(sizes) <= MAX_LAYERS, f"network.hidden takes at most {MAX_LAYERS} layers.")
            object.__setattr__(self, "hidden", tuple(map(int, sizes)))
        for key in ("activation", "output"):
            if callable(function := getattr(self, key)):
                traced_activation(function)
            else:
                require_choice(f"network.{key}", function, ACTIVATIONS)
        require_flag("network.bias", self.bias)

    def build(self, inputs: int, outputs: int) -> Any:
        """The network with these ends, which has `genes`, for `forward` and `Model.from_genome`."""
        return import_module("neuroevo.networks.population").build(self, inputs, outputs)

    def layers(self, inputs: int, outputs: int) -> tuple[int, ...]:
        if isinstance(self.hidden, Sequence) and not isinstance(self.hidden, str):
            return (inputs, *self.hidden, outputs)
        return (inputs, HIDDEN_RULES[str(self.hidden)](inputs, outputs), outputs)


@dataclass(frozen=True)
class TorchModule(Network):
    """Any `torch.nn.Module` from `[rows, inputs]` to `[rows, outputs]`, as the network."""

    module: Any  # or a function that makes one, from the numbers of inputs and outputs


@dataclass(frozen=True, kw_only=True)
class Stop:
    """A run ends at the first generation that meets any of these. None turns one off."""

    generations: Any = "auto"  # 1000, unless there is a budget of evaluations
    evaluations: int | None = None
    target: float | None = None
    patience: int | None = None
    diversity: float | None = None
    converged: bool | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        if self.generations == "auto":
            object.__setattr__(self, "generations", None if self.evaluations else 1000)
        as_plain_values(self)
        for key, least, bits in (
            ("generations", 0, 31),
            ("patience", 1, 31),
            ("evaluations", 1, 62),
        ):
            if isinstance(count := getattr(self, key), float) and count.is_integer():  # as 1e6 is
                object.__setattr__(self, key, count := int(count))
            if count is not None:
                require_integer(f"stop.{key}", count, least, 2**bits - 1)
        require(
            self.target is None or is_number(self.target),
            f"stop.target={self.target} must be a number.",
        )
        for key in ("diversity", "seconds"):
            if getattr(self, key) is not None:
                require_number(f"stop.{key}", getattr(self, key), 0)
        if self.converged is not None:
            require_flag("stop.converged", self.converged)
            object.__setattr__(self, "converged", self.converged or None)
        require(
            any(rule is not None for rule in vars(self).values()),
            "Every stop rule is off, so the run would never end. Set stop.generations.",
        )


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything but the data that decides one run."""

    network: Network = Network()
    algorithm: Algorithm = GA()  # noqa: RUF009
    stop: Stop = Stop()
    loss: str | Callable[..., Any] = "auto"
    batch: int | None = None  # rows that score a generation, drawn anew for each
    scaling: str = "standard"
    start: str = "random"  # or "linear": from the least-squares solution
    class_weight: str | Mapping[Any, float] | None = None  # "balanced", or a weight by class
    seed: int = 0
    device: str = "auto"
    backend: str = "auto"
    dtype: str = "float32"
    precision: str = "full"  # or "fast": a GPU may round more while it searches

    def __post_init__(self) -> None:
        as_plain_values(self)
        require(
            isinstance(self.network, Network),
            "network must be a Network, or a torch module wrapped as TorchModule(module).",
        )
        require(
            isinstance(self.algorithm, Algorithm),
            f"algorithm={self.algorithm!r} must be settings, such as GA() or Hybrid().",
        )
        name = self.algorithm.name
        for rule in ("converged", "target"):
            require(
                not self.algorithm.FINDS_SET or getattr(self.stop, rule) is None,
                f"stop.{rule} is for one loss, and algorithm={name} finds a set. "
                "Use stop.patience.",
            )
        for rule in ("converged", "diversity"):
            require(
                not self.algorithm.HOLDS_MEAN_ONLY or getattr(self.stop, rule) is None,
                f"stop.{rule} watches a population, and algorithm={name} holds only "
                "a mean. Use stop.patience.",
            )
        if not callable(self.loss):
            require_choice("loss", self.loss, ("auto", *ERROR_OF_LOSS))
        if self.batch is not None:
            require_integer("batch", self.batch, 1, 2**31 - 1)
        require_choice("scaling", self.scaling, ("standard", "range", "none"))
        require_choice("start", self.start, ("random", "linear"))
        if isinstance(self.class_weight, Mapping):
            for label, weight in self.class_weight.items():
                require_number(f"class_weight.{label}", weight, 0)
        elif self.class_weight is not None:
            require_choice("class_weight", self.class_weight, ("balanced",))
        require_integer("seed", self.seed, 0, 2**32 - 1)
        require_choice("backend", self.backend, ("auto", "fused", "bmm"))
        require_choice("precision", self.precision, ("full", "fast"))
        require_choice("dtype", self.dtype, ("float32", "float64"))
        require(
            re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(self.device)),
            f"device={self.device} is not known. Choose from auto, cpu, cuda, cuda:N.",
        )
        require(
            (self.backend, self.dtype) != ("fused", "float64"),
            "backend=fused computes in float32. For dtype=float64, use backend=bmm or auto.",
        )

    @property
    def watches_convergence(self) -> bool:
        return bool(self.stop.converged or self.algorithm.restarts)

    def with_defaults(self, **defaults: Any) -> "Settings":
        """With these for the `network`, `algorithm` or `stop`, where the user gave none."""
        left = (key for key in defaults if getattr(self, key) is getattr(Settings, key))
        return replace(self, **{key: defaults[key] for key in left})

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy leaves to `with_defaults` what this one does."""
        own = {k: each for k, each in vars(self).items() if each is not vars(Settings).get(k, ...)}
        return partial(type(self), **own), ()

    def require_no_rows(self) -> None:
        for key in ("loss", "batch", "class_weight"):
            require(
                getattr(self, key) == getattr(Settings, key),
                f"{key} is for rows of data, and this problem has none. Leave it out.",
            )

    def shape(self) -> tuple[object, ...]:
        """Runs can evolve side by side when this is equal; the rest may differ between them."""
        place = (self.device, self.backend, self.dtype, self.precision)
        search = (self.algorithm.shape(), self.watches_convergence)
        return (self.network, *search, self.loss, self.batch, *place)
