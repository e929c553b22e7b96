"""The interface that backends share, and the choice between them."""

import warnings
from functools import cache
from importlib.util import find_spec
from subprocess import CalledProcessError
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor

from neuroevo.backends.bmm import Bmm
from neuroevo.custom import CustomTopology
from neuroevo.errors import require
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


def choose_backend(name: str, task: Task) -> Backend:
    """The named backend or, for `auto`, the fastest one for the task's device and dtype."""
    inputs = task.train.inputs
    custom = task.own_loss or isinstance(task.topology, CustomTopology)
    require(
        name != "fused" or not custom,
        "backend=fused cannot run your own loss, module or fitness. Use backend=auto.",
    )
    if name == "bmm" or custom or inputs.dtype != torch.float32:
        return Bmm(task)
    if inputs.is_cuda:
        return _cuda_backend(name, task)
    from neuroevo.backends.cpu import FusedCpu  # Numba is slow to import

    return FusedCpu(task)


def _cuda_backend(name: str, task: Task) -> Backend:
    if obstacle := cuda_obstacle(task.train.inputs.device):
        require(name == "auto", f"backend=fused cannot run: {obstacle}. Use backend=bmm.")
        warnings.warn(f"CUDA runs on backend=bmm, which is slower: {obstacle}.", stacklevel=3)
        return Bmm(task)
    from neuroevo.backends.cuda import FusedCuda

    return FusedCuda(task)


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
