"""Every command and public class as a whole process, on a usual input and on ten times that.

Each process has one core. Cold is with no kernel cached. docs/benchmarks.md describes the inputs.
"""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks import reporting
from benchmarks.interfaces import generated
from benchmarks.processes import NEUROEVO, on_each_core, python
from neuroevo.algorithms import ALGORITHMS

Call = list[object]  # Python's arguments

HEADER = ["", "Cold, s", "Warm, s", "MB", "Ten times, s", "Ten times, MB"]
AT_ONCE = {"--help": 0, "train --help": 0, "order --help": 0, "train sead=1": 2}  # exit statuses
OWN = "benchmarks.interfaces.own"
PREAMBLE = f"""
import sys, numpy as np, neuroevo as ne, {OWN} as own
scale, paths = int(sys.argv[1]), sys.argv[2:]
genes, seeds = 30 * scale, [ne.Settings(seed=seed) for seed in range(4)]
"""
ARRAYS = "t = np.loadtxt(paths[0], delimiter=',', skiprows=1); x, y = t[:, :-1], t[:, -1]\n"
SCRIPTS = {  # with the files that each reads
    "`train`, `train_many`": (f"{ARRAYS}ne.train(x, y); ne.train_many(x, y, seeds)", "table.csv"),
    "`TorchModule`": (
        f"{ARRAYS}import torch; module = ne.TorchModule(torch.nn.Linear(11, 1))\n"
        "ne.train(x, y, ne.Settings(network=module))",
        "table.csv",
    ),
    "`EvoRegressor`, `EvoClassifier`": (
        f"{ARRAYS}ne.EvoRegressor().fit(x, y).predict(x)\n"
        "ne.EvoClassifier().fit(x, y > 0).predict(x)",
        "table.csv",
    ),
    "`Model`, `Snapshot`, `forward`": (
        f"{ARRAYS}m = ne.Model.load(paths[1] + '/model.safetensors'); m.predict(x); m.to_torch()\n"
        "m.to_onnx('m.onnx'); m.save('m.safetensors')\n"
        "saved = ne.Snapshot.load(paths[1] + '/checkpoint.safetensors')\n"
        "ne.forward(m.topology, saved.state['genomes'], x)",
        "table.csv",
        "run",
    ),
    "`minimize`, `minimize_many`": (
        "ne.minimize(own.rastrigin, genes); ne.minimize_many(own.rastrigin, genes, seeds)",
    ),
    "`Search`": (
        "search = ne.Search(genes)\nfor _ in range(1000): search.tell(own.rastrigin(search.ask()))",
    ),
    "`train_policy`": ("ne.train_policy(own.Heater(steps=100 * scale))",),
    "`identify`, `SystemModel`": (
        f"{ARRAYS}model = ne.identify(x, y, ne.Settings(stop=ne.Stop(generations=100))).model\n"
        "model.save('m.safetensors'); ne.SystemModel.load('m.safetensors').simulate(x, y[:50])",
        "record.csv",
    ),
    "`Forecaster`": (
        "import pandas as pd; ne.Forecaster().fit(pd.read_csv(paths[0])).predict()",
        "sales.csv",
    ),
    "`plan_orders`": ("ne.plan_orders(*paths)", "sales.csv", "stock.csv"),
}


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="words in the names of some rows")
    args = parser.parse_args()

    def is_chosen(name: str) -> bool:
        return any(word in name for word in args.only)

    rows: list[list[object]] = [
        [f"`{typed}`", "", *python(*NEUROEVO, *typed.split(), status=status), "", ""]
        for typed, status in AT_ONCE.items()
        if is_chosen(f"`{typed}`")
    ]
    with tempfile.TemporaryDirectory() as folder:
        usual, large = (Inputs(Path(folder, str(scale)), scale) for scale in (1, 10))
        names = list(filter(is_chosen, usual.calls))
        on_each_core(prepare, [*large.makers_for(names), *usual.makers_for(names)])
        calls = ([each.calls[name] for name in names] for each in (usual, large))
        rows += on_each_core(measured, names, *calls)
    reporting.show(HEADER, rows, name="interfaces")
    if args.only == [""]:
        results = [dict(zip(HEADER, row, strict=True)) for row in rows]
        reporting.save(args.out, "interfaces", results)


