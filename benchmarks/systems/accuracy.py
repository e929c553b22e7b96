"""Free-run errors of `problem=system` at its defaults, beside linear ARX and backpropagation.

`--data` has a folder systems/ with cascaded_tanks.csv (uEst, yEst, uVal, yVal), and
silverbox_train.csv and silverbox_test.csv (u, y). A model gets the test inputs and 50 outputs.
"""

import math
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks import reporting
from benchmarks.systems.plants import PLANTS, Signals
from neuroevo import Network, Settings, Stop, identify
from neuroevo.api.systems import record_of
from neuroevo.data.problems.config import System
from neuroevo.engine.ensembles import FIRST_OUTPUTS
from neuroevo.problems.identification import Identification, SystemInstance

GIVEN, PLANT_TEST_ROWS, LEARNING_RATE = 50, 2000, 0.02
RECORDS = {"tanks": ("Cascaded Tanks, V", 1), "silverbox": ("Silverbox, mV", 1000)}  # and per volt


def records(data: Path, name: str) -> tuple[Signals, Signals]:
    if name == "tanks":
        table = pd.read_csv(data / "cascaded_tanks.csv")
        return tuple((table[f"u{part}"], table[f"y{part}"]) for part in ("Est", "Val"))
    tables = (pd.read_csv(data / f"silverbox_{part}.csv") for part in ("train", "test"))
    return tuple((table.u, table.y) for table in tables)


def rmse(model: Any, test: Signals) -> float:
    inputs, outputs = test[0], np.asarray(test[1]).reshape(len(test[1]), -1)
    misses = model.simulate(inputs, outputs[:GIVEN]) - outputs
    return float(np.sqrt(np.mean(misses[GIVEN:] ** 2)))


def evolved(train: Signals, test: Signals, seed: int) -> dict[str, Any]:
    identify(*train, Settings(stop=Stop(generations=1)))  # compiles
    started = time.perf_counter()
    model = identify(*train, Settings(seed=seed)).model
    seconds = time.perf_counter() - started
    linear = rmse(replace(model, genomes=model.genomes[:0]), test)
    kept = "networks" if len(model.genomes) else "linear"
    return {"rmse": rmse(model, test), "linear": linear, "kept": kept, "seconds": seconds}


def backpropagated(train: Signals, test: Signals, seconds: float) -> dict[str, Any]:
    """Adam through time, on the same networks, stretches and penalty, with a cosine schedule."""
    shared = Identification(record_of(*train, System()))
    instance = SystemInstance(shared, Network(activation="relu"))
    (hidden, last), model = instance.topology.layers(), shared.state_space
    stretches = [shared.stretches(*each) for each in enumerate(shared.fitted)]

    def by_step(name: str) -> torch.Tensor:  # [steps, members, columns, lanes]
        tables = torch.tensor(np.array([getattr(each, name) for each in stretches])).float()
        return tables.view(shared.members, shared.lanes, stretches[0].steps, -1).permute(2, 0, 3, 1)

    drive, seen, outputs, weights = map(by_step, ("drive", "seen", "outputs", "weights"))
    transition, reach, gains, limits = (
        torch.tensor(each).float()
        for each in (model.transition, model.reach[:, None], model.gains, model.limits[..., None])
    )
    genomes = torch.rand(shared.members, last.end, generator=torch.manual_seed(0)) - 0.5
    genomes[:, last.offset :] *= FIRST_OUTPUTS
    adam, started, steps = torch.optim.Adam([genomes.requires_grad_()]), time.perf_counter(), 0
    while (done := (time.perf_counter() - started) / seconds) < 1:
        (w, b), (v, c) = hidden.parameters(genomes), last.parameters(genomes)
        state, v, errors = torch.zeros_like(drive[0]), reach * v, []
        for step, push in enumerate(drive + reach * c):
            units = torch.baddbmm(b, w, torch.cat([state, seen[step]], 1)).relu()
            state = torch.baddbmm(push + transition @ state, v, units)
            errors.append(outputs[step] - state[:, : outputs.shape[2]].clamp(*limits))
            state = state + gains[step] @ errors[-1] if step < len(gains) else state
        losses = (weights * torch.stack(errors) ** 2).sum((0, 2, 3))
        adam.zero_grad()
        (losses.log().sum() + shared.decay * genomes.square().sum()).backward()
        adam.param_groups[0]["lr"] = LEARNING_RATE * (1 + math.cos(math.pi * done)) / 2
        adam.step()
        steps += 1
    error = rmse(instance.model(genomes.detach().numpy().ravel()), test)
    return {"rmse": error, "steps": steps, "seconds": seconds}


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--records", nargs="+", choices=RECORDS, default=list(RECORDS))
    parser.add_argument("--plants", action="store_true", help="generated plants in their place")
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--seeds", type=int, default=3)
    args, results, rows = parser.parse_args(), {}, []
    if args.plants:
        return plants()
    for name in args.records:
        (title, unit), both = RECORDS[name], records(args.data / "systems", name)
        runs = [evolved(*both, seed) for seed in range(args.seeds)]
        errors, seconds = [run["rmse"] for run in runs], median(run["seconds"] for run in runs)
        adam = backpropagated(*both, seconds)
        results[name] = {"evolved": runs, "backpropagated": adam}
        found = median(errors), max(errors), runs[0]["linear"], adam["rmse"]
        rows.append([title, *(unit * each for each in found), seconds])
    header = ["RMSE", "**neuroevo**", "Its worst seed", "Linear ARX", "Gradients through time"]
    reporting.show([*header, "Seconds"], rows, name="systems")
    return reporting.save(args.out, "systems", results)


def plants() -> None:
    rows = []
    for name, (plant, length) in PLANTS.items():
        train = plant(np.random.default_rng(1), length)
        found = evolved(train, plant(np.random.default_rng(2), PLANT_TEST_ROWS), seed=0)
        rows.append([name, length, *found.values()])
    reporting.show(["", "Rows", "RMSE", "Linear ARX", "The model", "Seconds"], rows)


if __name__ == "__main__":
    main()
