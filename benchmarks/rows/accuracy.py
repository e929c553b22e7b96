"""How close the shipped settings come to least squares, on AR(6) and on weekly pharmacy sales."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import reporting
from benchmarks.processes import NEUROEVO, python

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
    def excess(*overrides: str) -> float:
        return over_seeds(*overrides)(
            lambda r: _mse(r, "train") / _mse(r, "train", "least_squares") - 1
        )

    rows = {"default GA": [excess(f"network.hidden={sizes}") for sizes in TOPOLOGIES.values()]}
    for scheme in (1, 2, 3):
        rows[f"scheme {scheme}"] = [
            excess(f"experiment={name}", f"scheme={scheme}") for name in TOPOLOGIES
        ]
    reporting.show(
        ["loss above least squares", *TOPOLOGIES],
        [[name, *(f"{each:.4%}" for each in own)] for name, own in rows.items()],
    )
    return rows


def pharmacy(file: Path) -> dict[str, list[float]]:
    rows = {}
    for product in PRODUCTS:
        of = over_seeds(file, "problem=series", f"problem.target={product}")
        rows[product] = [
            of(lambda r, m=m: _mse(r, "test", m)) for m in (None, "least_squares", "last_value")
        ]
    reporting.show(
        ["test MSE", "network", "least squares", "last value", "network over least squares"],
        [[name, *own, own[0] / own[1]] for name, own in rows.items()],
    )
    return rows


def over_seeds(*overrides: object) -> Callable[..., float]:
    """Sweep ten seeds. The function returned takes the median of a measure of their results."""
    with tempfile.TemporaryDirectory() as out:
        python(*NEUROEVO, "train", "-m", *overrides, "seed=range(10)", f"out={out}")
        results = [json.loads(path.read_bytes()) for path in Path(out).glob("*/result.json")]
    return lambda measure: median(map(measure, results))


def _mse(result: dict[str, Any], split: str, baseline: str | None = None) -> float:
    return (result["baselines"][baseline] if baseline else result["metrics"])[split]["mse"]


if __name__ == "__main__":
    main()
