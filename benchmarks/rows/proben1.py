"""Test errors on four PROBEN1 tables: four methods at equal time, each with tuned settings.

Validation rows choose the settings. They also choose within a run, so a candidate is trained with
one half of them and judged on the other. Test rows are used once, for the chosen settings.
"""

import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.neural_network import MLPClassifier, MLPRegressor

from benchmarks import reporting
from neuroevo import GA, Hybrid, Model, Network, Settings, Stop, train, train_many

# Prechelt (1994): the mean test errors of a linear network and an MLP, and that MLP's layers.
PUBLISHED = {
    "cancer1": (2.93, 1.38, (4, 2)),
    "diabetes1": (25.83, 24.10, (32,)),
    "glass1": (46.04, 32.70, (16, 8)),
    "building1": (0.78, 1.36, (16,)),
}
SEEDS, TUNING_SEEDS, GENERATIONS = range(20), range(100, 102), 100

Options = dict[str, Any]
Predictor = Callable[[np.ndarray], np.ndarray]  # inputs to targets, or to the classes' shares


class Rows(NamedTuple):
    inputs: np.ndarray
    targets: np.ndarray  # numbers [rows, targets], or labels [rows]


class Data(NamedTuple):
    train: Rows
    validation: Rows
    test: Rows
    seconds: float = 0.2  # for a timed run

    @property
    def classes(self) -> np.ndarray | None:
        return np.unique(self.train.targets) if self.train.targets.ndim == 1 else None

    def squared_error(self, predict: Predictor, rows: Rows) -> float:
        """For classes the Brier score, which is steadier than the share of errors."""
        wanted = rows.targets if self.classes is None else rows.targets[:, None] == self.classes
        return float(100 * np.mean((predict(rows.inputs) - wanted) ** 2))

    def test_error(self, predict: Predictor) -> float:
        if self.classes is None:
            return self.squared_error(predict, self.test)
        chosen = self.classes[predict(self.test.inputs).argmax(1)]
        return float(100 * np.mean(chosen != self.test.targets))


Fit = Callable[[Data, Options, Sequence[int]], list[Predictor]]


def load(path: Path) -> Data:
    table = pd.read_csv(path)
    inputs = table.filter(regex="^x").to_numpy()
    targets = table.label.to_numpy(str) if "label" in table else table.filter(regex="^y").to_numpy()
    parts = (np.flatnonzero(table["split"] == name) for name in ("train", "validation", "test"))
    return Data(*(Rows(inputs[part], targets[part]) for part in parts))


def grid(**choices: Sequence[Any]) -> list[Options]:
    return [dict(zip(choices, each, strict=True)) for each in product(*choices.values())]


def tuned(data: Data, fit: Fit, candidates: list[Options]) -> Options:
    halves = [
        Rows(*half) for half in zip(*(np.array_split(a, 2) for a in data.validation), strict=True)
    ]

    def judged(options: Options) -> float:
        return float(
            np.mean(
                [
                    data.squared_error(predict, other)
                    for own, other in (halves, halves[::-1])
                    for predict in fit(data._replace(validation=own), options, TUNING_SEEDS)
                ]
            )
        )

    return min(candidates, key=judged)


def settings(kind: Any, options: Options, stop: Stop, seed: int) -> Settings:
    own = dict(options)
    network = Network(hidden=own.pop("hidden"), activation=own.pop("activation"))
    common = {key: own.pop(key) for key in ("loss", "scaling", "batch") if key in own}
    return Settings(
        network=network, algorithm=kind(**own), stop=stop, seed=seed, device="cpu", **common
    )


def predictor(model: Model, options: Options) -> Predictor:
    if options["loss"] == "cross_entropy":
        return lambda inputs: softmax(model.outputs(inputs), axis=1)
    return model.outputs


def fit_hybrid(data: Data, options: Options, seeds: Sequence[int]) -> list[Predictor]:
    runs = [settings(Hybrid, options, Stop(generations=GENERATIONS), seed) for seed in seeds]
    results = train_many(*data.train, runs, validation=data.validation)
    return [predictor(result.model, options) for result in results]


def fit_in_time(kind: Any, data: Data, options: Options, seeds: Sequence[int]) -> list[Predictor]:
    def fit(stop: Stop, seed: int) -> Predictor:
        result = train(*data.train, settings(kind, options, stop, seed), validation=data.validation)
        return predictor(result.model, options)

    fit(Stop(generations=1), 0)  # compiles the kernels, or loads them
    return [fit(Stop(generations=None, seconds=data.seconds), seed) for seed in seeds]


def fit_sklearn(data: Data, options: Options, seeds: Sequence[int]) -> list[Predictor]:
    return [sklearn_mlp(data, options, seed) for seed in seeds]


