"""Which runs evolve together, and whether they fit in memory."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import psutil
import torch

from neuroevo.backends import choose_device
from neuroevo.errors import require
from neuroevo.settings import Settings
from neuroevo.state import ceil_div

if TYPE_CHECKING:
    from neuroevo.engine.runs import Run

# A generation holds its parents and children, their union, the survivors and a snapshot.
COPIES = 3
BOOKKEEPING = 400  # bytes per individual for keys, ranks and losses
# A CPU gains nothing from a larger pack, and a smaller one is finished and saved sooner.
CPU_PACK_BYTES = 1 << 27
CUDA_PACK_RUNS = 1024  # fill a card, and their files are written while the next ones evolve
CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")  # psutil sees the host's


def require_room(run: "Run") -> None:
    """Refuse a run that cannot fit before anything is allocated."""
    settings, genes = run.settings, run.instance.genes
    algorithm, room = settings.algorithm, _memory(settings.device)
    needed = _needs(settings, genes, algorithm.restarts)
    population = algorithm.restarted(algorithm.restarts).population
    fits = algorithm.population * room // needed
    remedy = f"algorithm.population={fits} or less, or " if fits >= 2 else ""
    remedy += "fewer algorithm.restarts, or " if algorithm.restarts else ""
    require(
        needed <= room,
        f"{population:,} individuals of {genes:,} genes need about {needed / 1e9:,.1f} GB, and the "
        f"device has {room / 1e9:,.1f} GB. Use {remedy}fewer genes, as with a smaller "
        "network.hidden.",
    )


def packs(runs: Sequence["Run"], at_least: int = 1) -> list[list[int]]:
    """Indices of the runs that evolve together, in `at_least` packs if there are enough runs."""
    by_shape: dict[Hashable, list[int]] = defaultdict(list)
    for index, run in enumerate(runs):
        by_shape[run.shape].append(index)
    found = []
    for alike in by_shape.values():
        most = pack_size([runs[index].settings for index in alike], runs[alike[0]].instance.genes)
        most = min(most, ceil_div(len(runs), at_least))
        size = ceil_div(len(alike), ceil_div(len(alike), most))  # even packs
        found += [alike[first : first + size] for first in range(0, len(alike), size)]
    return found


def pack_size(alike: Sequence[Settings], genes: int, restarts: int = 0) -> int:
    """The most runs of this shape in one pack, after that many restarts."""
    device, needed = alike[0].device, max(_needs(each, genes, restarts) for each in alike)
    if choose_device(device).type != "cuda":
        return max(1, CPU_PACK_BYTES // needed)
    return max(1, min(_memory(device) // 2 // needed, CUDA_PACK_RUNS))


def _needs(settings: Settings, genes: int, restarts: int) -> int:
    """In bytes."""
    algorithm, number = settings.algorithm.restarted(restarts), np.dtype(settings.dtype).itemsize
    others = algorithm.check_size(genes, _memory(settings.device) // number)
    return algorithm.individuals() * (COPIES * genes * number + BOOKKEEPING) + others * number


@cache
def _memory(device_name: str) -> int:
    device = choose_device(device_name)
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    allowance = CONTAINER_MEMORY.read_text().strip() if CONTAINER_MEMORY.exists() else "max"
    total = int(psutil.virtual_memory().total)
    return min(total, int(allowance)) if allowance.isdecimal() else total
