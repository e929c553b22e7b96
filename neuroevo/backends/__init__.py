"""The interface that backends share, and the choice between them."""

import warnings
from functools import cache
from importlib.util import find_spec
from subprocess import CalledProcessError
from typing import Any, Protocol, runtime_checkable

import torch
from torch import Tensor

from neuroevo.backends.bmm import Bmm
from neuroevo.errors import require
from neuroevo.networks.custom import CustomTopology
from neuroevo.state import (
    Descent,
    Headcounts,
    Learners,
    Operators,
    Population,
    Progress,
    Rates,
    Runs,
    Task,
)

FEWEST_GENES_FOR_KERNELS = 100  # with the user's own scoring: fewer do not repay loading them


class Backend(Protocol):
    """The steps that touch every gene."""

    name: str
    task: Task

    def __init__(self, task: Task) -> None: ...

    def score(self, genomes: Tensor, dataset: Tensor, *, validation: bool = False) -> Tensor:
        """The losses `[runs, individuals]`, each run on its data set; +inf where not finite."""

    def breed(
        self, genomes: Tensor, parents: Tensor, keys: Tensor, operators: Operators, rates: Rates
    ) -> Tensor:
        """Children, as `operators.variation.breed` defines them."""

    def noise(self, seed: Tensor, generation: Tensor, count: int, genes: int, law: str) -> Tensor:
        """Random numbers, as `operators.sampling.noise` defines them."""

    def descend(
        self, learners: Learners, descent: Descent, key: Tensor, dataset: Tensor
    ) -> Learners:
        """Gradient steps, as `operators.descent.descend` defines them."""


@runtime_checkable
class RunsGenerations(Protocol):
    """A backend that can take a GA through whole generations without coming back to Python."""

    def run_generations(
        self,
        operators: Operators,
        counts: Headcounts,
        rates: Rates,
        runs: Runs,
        population: Population,
        progress: Progress,
        history: Tensor,
    ) -> None:
        """Update `population` and `progress` in place, and fill `history[run, generation]`."""


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda":
        found = torch.cuda.device_count()
        require(
            (device.index or 0) < found,
            f"device={name} is not there: torch {torch.__version__} sees {found} CUDA devices. "
            "Use device=auto or device=cpu.",
        )
    return device


class KernelsAndBmm(Bmm):
    """For the user's loss, module or fitness: kernels make the genomes, and torch scores them."""

    name = "fused+bmm"

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        fused = _fused(task.train.inputs)
        self.breed, self.noise = fused.breed, fused.noise


def choose_backend(name: str, task: Task) -> Backend:
    """The named backend or, for `auto`, the fastest one for the task's device and dtype."""
    inputs = task.train.inputs
    custom = task.own_loss or isinstance(task.topology, CustomTopology)
    slight = custom and name == "auto" and task.topology.genes < FEWEST_GENES_FOR_KERNELS
    if name == "bmm" or slight or inputs.dtype != torch.float32:
        return Bmm(task)
    if inputs.is_cuda and (obstacle := cuda_obstacle(inputs.device)):
        require(name == "auto", f"backend=fused cannot run: {obstacle}. Use backend=bmm.")
        warnings.warn(f"CUDA runs on backend=bmm, which is slower: {obstacle}.", stacklevel=2)
        return Bmm(task)
    return KernelsAndBmm(task) if custom else _fused(inputs)(task)


@cache
def cuda_obstacle(device: torch.device) -> str | None:
    """What keeps the fused kernels from running on this card, if anything."""
    if find_spec("triton") is None:
        return "Triton is not installed (on Linux, run: pip install triton)"
    if torch.cuda.get_device_capability(device) < (8, 0):
        return "Triton needs a card of compute capability 8.0 or later"
    import triton

    try:
        triton.runtime.driver.active.get_current_target()  # builds Triton's launcher
    except (RuntimeError, OSError, CalledProcessError):
        return "Triton could not start (it needs a C compiler and Python's headers)"
    return None


def _fused(inputs: Tensor) -> Any:
    """The fused backend's class. Numba and Triton are slow to import."""
    if inputs.is_cuda:
        from neuroevo.backends.cuda import FusedCuda

        return FusedCuda
    from neuroevo.backends.cpu import FusedCpu

    return FusedCpu
