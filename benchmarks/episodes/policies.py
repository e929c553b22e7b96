"""What the built-in simulators reach at the defaults, beside the best that is known."""

import json
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import reporting
from benchmarks.processes import NEUROEVO, python
from neuroevo import Settings, Stop, train_policy
from neuroevo.simulators import SIMULATORS, Perishable

# The least mean cost of a period, by demand and penalty, for lead times 1 to 4 (Zipkin, 2008).
LOST_SALES = {
    ("poisson", 4): (4.04, 4.40, 4.60, 4.73),
    ("poisson", 9): (5.44, 6.09, 6.53, 6.84),
    ("poisson", 19): (6.68, 7.66, 8.36, 8.89),
    ("poisson", 39): (7.84, 9.11, 10.04, 10.79),
    ("geometric", 4): (9.82, 10.24, 10.47, 10.61),
    ("geometric", 9): (14.51, 15.50, 16.14, 16.58),
    ("geometric", 19): (19.22, 20.89, 22.06, 22.95),
    ("geometric", 39): (23.87, 26.21, 27.96, 29.36),
}
PERISHABLE = {1: 1457, 2: 1461}  # by lead time (Farrington et al., 2025)


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--seconds", type=float, help="only the swing-ups, stopped after so long")
    args, results = parser.parse_args(), {}
    simulators = {name: SIMULATORS[name]() for name in ("swingup", "swingup_hard", "pendulum")}
    simulators |= {
        f"perishable, lead time {days}": Perishable(lead_time=days) for days in PERISHABLE
    }
    stop = Stop(seconds=args.seconds)
    for name, simulator in list(simulators.items())[: 2 if args.seconds else None]:
        runs = [
            train_policy(simulator, Settings(stop=stop, seed=seed)) for seed in range(args.seeds)
        ]
        results[name] = {key: [getattr(run, key) for run in runs] for key in ("loss", "seconds")}
    reporting.show(
        ["", "loss", "worst", "seconds"],
        [
            [name, f"{median(own['loss']):.1f}", f"{max(own['loss']):.1f}", median(own["seconds"])]
            for name, own in results.items()
        ],
    )
    if args.seconds:
        reporting.save(args.out, "policies-timed", results)
    else:
        reporting.save(args.out, "policies", results | {"lost_sales": lost_sales()})


def lost_sales() -> dict[str, Any]:
    """All 32 instances as one command. More test episodes keep their noise well below the gaps."""
    swept = {"demand": "poisson,geometric", "penalty": "4,9,19,39", "lead_time": "1,2,3,4"}
    options = [f"+problem.options.{key}={values}" for key, values in swept.items()]
    command = (
        "train",
        "problem.simulator=lost_sales",
        "problem.test_episodes=100000",
        "-m",
        *options,
    )
    gaps = {}
    with tempfile.TemporaryDirectory() as out:
        seconds = python(*NEUROEVO, *command, f"out={out}").seconds
        for folder in (path.parent for path in Path(out).glob("*/result.json")):
            own = dict(part.rpartition(".")[2].split("=") for part in folder.name.split(","))
            least = LOST_SALES[own["demand"], int(own["penalty"])][int(own["lead_time"]) - 1]
            loss = json.loads((folder / "result.json").read_bytes())["loss"]
            gaps[" ".join(own[key] for key in swept)] = 100 * (loss / least - 1)
    found = [len(gaps), median(gaps.values()), max(gaps.values()), seconds]
    reporting.show(["instances", "median gap, %", "largest gap, %", "seconds"], [found])
    return {"gaps": gaps, "seconds": seconds}


if __name__ == "__main__":
    main()
