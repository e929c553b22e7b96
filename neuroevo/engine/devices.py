"""`device=auto`: the CPU for work that it would finish before a GPU has started.

Work is counted in multiply-adds, from the settings and the data alone. So the choice, and with it
the last bits of the result, do not depend on how busy the machine is, and CUDA is not started.
"""

import math
import sys
from collections.abc import Sequence
from dataclasses import replace

from neuroevo.engine.runs import Run
from neuroevo.settings import Settings

CPU_RATE = 2e11  # a second, on eight cores of the fused backend
GPU_START = 2.0  # seconds, for CUDA, Triton and kernels that are already compiled
BREEDING = 64  # of one gene
TENSOR_OPS = 8  # times as slow as the kernels, which float64 and backend=bmm do without


def placed(runs: Sequence[Run]) -> list[Run]:
    """The runs of one command, each with the device that `devices` gives it."""
    return list(map(on_device, runs, devices(runs)))


def devices(runs: Sequence[Run]) -> list[str]:
    """`auto` remains for those that should take a card if there is one."""
    left = (run for run in runs if run.settings.device == "auto")
    total = sum(
        work(run.settings, run.instance.genes, run.instance.work(run.settings)) for run in left
    )
    return [device_for(run.settings, total) for run in runs]


def device_for(settings: Settings, total_work: float) -> str:
    is_brief = total_work <= CPU_RATE * GPU_START
    return "cpu" if settings.device == "auto" and is_brief else settings.device


def on_device(run: Run, device: str) -> Run:
    """Unless the user names a device, a resumed run stays on the kind that it began on."""
    if run.saved and run.settings.device == "auto":
        device = "cpu" if run.saved.device == "cpu" else "auto"
    if device == run.settings.device:
        return run
    return replace(run, settings=replace(run.settings, device=device))


def work(settings: Settings, genes: int, score: float) -> float:
    """Of a run that does not stop early, in which one individual's score takes `score`."""
    algorithm, stop = settings.algorithm, settings.stop
    largest = algorithm.restarted(algorithm.restarts).population
    generations = math.inf if stop.generations is None else stop.generations + 1
    individuals = min(largest * generations, stop.evaluations or math.inf)
    matrices = algorithm.check_size(genes, sys.maxsize)
    each = score * algorithm.passes() + BREEDING * genes + matrices
    each *= TENSOR_OPS if settings.backend == "bmm" or settings.dtype != "float32" else 1
    return min(individuals * each, math.inf if stop.seconds is None else CPU_RATE * stop.seconds)
