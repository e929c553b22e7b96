"""How close the shipped settings come to least squares, on AR(6) and on weekly pharmacy sales."""

import json
import tempfile
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from benchmarks import reporting
from benchmarks.processes import NEUROEVO, on_each_core, python
from neuroevo.jobs.folder import RESULT, SWEEP_MARKER

SEEDS, LINE = 10, "least_squares"
TOPOLOGIES = {"ar6_a": "[3,3]", "ar6_b": "[2,2,2]", "ar6_c": "[3]"}
PRODUCTS = ("M01AB", "M01AE", "N02BA", "N02BE", "N05B", "N05C", "R03", "R06")


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--data", type=Path, help="a folder with pharmacy/salesweekly.csv")
    args = parser.parse_args()
    results = {"ar6": identification()}
    if args.data:
        results["pharmacy"] = pharmacy(args.data.absolute() / "pharmacy" / "salesweekly.csv")
    reporting.save(args.out, "accuracy", results)


def identification() -> dict[str, list[float]]:
    hidden = "network.hidden=" + ",".join(TOPOLOGIES.values())
    experiments = "experiment=" + ",".join(TOPOLOGIES)
    sweeps = {"The default GA on that network": [hidden]}
    sweeps |= {f"Scheme {scheme}": [experiments, f"scheme={scheme}"] for scheme in (1, 2, 3)}
    excess = {
        name: [median(_mse(r, "train") / _mse(r, "train", LINE) - 1 for r in own) for own in groups]
        for name, groups in zip(sweeps, on_each_core(over_seeds, sweeps.values()), strict=True)
    }
    header = ["Training loss above least squares", *(f"`{name}`" for name in TOPOLOGIES)]
    rows = [[name, *(f"{each:z.4%}" for each in own)] for name, own in excess.items()]
    reporting.show(header, rows, name="ar6")
    return excess


def pharmacy(file: Path) -> dict[str, list[float]]:
    groups = over_seeds([file, "problem=series", "problem.target=" + ",".join(PRODUCTS)])
    errors = {
        product: [median(_mse(r, "test", of) for r in own) for of in (None, LINE, "last_value")]
        for product, own in zip(PRODUCTS, groups, strict=True)
    }
    rows = [[name, *own, f"{own[0] / own[1]:.3f}"] for name, own in errors.items()]
    overall = geometric_mean(own[0] / own[1] for own in errors.values())
    header = ["Test MSE", "Network", "Least squares", "Last value", "Network / least squares"]
    reporting.show(header, [*rows, ["Geometric mean", "", "", "", f"{overall:.3f}"]], "pharmacy")
    return errors


def over_seeds(overrides: list[object]) -> list[list[dict[str, Any]]]:
    """For each of the values that `overrides` sweep, in their order, each seed's result."""
    with tempfile.TemporaryDirectory() as out:
        python(*NEUROEVO, "train", "-m", *overrides, f"seed=range({SEEDS})", f"out={out}")
        jobs = json.loads(Path(out, SWEEP_MARKER).read_bytes())["jobs"]
        results = [json.loads(Path(out, job["name"], RESULT).read_bytes()) for job in jobs]
    return [results[first : first + SEEDS] for first in range(0, len(results), SEEDS)]


def _mse(result: dict[str, Any], split: str, baseline: str | None = None) -> float:
    return (result["baselines"][baseline] if baseline else result["metrics"])[split]["mse"]


if __name__ == "__main__":
    main()
