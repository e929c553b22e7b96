"""Search algorithms, one per file. Each is a named tuple of settings with pure methods."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

from torch import Tensor

from neuroevo.algorithms.cmaes import CovarianceAdaptation
from neuroevo.algorithms.de import DifferentialEvolution
from neuroevo.algorithms.ga import GeneticAlgorithm
from neuroevo.algorithms.hybrid import HybridAlgorithm
from neuroevo.algorithms.islands import IslandAlgorithm
from neuroevo.algorithms.pgpe import ParameterExploration
from neuroevo.backends import Backend
from neuroevo.operators.variation import pick
from neuroevo.settings import GA, AlgorithmSettings
from neuroevo.state import Runs, Task

# A flat named tuple of tensors, among them `genomes` and their `losses`, the best first.
# An algorithm that never reads its genomes again can leave them where they lie, and add `order`.
State: TypeAlias = Any

BY_NAME: dict[str, Any] = {
    "ga": GeneticAlgorithm,
    "hybrid": HybridAlgorithm,
    "de": DifferentialEvolution,
    "cmaes": CovarianceAdaptation,
    "pgpe": ParameterExploration,
}


class Algorithm(Protocol):
    """`start` and `ask` return genomes to score, and notes that `init` and `tell` get back."""

    @property
    def capturable(self) -> bool:
        """Whether a step can be replayed as a CUDA graph."""

    @property
    def state_type(self) -> type[State]: ...

    @property
    def rivals(self) -> int:
        """How many of the best parents `tell` may compare with children."""

    def start(self, seed: Tensor, genes: int, known: Tensor | None) -> tuple[Tensor, Any]:
        """Generation 0, which includes the `known` genomes, `[count, genes]`."""

    def init(self, genomes: Tensor, losses: Tensor, notes: Any) -> State: ...

    def ask(
        self, state: State, runs: Runs, generation: Tensor, backend: Backend
    ) -> tuple[Tensor, Any]: ...

    def tell(self, state: State, genomes: Tensor, losses: Tensor, notes: Any) -> State: ...

    def evaluations(self) -> Tensor:
        """How many of the asked genomes, from the first on, each run uses."""


def by_rank(state: State, stride: int) -> Tensor:
    """The best genome, and then every `stride`th."""
    if hasattr(state, "order"):
        return pick(state.genomes, state.order[:, ::stride])
    return state.genomes[:, ::stride]


def in_order(state: State) -> State:
    """`state`, with its genomes where their `losses` are."""
    if not hasattr(state, "order"):
        return state
    return state._replace(genomes=by_rank(state, 1), order=state.order.sort().values)


def pack_algorithm(runs: Sequence[AlgorithmSettings], task: Task, dataset: Tensor) -> Algorithm:
    """Runs whose settings have one `shape()`, with their numbers as tensors."""
    first = runs[0]
    if isinstance(first, GA) and (first.islands > 1 or first.adaptive):
        return IslandAlgorithm.pack(runs, task, dataset)  # type: ignore[arg-type]
    return BY_NAME[first.name].pack(runs, task, dataset)
