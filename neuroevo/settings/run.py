"""The network, the stop rules, and the settings of a whole run."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from neuroevo.errors import (
    is_number,
    require,
    require_choice,
    require_integer,
    require_number,
)
from neuroevo.formulas.activations import ACTIVATIONS
from neuroevo.formulas.losses import ERROR_OF_LOSS
from neuroevo.settings.breeding import GA
from neuroevo.settings.common import AlgorithmSettings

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
    activation: str = "tanh"
    output: str = "identity"
    bias: bool = True

    def __post_init__(self) -> None:
        if isinstance(self.hidden, str):
            require_choice("network.hidden", self.hidden, HIDDEN_RULES)
        else:
            sizes: Any = self.hidden if isinstance(self.hidden, Sequence) else (self.hidden,)
            for size in sizes:
                require_integer("network.hidden", size, 1)
            require(len(sizes) <= MAX_LAYERS, f"network.hidden takes at most {MAX_LAYERS} layers.")
            object.__setattr__(self, "hidden", tuple(map(int, sizes)))
        require_choice("network.activation", self.activation, ACTIVATIONS)
        require_choice("network.output", self.output, ACTIVATIONS)
        require(isinstance(self.bias, bool), f"network.bias={self.bias} must be true or false.")

    def layers(self, inputs: int, outputs: int) -> tuple[int, ...]:
        if isinstance(self.hidden, Sequence) and not isinstance(self.hidden, str):
            return (inputs, *self.hidden, outputs)
        return (inputs, HIDDEN_RULES[str(self.hidden)](inputs, outputs), outputs)


@dataclass(frozen=True)
class TorchModule(Network):
    """Any `torch.nn.Module` from `[rows, inputs]` to `[rows, outputs]`, as the network."""

    module: Any


@dataclass(frozen=True, kw_only=True)
class Stop:
    """A run ends at the first generation that meets any of these. None turns one off."""

    generations: int | None = 1000
    target: float | None = None
    patience: int | None = None
    diversity: float | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        for key, least in (("generations", 0), ("patience", 1)):
            if getattr(self, key) is not None:
                require_integer(f"stop.{key}", getattr(self, key), least, 2**31 - 1)
        require(
            self.target is None or is_number(self.target),
            f"stop.target={self.target} must be a number.",
        )
        for key in ("diversity", "seconds"):
            if getattr(self, key) is not None:
                require_number(f"stop.{key}", getattr(self, key), 0)
        require(
            any(rule is not None for rule in vars(self).values()),
            "Every stop rule is off, so the run would never end. Set stop.generations.",
        )


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything but the data that decides one run."""

    network: Network = field(default_factory=Network)
    algorithm: AlgorithmSettings = field(default_factory=GA)
    stop: Stop = field(default_factory=Stop)
    loss: str | Callable[..., Any] = "auto"
    batch: int | None = None  # rows that score a generation, drawn anew for each
    scaling: str = "standard"
    seed: int = 0
    device: str = "auto"
    backend: str = "auto"
    dtype: str = "float32"

    def __post_init__(self) -> None:
        require(
            isinstance(self.network, Network),
            "network must be a Network, or a torch module wrapped as TorchModule(module).",
        )
        require(
            isinstance(self.algorithm, AlgorithmSettings),
            f"algorithm={self.algorithm!r} must be settings, such as GA() or Hybrid().",
        )
        if not callable(self.loss):
            require_choice("loss", self.loss, ("auto", *ERROR_OF_LOSS))
        if self.batch is not None:
            require_integer("batch", self.batch, 1, 2**31 - 1)
        require_choice("scaling", self.scaling, ("standard", "range", "none"))
        require_integer("seed", self.seed, 0, 2**32 - 1)
        require_choice("backend", self.backend, ("auto", "fused", "bmm"))
        require_choice("dtype", self.dtype, ("float32", "float64"))
        require(
            re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(self.device)),
            f"device={self.device} is not known. Choose from auto, cpu, cuda, cuda:N.",
        )
        require(
            (self.backend, self.dtype) != ("fused", "float64"),
            "backend=fused computes in float32. For dtype=float64, use backend=bmm or auto.",
        )

    def shape(self) -> tuple[object, ...]:
        """Runs can evolve side by side when this is equal; the rest may differ between them."""
        place = (self.device, self.backend, self.dtype)
        return (self.network, self.algorithm.shape(), self.loss, self.batch, *place)
