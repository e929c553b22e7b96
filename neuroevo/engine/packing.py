"""Which runs evolve together, and whether they fit in memory."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import torch

from neuroevo.backends import choose_device
from neuroevo.engine.preparation import Run
from neuroevo.errors import require
from neuroevo.settings import CMAES, Settings

# A generation holds its parents and children, their union, the survivors and a snapshot.
COPIES = 3
MATRICES = 8  # that a step of CMA-ES holds at once
BOOKKEEPING = 400  # bytes per individual for keys, ranks and losses
# A CPU gains nothing from a larger pack, and a smaller one is finished and saved sooner.
CPU_PACK_BYTES = 1 << 27
CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")  # psutil sees the host's


def require_room(run: Run) -> None:
    """Refuse a run that cannot fit before anything is allocated."""
    require_room_for(run.settings, run.data.topology.genes)


def require_room_for(settings: Settings, genes: int) -> None:
    (individuals, covariance), room = _needs(settings, genes), _memory(settings.device)
    require(
        covariance <= room // 2,
        f"CMA-ES on {genes:,} weights needs about {covariance / 1e9:,.1f} GB for their covariance, "
        f"and the device has {room / 1e9:,.1f} GB. Use algorithm.separable=true.",
    )
    needed, population = individuals + covariance, settings.algorithm.population
    fits = population * room // needed
    remedy = f"algorithm.population={fits} or less, or " if fits >= 2 else ""
    require(
        needed <= room,
        f"{population:,} networks of {genes:,} weights need about "
        f"{needed / 1e9:,.1f} GB, and the device has {room / 1e9:,.1f} GB. "
        f"Use {remedy}a smaller network.hidden.",
    )


def packs(runs: Sequence[Run], at_least: int = 1) -> list[list[int]]:
    """Indices of the runs that evolve together, in `at_least` packs if there are enough runs."""
    return packs_of([(run.shape, run.settings, run.data.topology.genes) for run in runs], at_least)


def packs_of(runs: Sequence[tuple[Hashable, Settings, int]], at_least: int = 1) -> list[list[int]]:
    """`packs`, from each run's shape, settings and number of genes."""
    by_shape: dict[Hashable, list[int]] = defaultdict(list)
    for index, (shape, _, _) in enumerate(runs):
        by_shape[shape].append(index)
    found = []
    for alike in by_shape.values():
        device = runs[alike[0]][1].device
        room = _memory(device) // 2 if choose_device(device).type == "cuda" else CPU_PACK_BYTES
        most = room // max(sum(_needs(*runs[index][1:])) for index in alike)
        most = max(1, min(most, -(-len(runs) // at_least)))
        size = -(-len(alike) // -(-len(alike) // most))  # even packs
        found += [alike[first : first + size] for first in range(0, len(alike), size)]
    return found


def _needs(settings: Settings, genes: int) -> tuple[int, int]:
    """Bytes for the individuals, and for a covariance matrix."""
    algorithm, genome = settings.algorithm, genes * np.dtype(settings.dtype).itemsize
    full = isinstance(algorithm, CMAES) and not algorithm.separable
    return algorithm.individuals() * (
        COPIES * genome + BOOKKEEPING
    ), full * MATRICES * genes * genome


@cache
def _memory(device_name: str) -> int:
    device = choose_device(device_name)
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    allowance = CONTAINER_MEMORY.read_text().strip() if CONTAINER_MEMORY.exists() else "max"
    total = int(psutil.virtual_memory().total)
    return min(total, int(allowance)) if allowance.isdecimal() else total
