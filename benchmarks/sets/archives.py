"""MAP-Elites, line mutation and CMA-MAE on the sphere of Fontaine et al. (2020), beside pyribs."""

import time
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from benchmarks import processes, reporting
from neuroevo import CMAMAE, MAPElites, Settings, Stop, formula, minimize, ops

GENES, EMITTERS, BATCH, GENERATIONS = 100, 15, 36, 10_000
OPTIMUM, EDGE, STEP, LINE, LEARNING_RATE = 2.048, 5.12, 0.5, 0.2, 0.01
HALF, CELLS = GENES // 2, 100
MEASURES, WORST = [(-HALF * EDGE, HALF * EDGE)] * 2, (EDGE + OPTIMUM) ** 2

COMMON: dict[str, Any] = {"population": EMITTERS * BATCH, "measures": MEASURES, "cells": CELLS}
COMMON |= {"step": STEP, "reference": 0}
SPREAD = STEP * 3**0.5  # a uniform start with the deviation of pyribs' first children
OURS = {
    "map_elites": MAPElites(line=0, start_range=(-SPREAD, SPREAD), **COMMON),
    "line": MAPElites(line=LINE, start_range=(-SPREAD, SPREAD), **COMMON),
    "cma_mae": CMAMAE(emitters=EMITTERS, learning_rate=LEARNING_RATE, **COMMON),
}
PUBLISHED = {"map_elites": (416_112, 0.507), "line": (491_014, 0.604), "cma_mae": (633_369, 0.81)}
TITLES = {"map_elites": "MAP-Elites", "line": "With line mutation", "cma_mae": "CMA-MAE"}
TIMED = {"map_elites": GENERATIONS, "line": GENERATIONS, "cma_mae": 2000}  # pyribs' is slow


@formula
def sphere(x: Any) -> tuple[Any, ...]:
    folded = [ops.where(abs(gene) > EDGE, EDGE / gene, gene) for gene in x]
    loss = sum((gene - OPTIMUM) ** 2 for gene in x) / WORST - 100
    return loss, sum(folded[:HALF]), sum(folded[HALF:])


def batch_sphere(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    with np.errstate(divide="ignore"):
        folded = np.where(abs(x) > EDGE, EDGE / x, x)
    return ((x - OPTIMUM) ** 2).sum(1) / WORST - 100, folded.reshape(-1, 2, HALF).sum(2)


def ours(name: str, generations: int, seed: int, function: Any = sphere) -> tuple[float, float]:
    stop = Stop(generations=generations - 1)
    settings = Settings(algorithm=OURS[name], stop=stop, seed=seed, device="cpu")
    archive = minimize(function, GENES, settings).archive
    return archive.qd_score, archive.coverage


def with_numpy(name: str, generations: int, seed: int) -> tuple[float, float]:
    return ours(name, generations, seed, lambda x: batch_sphere(x.numpy()))


def pyribs(name: str, generations: int, seed: int) -> tuple[float, float]:
    """In float32, and with one emitter where several would only be slower."""
    from ribs import archives, emitters, schedulers

    def grid(**options: Any) -> Any:
        shape = {"solution_dim": GENES, "dims": [CELLS] * 2, "ranges": MEASURES}
        return archives.GridArchive(**shape, seed=seed, dtype=np.float32, **options)

    result, start = grid(), {"x0": np.zeros(GENES), "batch_size": EMITTERS * BATCH, "seed": seed}
    if name == "cma_mae":
        soft = grid(learning_rate=LEARNING_RATE, threshold_min=0)
        rules = {"sigma0": STEP, "ranker": "imp", "selection_rule": "mu", "restart_rule": "basic"}
        starts = (start | {"batch_size": BATCH, "seed": seed + 100 * i} for i in range(EMITTERS))
        own = [emitters.EvolutionStrategyEmitter(soft, **rules, **each) for each in starts]
        scheduler = schedulers.Scheduler(soft, own, result_archive=result)
    elif name == "line":
        emitter = emitters.IsoLineEmitter(result, iso_sigma=STEP, line_sigma=LINE, **start)
        scheduler = schedulers.Scheduler(result, [emitter])
    else:
        emitter = emitters.GaussianEmitter(result, sigma=STEP, **start)
        scheduler = schedulers.Scheduler(result, [emitter])
    for _ in range(generations):
        loss, measures = batch_sphere(scheduler.ask())
        scheduler.tell(-loss, measures)
    return float(result.stats.qd_score), float(result.stats.coverage)


def quality(seeds: int) -> dict[str, Any]:
    cases = product(OURS, [GENERATIONS], range(seeds))
    found = iter(processes.on_each_core(ours, *zip(*cases, strict=True)))
    results, rows = {name: [next(found) for _ in range(seeds)] for name in OURS}, []
    for name, (score, coverage) in PUBLISHED.items():
        own_score, own_coverage = np.mean(results[name], 0)
        scores = own_score, float(score), f"{own_score / score:.3f}"
        rows.append([TITLES[name], *scores, f"{own_coverage:.1%}", f"{coverage:.1%}"])
    header = ["", "QD score", "Published", "Ratio (target: at least 0.98)", "Coverage", "Published"]
    reporting.show(header, rows, name="archives-quality")
    return results


def speed(share: float) -> dict[str, Any]:
    """A whole run of each, after a short one that compiles."""

    def seconds(run: Callable[[str, int, int], Any], name: str, generations: int) -> float:
        run(name, 3, 0)
        started = time.perf_counter()
        run(name, generations, 0)
        return time.perf_counter() - started

    results, rows = {}, []
    for name, length in TIMED.items():
        generations = round(share * length)
        runs = pyribs, ours, with_numpy
        theirs, *own = results[name] = [seconds(run, name, generations) for run in runs]
        ratios = (theirs / each for each in own)
        rows.append([TITLES[name], f"{generations:,}", theirs, *own, *ratios, 5])
    header = ["", "Generations", "pyribs, s", "Formula, s", "NumPy function, s"]
    header += ["Times as fast: formula", "NumPy function", "Target"]
    reporting.show(header, rows, name="archives-speed")
    return results


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("part", choices=("quality", "speed"))
    parser.add_argument("--seeds", type=int, default=3, help="for quality")
    parser.add_argument("--share", type=float, default=1, help="of the generations, for speed")
    args = parser.parse_args()
    results = quality(args.seeds) if args.part == "quality" else speed(args.share)
    reporting.save(args.out, f"archives-{args.part}", results, ["ribs"])


if __name__ == "__main__":
    main()
