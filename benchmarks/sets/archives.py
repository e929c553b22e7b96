"""MAP-Elites, line mutation and CMA-MAE on the sphere of Fontaine et al. (2020), beside pyribs."""

import time
from typing import Any

import numpy as np
import torch

from benchmarks import reporting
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


@formula
def sphere(x: Any) -> tuple[Any, ...]:
    folded = [ops.where(abs(gene) > EDGE, EDGE / gene, gene) for gene in x]
    loss = sum((gene - OPTIMUM) ** 2 for gene in x) / WORST - 100
    return loss, sum(folded[:HALF]), sum(folded[HALF:])


def batch_sphere(x: Any, where: Any = torch.where) -> tuple[Any, Any]:
    folded = where(abs(x) > EDGE, EDGE / x, x)
    return ((x - OPTIMUM) ** 2).sum(1) / WORST - 100, folded.reshape(-1, 2, HALF).sum(2)


def ours(name: str, generations: int, seed: int, function: Any = sphere) -> tuple[float, float]:
    stop = Stop(generations=generations - 1)
    settings = Settings(algorithm=OURS[name], stop=stop, seed=seed, device="cpu")
    archive = minimize(function, GENES, settings).archive
    return archive.qd_score, archive.coverage


def with_torch(name: str, generations: int, seed: int) -> tuple[float, float]:
    return ours(name, generations, seed, batch_sphere)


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
        with np.errstate(divide="ignore"):
            loss, measures = batch_sphere(scheduler.ask(), np.where)
        scheduler.tell(-loss, measures)
    return float(result.stats.qd_score), float(result.stats.coverage)


def quality(name: str, seeds: int) -> dict[str, Any]:
    found = [ours(name, GENERATIONS, seed) for seed in range(seeds)]
    rows = {"neuroevo": np.mean(found, 0).tolist(), "published": PUBLISHED[name]}
    reporting.show([name, "QD score", "coverage"], ([who, *own] for who, own in rows.items()))
    return {"qd_score and coverage": found}


def speed(name: str, generations: int) -> dict[str, Any]:
    """A whole run of each, after a short one that compiles."""
    results = {}
    for who, run in {"formula": ours, "torch function": with_torch, "pyribs": pyribs}.items():
        run(name, 60, 0)
        started = time.perf_counter()
        qd_score, _ = run(name, generations, 0)
        results[who] = {"seconds": time.perf_counter() - started, "qd_score": qd_score}
    rows = ([who, *own.values()] for who, own in results.items())
    reporting.show([name, "seconds", "QD score"], rows)
    return {"generations": generations} | results


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("part", choices=("quality", "speed"))
    parser.add_argument("algorithm", choices=OURS)
    parser.add_argument("--seeds", type=int, default=3, help="for quality")
    parser.add_argument("--generations", type=int, default=GENERATIONS, help="for speed")
    args = parser.parse_args()
    measure, size = (quality, args.seeds) if args.part == "quality" else (speed, args.generations)
    name = f"archives-{args.part}-{args.algorithm.replace('_', '-')}"
    reporting.save(args.out, name, measure(args.algorithm, size), ["ribs"])


if __name__ == "__main__":
    main()