def sklearn_mlp(data: Data, options: Options, seed: int) -> Predictor:
    """Scaled as ours is, and it too keeps the weights that did best on validation rows."""
    (inputs, targets), standard = data.train, options["scaling"] == "standard"
    classify = data.classes is not None
    shift, scale = (inputs.mean(0), inputs.std(0)) if standard else (0, 1)
    offset, unit = (targets.mean(0), targets.std(0)) if standard and not classify else (0, 1)
    inputs, targets = (inputs - shift) / scale, targets if classify else (targets - offset) / unit
    mlp = (MLPClassifier if classify else MLPRegressor)(
        hidden_layer_sizes=options["hidden"],
        activation=options["activation"],
        solver=options["solver"],
        alpha=options["alpha"],
        learning_rate_init=0.01,
        max_iter=1 if options["solver"] == "adam" else 10,
        warm_start=True,
        random_state=seed,
    )

    def predict(rows: np.ndarray) -> np.ndarray:
        rows = (rows - shift) / scale
        return (
            mlp.predict_proba(rows)
            if classify
            else mlp.predict(rows).reshape(len(rows), -1) * unit + offset
        )

    best, end, advance = np.inf, time.perf_counter() + data.seconds, mlp.fit
    while time.perf_counter() < end:
        advance(inputs, targets)
        advance = getattr(mlp, "partial_fit", mlp.fit)  # which keeps Adam's moments
        if (error := data.squared_error(predict, data.validation)) < best:
            best = error
            kept = [[each.copy() for each in part] for part in (mlp.coefs_, mlp.intercepts_)]
    mlp.coefs_, mlp.intercepts_ = kept
    return predict


def hybrid_grid(data: Data, published: tuple[int, ...]) -> list[Options]:
    layers = list(dict.fromkeys([published, (32,)]))
    networks = grid(hidden=[()], activation=["tanh"]) + grid(
        hidden=layers, activation=["tanh", "relu"]
    )
    others = grid(
        loss=["mse"] if data.classes is None else ["cross_entropy", "mse"],
        scaling=["standard", "none"],
        weight_decay=[0.01, 0.1, 1.0],
        rank_by=["validation", "training"],
    )
    return [network | other for network, other in product(networks, others)]


ALONE = partial(Hybrid, population=1, elites=1, learning_rate_spread=1, weight_decay_spread=1)
# Six candidates each, on the network, loss and scaling that the tuned hybrid has.
METHODS: dict[str, tuple[Fit, list[Options]]] = {
    "GA": (
        partial(fit_in_time, GA),
        grid(population=[64, 256], bounds=[(-0.5, 0.5), (-2, 2), None]),
    ),
    "Gradients alone": (
        partial(fit_in_time, ALONE),
        grid(learning_rate=[0.003, 0.01], weight_decay=[0.01, 0.1, 1.0]),
    ),
    "Hybrid": (
        partial(fit_in_time, Hybrid),
        grid(rank_by=["validation", "training"], weight_decay=[0.01, 0.1, 1.0]),
    ),
    "scikit-learn's MLP": (fit_sklearn, grid(solver=["adam", "lbfgs"], alpha=[0.01, 0.1, 1.0])),
}


def test_errors(data: Data, name: str, method: str) -> list[float]:
    settings_for = partial(reporting.kept, "proben1-settings")
    best = settings_for(
        name, lambda: tuned(data, fit_hybrid, hybrid_grid(data, PUBLISHED[name][2]))
    )
    shared = {key: best[key] for key in ("hidden", "activation", "loss", "scaling")}
    fit, candidates = METHODS[method]
    candidates = [shared | each for each in candidates]
    chosen = settings_for(f"{name}: {method}", partial(tuned, data, fit, candidates))
    return [data.test_error(predict) for predict in fit(data, chosen, SEEDS)]


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"), help="has proben1/")
    parser.add_argument("--tables", nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    args = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")  # that a short fit has not converged
    tables = {name: load(args.data / "proben1" / f"{name}.csv") for name in args.tables}
    errors = {m: [test_errors(data, name, m) for name, data in tables.items()] for m in METHODS}
    rows = [["Prechelt, the better of linear and MLP", *(min(PUBLISHED[t][:2]) for t in tables)]]
    for method, own in errors.items():
        rows.append([method, *(f"{np.mean(e):#.3g} ± {np.std(e, ddof=1):#.2g}" for e in own)])
    reporting.show(["Test error", *(f"`{name}`" for name in tables)], rows, name="proben1")
    reporting.save(args.out, "proben1", errors, ["scikit-learn"])


if __name__ == "__main__":
    main()
