"""The choice of a device, and of the backend that does the work on it."""

import re
import warnings
from functools import cache
from importlib.util import find_spec
from subprocess import CalledProcessError

import torch

from neuroevo.backends.bmm import Backend, Score
from neuroevo.errors import require
from neuroevo.tasks import Task

__all__ = ["Backend", "Score", "choose_backend", "choose_device"]

FEWEST_GENES_FOR_KERNELS = 100  # with the user's own scoring: fewer do not repay loading Triton


def choose_device(name: str) -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    device, found = torch.device("cuda" if name == "auto" else name), torch.cuda.device_count()
    require(
        (device.index or 0) < found,
        f"device={name} is not there: torch {torch.__version__} sees {found} CUDA devices. "
        "Use device=auto or device=cpu.",
    )
    if not _is_built_for(device):
        cause = (
            f"torch {torch.__version__} has no code for the {torch.cuda.get_device_name(device)}. "
            "Install a build of torch that has"
        )
        require(name == "auto", f"device={name} cannot run: {cause}, or use device=cpu.")
        warnings.warn(f"Running on the CPU: {cause}.", stacklevel=1)
        return torch.device("cpu")
    return device


def choose_backend(name: str, task: Task, *, for_set: bool = False) -> Backend:
    """The named backend or, for `auto`, the fastest one for the task's device and dtype.

    One that is `for_set` has any kernels that keep a front or an archive.
    """
    single = task.dtype == torch.float32
    if name == "bmm":
        return Backend(task)
    # Only float32 has kernels for networks, and in torch's ops they are too many to record.
    if task.device.type != "cuda" and (single or not (task.is_network and task.capturable)):
        from neuroevo.backends.cpu import FusedCpu  # Numba and Triton are slow to import
        from neuroevo.backends.cpu.sets import FusedCpuForSets

        return (FusedCpuForSets if for_set else FusedCpu)(task)
    slight = name == "auto" and task.genes < FEWEST_GENES_FOR_KERNELS and not task.can_be_replayed()
    if not single or slight:
        return Backend(task)
    if obstacle := cuda_obstacle(task.device):
        require(name == "auto", f"backend=fused cannot run: {obstacle}. Use backend=bmm.")
        warnings.warn(f"CUDA runs on backend=bmm, which is slower: {obstacle}.", stacklevel=2)
        return Backend(task)
    from neuroevo.backends.cuda import FusedCuda

    return FusedCuda(task)


@cache
def cuda_obstacle(device: torch.device) -> str | None:
    """What keeps the fused kernels from running on this card, if anything."""
    if torch.version.hip:
        return "the kernels are written for NVIDIA's cards, not for ROCm"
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


def _is_built_for(device: torch.device) -> bool:
    """Machine code serves later cards of its own generation, and PTX serves all later ones."""
    targets = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    card = torch.cuda.get_device_capability(device)
    return not targets or any(  # ROCm's targets have other names
        (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor in targets
    )
