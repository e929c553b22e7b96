"""Which runs evolve together, and whether they fit in memory."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache

import psutil
import torch

from neuroevo.backends import choose_device
from neuroevo.errors import require
from neuroevo.training.preparation import Run

# A generation holds its parents and children, their union, the survivors and a snapshot.
COPIES = 3
BOOKKEEPING = 400  # bytes per individual for keys, ranks and losses
# A CPU gains nothing from a larger pack, and a smaller one is finished and saved sooner.
CPU_PACK_BYTES = 1 << 27


def memory_needed(run: Run) -> int:
    ga = run.settings.algorithm
    individuals = ga.population + (ga.children or ga.population)
    return individuals * (COPIES * run.data.topology.genes * run.data.dtype.itemsize + BOOKKEEPING)


def require_room(run: Run) -> None:
    """Refuse a run that cannot fit before anything is allocated."""
    needed, room = memory_needed(run), _memory(run.settings.device)
    population = run.settings.algorithm.population
    fits = population * room // needed
    remedy = f"algorithm.population={fits} or less, or " if fits >= 2 else ""
    require(
        needed <= room,
        f"{population:,} networks of {run.data.topology.genes:,} weights need about "
        f"{needed / 1e9:,.1f} GB, and the device has {room / 1e9:,.1f} GB. "
        f"Use {remedy}a smaller network.hidden.",
    )


def packs(runs: Sequence[Run], at_least: int = 1) -> list[list[int]]:
    """Indices of the runs that evolve together, in `at_least` packs if there are enough runs."""
    by_shape: dict[Hashable, list[int]] = defaultdict(list)
    for index, run in enumerate(runs):
        by_shape[run.shape].append(index)
    found = []
    for alike in by_shape.values():
        device = runs[alike[0]].settings.device
        room = _memory(device) // 2 if choose_device(device).type == "cuda" else CPU_PACK_BYTES
        most = room // max(memory_needed(runs[index]) for index in alike)
        most = max(1, min(most, -(-len(runs) // at_least)))
        size = -(-len(alike) // -(-len(alike) // most))  # even packs
        found += [alike[first : first + size] for first in range(0, len(alike), size)]
    return found


@cache
def _memory(device_name: str) -> int:
    device = choose_device(device_name)
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return int(psutil.virtual_memory().total)