def prepare(call: Call) -> None:
    python(*call)


def measured(name: str, usual: Call, large: Call) -> list[object]:
    with tempfile.TemporaryDirectory() as cache:
        cold = python(*usual, NUMBA_CACHE_DIR=cache)
        warm = python(*usual, NUMBA_CACHE_DIR=cache) if any(Path(cache).rglob("*.nbc")) else cold
        return [name, cold.seconds, *warm, *python(*large, NUMBA_CACHE_DIR=cache)]


class Inputs:
    """Files of one scale, and each interface's call on them."""

    def __init__(self, folder: Path, scale: int) -> None:
        folder.mkdir()
        table = generated.table(folder / "table.csv", 1000 * scale, 11)
        series = generated.sales(folder / "series.csv", 1, 700 * scale, "D", wide=True)
        record = generated.record(folder / "record.csv", 1000 * scale)
        sales = generated.sales(folder / "sales.csv", 150 * scale, 60)
        stock = generated.stock(folder / "stock.csv", 150 * scale)
        frame, book = pd.read_csv(table), folder / "classes.xlsx"
        frame.assign(y=pd.qcut(frame.y, 3, ["low", "mid", "high"])).to_excel(book, index=False)

        def function(name: str, *keys: str) -> Call:
            return ["train", f"problem.function={OWN}.{name}", f"problem.genes={30 * scale}", *keys]

        def algorithm(name: str) -> Call:
            if not hasattr(ALGORITHMS[name], "measures"):
                return [*train, f"algorithm={name}"]
            grid = "algorithm.measures=[[-1,1],[-1,1]]", f"algorithm.reference={30 * scale}"
            return function("arm", f"algorithm={name}", *grid)

        train, forecast = ["train", table, "problem.target=y"], ["forecast", sales]
        sweep = ["train", "-m", f"seed=range({20 * scale})", "algorithm.elites=1,5"]
        heater = f"problem.simulator={OWN}.Heater", f"+problem.options.steps={100 * scale}"
        system = ["train", record, "problem=system", "problem.target=y", "stop.generations=100"]
        gym = ["train", "problem.env=Pendulum-v1", f"problem.steps={20 * scale}"]
        run, swept, plan = folder / "run", folder / "sweep", folder / "plan"
        self._makers: dict[object, Call] = {
            plan: [*forecast, "windows=0"],
            swept: sweep,
            run: [*train, "stop.generations=1"],
        }
        commands = {
            **{f"`train algorithm={name}`": algorithm(name) for name in ALGORITHMS},
            "`train`, classes in a workbook": ["train", book, "problem.target=y"],
            "`train problem=series`": ["train", series, "problem=series"],
            "`train problem=function`": function("rastrigin"),
            "`train problem=function`, a formula": function("rippled"),
            "`train problem=simulator`": ["train", *heater],
            "`train problem=system`": system,
            "`train problem=gym`": [*gym, "stop.generations=5"],
            "`train -m`": sweep,
            "`report` on a sweep": ["report", swept],
            "`report` on a run": ["report", run],
            "`predict`": ["predict", run, table],
            "`forecast`": forecast,
            "`predict` a forecast": ["predict", plan, sales, "out=next"],
            "`order`": ["order", sales, f"stock={stock}"],
            "`bench`": ["bench", "layers=12,9,1", f"rows={200 * scale}", "populations=256"],
        }
        self.calls: dict[str, Call] = {name: [*NEUROEVO, *each] for name, each in commands.items()}
        for name, (code, *files) in SCRIPTS.items():
            paths = (folder / file for file in files)
            self.calls[f"Python: {name}"] = ["-c", PREAMBLE + code, scale, *paths]

    def makers_for(self, names: list[str]) -> list[Call]:
        """The commands that make the folders which those calls read."""
        return [
            [*NEUROEVO, *call, f"out={out}"]
            for out, call in self._makers.items()
            if any(out in self.calls[name] for name in names)
        ]


if __name__ == "__main__":
    main()
