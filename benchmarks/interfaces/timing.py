"""Every command and public class as a whole process, on a usual input and on ten times that.

The usual inputs are a table of 1,000 rows and 11 inputs, a series of 700 days, 150 products over
60 months, a sweep of 40 jobs, and a function of 30 genes. Cold is with no kernel cached.
"""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks import reporting
from benchmarks.interfaces import generated
from benchmarks.processes import NEUROEVO, python
from neuroevo.algorithms import ALGORITHMS

Call = list[object]  # Python's arguments

HEADER = ["interface", "cold, s", "warm, s", "MB", "ten times, s", "ten times, MB"]
AT_ONCE = {"--help": 0, "train --help": 0, "forecast --help": 0, "train sead=1": 2}  # exit statuses
ON_ARRAYS = {
    "train": "ne.train(x, y)",
    "train_many": "ne.train_many(x, y, [ne.Settings(seed=seed) for seed in range(4)])",
    "TorchModule": "import torch; module = ne.TorchModule(torch.nn.Linear(11, 1)); "
    "ne.train(x, y, ne.Settings(network=module))",
    "EvoRegressor": "ne.EvoRegressor().fit(x, y).predict(x)",
    "EvoClassifier": "ne.EvoClassifier().fit(x, y > 0).predict(x)",
    "Model": "m = ne.Model.load(sys.argv[2] + '/model.safetensors'); m.predict(x); m.to_torch(); "
    "m.to_onnx('m.onnx'); m.save('m.safetensors')",
}
ON_GENES = {
    "minimize": "for kind in kinds: ne.minimize(sphere, genes, ne.Settings(algorithm=kind()))",
    "minimize_many": "ne.minimize_many(sphere, genes, [ne.Settings(seed=s) for s in range(4)])",
    "Search": "search = ne.Search(genes)\nfor _ in range(1000): search.tell(sphere(search.ask()))",
}


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--only", default="", help="time the rows whose name holds this")
    args = parser.parse_args()
    rows: list[list[object]] = [
        [f"`{typed}`", "", *python(*NEUROEVO, *typed.split(), status=status), "", ""]
        for typed, status in AT_ONCE.items()
        if args.only in f"`{typed}`"
    ]
    with tempfile.TemporaryDirectory() as folder:
        usual, large = (Inputs(Path(folder, str(scale)), scale) for scale in (1, 10))
        for name in (name for name in usual.calls if args.only in name):
            cache = Path(folder, f"cache {len(rows)}")
            call, place = usual.ready(name), {"NUMBA_CACHE_DIR": str(cache)}
            cold = python(*call, **place)
            warm = python(*call, **place) if any(cache.rglob("*.nbc")) else cold
            rows.append([name, cold.seconds, *warm, *python(*large.ready(name), **place)])
    reporting.show(HEADER, rows)
    if not args.only:
        reporting.save(
            args.out, "interfaces", [dict(zip(HEADER, row, strict=True)) for row in rows]
        )


class Inputs:
    """Files of one scale, and each interface's call on them."""

    def __init__(self, folder: Path, scale: int) -> None:
        folder.mkdir()
        table = generated.table(folder / "table.csv", 1000 * scale, 11)
        series = generated.sales(folder / "series.csv", 1, 700 * scale, "D", wide=True)
        sales = generated.sales(folder / "sales.csv", 150 * scale, 60)
        frame, book = pd.read_csv(table), folder / "classes.xlsx"
        frame.assign(y=pd.qcut(frame.y, 3, ["low", "mid", "high"])).to_excel(book, index=False)

        train, forecast = ["train", table, "problem.target=y"], ["forecast", sales]
        sweep = ["train", "-m", f"seed=range({20 * scale})", "algorithm.elites=1,5"]
        run, swept, plan = folder / "run", folder / "sweep", folder / "plan"
        self._makers: dict[object, Call] = {
            run: [*train, "stop.generations=1"],
            swept: sweep,
            plan: [*forecast, "windows=0"],
        }
        commands = {
            **{
                f"`train algorithm={name}`": [*train, f"algorithm={name}"]
                for name, kind in ALGORITHMS.items()
                if not hasattr(kind, "measures")
            },
            "`train`, classes in a workbook": ["train", book, "problem.target=y"],
            "`train problem=series`": ["train", series, "problem=series"],
            "`train -m`": sweep,
            "`report` on a sweep": ["report", swept],
            "`report` on a run": ["report", run],
            "`predict`": ["predict", run, table],
            "`forecast`": forecast,
            "`predict` a forecast": ["predict", plan, sales, "out=next"],
            "`bench`": ["bench", "layers=12,9,1", f"rows={200 * scale}", "populations=256"],
        }
        arrays = (
            "t = np.loadtxt(sys.argv[1], delimiter=',', skiprows=1); x, y = t[:, :-1], t[:, -1]"
        )
        genes = (
            f"genes, kinds = {30 * scale}, (ne.GA, ne.Hybrid, ne.DE, ne.CMAES, ne.PGPE); "
            "sphere = lambda genomes: genomes.square().sum(1)"
        )
        forecaster = "import pandas as pd; ne.Forecaster().fit(pd.read_csv(sys.argv[1])).predict()"
        scripts: dict[str, Call] = {
            **{name: [f"{arrays}\n{code}", table, run] for name, code in ON_ARRAYS.items()},
            **{name: [f"{genes}\n{code}"] for name, code in ON_GENES.items()},
            "Forecaster": [forecaster, sales],
        }
        self.calls: dict[str, Call] = {name: [*NEUROEVO, *each] for name, each in commands.items()}
        for name, (code, *paths) in scripts.items():
            imports = "import sys, numpy as np, neuroevo as ne"
            self.calls[f"`{name}` in Python"] = ["-c", f"{imports}\n{code}", *paths]

    def ready(self, name: str) -> Call:
        """The call, once any run's folder that it reads has been made."""
        for out in self._makers.keys() & self.calls[name]:
            python(*NEUROEVO, *self._makers.pop(out), f"out={out}")
        return self.calls[name]


if __name__ == "__main__":
    main()
