"""Every algorithm at its defaults for one second, on a small network and on a large one."""

import warnings
from functools import partial

import numpy as np

from benchmarks import reporting
from benchmarks.rows.proben1 import ALONE, Data, Fit, Options, Rows, fit_in_time, fit_sklearn
from neuroevo import CMAES, DE, GA, PGPE, Hybrid
from neuroevo.bench.workloads import Workload

SEEDS, SECONDS, HELD_OUT = range(3), 1.0, 2000
# Each with its training rows, and the rows that score a generation.
SHAPES = {
    "12-9-1, 500 rows": ((12, 9, 1), 500, None),
    "48-64-18, 50,000 rows, `batch=256`": ((48, 64, 18), 50_000, 256),
}
KINDS = {"GA": GA, "DE": DE, "Separable CMA-ES": partial(CMAES, separable=True), "PGPE": PGPE}
METHODS: dict[str, tuple[Fit, Options]] = {
    name: (partial(fit_in_time, kind), {})
    for name, kind in (KINDS | {"Gradients alone": ALONE, "Hybrid": Hybrid}).items()
} | {"scikit-learn's MLP, Adam": (fit_sklearn, {"solver": "adam", "alpha": 1e-4})}


def main() -> None:
    args = reporting.arguments(__doc__).parse_args()
    warnings.filterwarnings("ignore", module="sklearn")  # that a short fit has not converged
    results: dict[str, dict[str, float]] = {method: {} for method in METHODS}
    for shape, (layers, rows, batch) in SHAPES.items():
        arrays = Workload(shape, layers, "tanh", 1, 1, rows + 2 * HELD_OUT).data()
        parts = (np.split(array, [rows, rows + HELD_OUT]) for array in arrays)
        data = Data(*map(Rows, *parts), seconds=SECONDS)
        shared = {"hidden": layers[1:-1], "activation": "tanh", "loss": "mse", "batch": batch}
        for method, (fit, options) in METHODS.items():
            fitted = fit(data, shared | {"scaling": "standard"} | options, SEEDS)
            results[method][shape] = float(np.mean([data.test_error(each) for each in fitted]))
    reporting.show(
        ["100 × test MSE", *SHAPES],
        [[m, *own.values()] for m, own in results.items()],
        name="one-second",
    )
    reporting.save(args.out, "one-second", results, ["scikit-learn"])


if __name__ == "__main__":
    main()
