"""Whether awkward shapes, other operators or other algorithms are much slower."""

from dataclasses import replace
from functools import partial

from benchmarks import reporting
from benchmarks.peers import evosax_ga
from neuroevo import CMAES, DE, PGPE, PSO, SNES, OpenES
from neuroevo.algorithms.ga import REPLACEMENTS
from neuroevo.bench.search import OwnSearch
from neuroevo.bench.timing import side_by_side
from neuroevo.bench.workloads import STANDARD, Workload
from neuroevo.formulas.crossovers import CROSSOVERS
from neuroevo.formulas.mutations import MUTATIONS
from neuroevo.operators.selection import SELECTIONS

AWKWARD = Workload("7-5-3, 333 × 151", (7, 5, 3), "tanh", runs=1, population=333, rows=151)
SHAPES = [
    replace(AWKWARD, name="8-8-4, 320 × 160", layers=(8, 8, 4), population=320, rows=160),
    AWKWARD,
    Workload("3-2-1, 25 × 17", (3, 2, 1), "tanh", runs=1, population=25, rows=17),
    Workload("101-1, 333 × 1,001", (101, 1), "tanh", runs=1, population=333, rows=1001),
    Workload("5-13-13-13-2, 77 × 33,333", (5, 13, 13, 13, 2), "sigmoid", 1, 77, 33_333),
    Workload("257-129-10, 51 × 501", (257, 129, 10), "tanh", runs=1, population=51, rows=501),
]
SMALL = replace(STANDARD["demand"], population=256)
VARIANTS = {
    "GA": {},
    "`batch=64`": {"batch": 64},
    "`islands=4`": {"islands": 4},
    "`adaptive=true`": {"adaptive": True, "mutation": "gaussian"},
    "`momentum=0.8`": {"momentum": 0.8},
    "DE": {"algorithm": DE},
    "PGPE": {"algorithm": PGPE},
    "SNES": {"algorithm": SNES},
    "OpenES": {"algorithm": OpenES},
    "PSO": {"algorithm": PSO},
    "Separable CMA-ES": {"algorithm": CMAES, "separable": True},
    "Full CMA-ES": {"algorithm": CMAES},
}
OPERATORS = {
    "selection": SELECTIONS,
    "crossover": CROSSOVERS,
    "mutation": MUTATIONS,
    "replacement": REPLACEMENTS,
}


def main() -> None:
    args = reporting.arguments(__doc__).parse_args()
    shapes = {}
    for shape in SHAPES:
        starts = {"fused": partial(OwnSearch, shape), "evosax": partial(evosax_ga.start, shape)}
        shapes[shape.name] = [1e3 * each.median for each in side_by_side(starts, 0.15, 5).values()]
    reporting.show(
        ["Network, population × rows", "neuroevo, ms", "evosax, ms", "Times as fast"],
        [[name, ours, theirs, theirs / ours] for name, (ours, theirs) in shapes.items()],
        "shapes",
    )

    starts = {"default": partial(OwnSearch, STANDARD["demand"])}
    for step, names in OPERATORS.items():
        starts |= {f"{step}={name}": partial(starts["default"], **{step: name}) for name in names}
    timings = side_by_side(starts, 0.05, 7)
    costs = {name: timing.median / timings["default"].median for name, timing in timings.items()}
    reporting.show(["Operator", "Time over the default's"], costs.items())

    starts = {name: partial(OwnSearch, SMALL, **options) for name, options in VARIANTS.items()}
    variants = {name: 1e3 * each.median for name, each in side_by_side(starts, 0.1, 7).items()}
    rows = [[name, ms, ms / variants["GA"]] for name, ms in variants.items()]
    slowest = max(costs, key=costs.__getitem__)
    rows.append([f"The slowest operator on `demand`, `{slowest}`", "", costs[slowest]])
    reporting.show(["", "ms per generation", "Times the GA's"], rows, "variants")
    results = {"milliseconds": shapes, "operators": costs, "variants": variants}
    reporting.save(args.out, "cliffs", results, ["evosax"])


if __name__ == "__main__":
    main()
