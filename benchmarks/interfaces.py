"""Every command and public class as a whole process, on a usual input and on a large one."""

import tempfile
from pathlib import Path

from benchmarks import generated, reporting
from benchmarks.processes import NEUROEVO, python
from neuroevo.settings import ALGORITHMS

IN_PYTHON = {
    "train": "ne.train(x, y)",
    "train_many": "ne.train_many(x, y, [ne.Settings(seed=seed) for seed in range(4)])",
    "EvoRegressor": "ne.EvoRegressor().fit(x, y).predict(x)",
    "EvoClassifier": "ne.EvoClassifier().fit(x, y > 0).predict(x)",
    "minimize": "ne.minimize(lambda genomes: genomes.square().sum(1), len(y) // 10)",
}


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--only", default="", help="time the rows whose name holds this")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        usual, large = (calls(Path(folder, str(scale)), scale) for scale in (1, 10))
        rows = []
        for name in (name for name in usual if args.only in name):
            cache = {"NUMBA_CACHE_DIR": str(Path(folder, f"cache {len(rows)}"))}
            cold, warm, big = (python(*each[name], **cache) for each in (usual, usual, large))
            rows.append(
                [name, cold.seconds, warm.seconds, warm.megabytes, big.seconds, big.megabytes]
            )
    reporting.show(["", "cold, s", "warm, s", "MB", "ten times, s", "MB"], rows)
    reporting.save(args.out, "interfaces", rows)


def calls(folder: Path, scale: int) -> dict[str, list[object]]:
    """Python's arguments for each interface. Those that read a run's folder make it first."""
    folder.mkdir()
    table = generated.table(folder / "table.csv", 1000 * scale, 11)
    series = generated.sales(folder / "series.csv", 1, 700 * scale, "D", wide=True)
    sales = generated.sales(folder / "sales.csv", 150 * scale, 60)
    train = [*NEUROEVO, "train", table, "problem.target=y"]
    sweep = [
        *NEUROEVO,
        "train",
        "-m",
        f"seed=range({20 * scale})",
        "algorithm.elites=1,5",
        "problem.validation=0.2",
    ]
    forecast = [*NEUROEVO, "forecast", sales]
    for name, command in (
        ("run", [*train, "stop.generations=1"]),
        ("sweep", sweep),
        ("forecast", [*forecast, "windows=1"]),
    ):
        python(*command, f"out={folder / name}")
    arrays = (
        f"t = np.loadtxt({str(table)!r}, delimiter=',', skiprows=1); x, y = t[:, :-1], t[:, -1]"
    )
    scripts = {name: f"import numpy as np; {arrays}; {code}" for name, code in IN_PYTHON.items()}
    scripts["Forecaster"] = (
        f"import pandas as pd; ne.Forecaster().fit(pd.read_csv({str(sales)!r})).predict()"
    )
    return {
        **{f"`train algorithm={name}`": [*train, f"algorithm={name}"] for name in ALGORITHMS},
        "`train problem=series`": [*NEUROEVO, "train", series, "problem=series"],
        "`train -m`": sweep,
        "`report`": [*NEUROEVO, "report", folder / "sweep"],
        "`predict`": [*NEUROEVO, "predict", folder / "run", table],
        "`forecast`": forecast,
        "`predict` a forecast": [*NEUROEVO, "predict", folder / "forecast", sales, "out=next"],
        **{
            f"`{name}` in Python": ["-c", f"import neuroevo as ne; {code}"]
            for name, code in scripts.items()
        },
    }


if __name__ == "__main__":
    main()
