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
SECONDS = 5
# With the loss that we aim for in that time, and the one that others have published.
TASKS = {
    "`swingup`": (SIMULATORS["swingup"](), -925, "−935, by EvoJAX with 5-64-64-1"),
    "`swingup_hard`": (SIMULATORS["swingup_hard"](), -620, "−631 likewise, and −667 at best"),
    "`pendulum`": (SIMULATORS["pendulum"](), "", "130, by gymnax's agent"),
    # The optima are from Farrington et al. (2025).
    "`perishable`, lead time 1": (Perishable(lead_time=1), "", "1,457, the optimum"),
    "`perishable`, lead time 2": (Perishable(lead_time=2), "", "1,461, the optimum"),
}


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("part", choices=("control", "lost-sales"))
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    results = control(args.seeds) if args.part == "control" else lost_sales()
    reporting.save(args.out, f"policies-{args.part}", results)


def control(seeds: int) -> dict[str, Any]:
    results, rows, stop = {}, [], Stop(seconds=SECONDS)
    for name, (simulator, aim, published) in TASKS.items():
        runs = [train_policy(simulator, Settings(stop=stop, seed=seed)) for seed in range(seeds)]
        losses, seconds = results[name] = [r.loss for r in runs], [r.seconds for r in runs]
        figures = f"{median(losses):,.1f}", f"{max(losses):,.1f}", median(seconds)
        rows.append([name, *figures, aim, published])
    header = ["", "Median loss", "Worst", "Seconds", "Our aim", "Published"]
    reporting.show(header, rows, name="policies")
    return results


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
    found = ["Measured", f"{median(gaps.values()):.2f}%", f"{max(gaps.values()):.2f}%", seconds]
    header = [f"{len(gaps)} instances", "Median above the optimum", "Most above it", "Seconds"]
    reporting.show(header, [found, ["Our aim", "", "0.3%", 60]], name="lost-sales")
    return {"gaps": gaps, "seconds": seconds}


if __name__ == "__main__":
    main()
