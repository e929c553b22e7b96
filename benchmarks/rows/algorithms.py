"""Whole generations of DE, CMA-ES and PGPE on the `demand` workload, beside evosax's."""

from functools import partial

from benchmarks import reporting
from benchmarks.peers import evosax_strategies
from neuroevo import CMAES, DE, PGPE, Algorithm, Network, Settings, Stop
from neuroevo.bench.timing import side_by_side
from neuroevo.bench.workloads import STANDARD
from neuroevo.engine.runs import Run, start
from neuroevo.networks.examples import Examples
from neuroevo.tasks.preparation import Prepared

WORKLOAD, STEP = STANDARD["demand"], 0.1
OURS = {
    "de": DE(population=WORKLOAD.population, strategy="best", weight=0.8, weight_dither=0),
    "cmaes": CMAES(population=WORKLOAD.population, step=STEP),
    "pgpe": PGPE(population=WORKLOAD.population, step=STEP),
}


class OwnSearch:
    def __init__(self, algorithm: Algorithm) -> None:
        settings = Settings(
            network=Network(hidden=WORKLOAD.layers[1:-1], activation=WORKLOAD.activation),
            algorithm=algorithm,
            stop=Stop(generations=2**31 - 1),
            scaling="none",
            device="cpu",
        )
        data = Prepared(Examples.from_arrays(WORKLOAD.data()), settings)
        self._evolution = start([Run(data, settings)])

    def advance(self, generations: int) -> None:
        if self._evolution.advance(generations) < generations:
            raise RuntimeError("The run stopped, so its time would be too short.")


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--seconds", type=float, default=0.2, help="the length of one turn")
    parser.add_argument("--rounds", type=int, default=7)
    args, rows, results = parser.parse_args(), [], {}
    for name, algorithm in OURS.items():
        contenders = {"neuroevo": partial(OwnSearch, algorithm)} | {
            f"evosax, {layout}": partial(evosax_strategies.start, name, WORKLOAD, layout, STEP)
            for layout in evosax_strategies.LAYOUTS
        }
        timings = side_by_side(contenders, args.seconds, args.rounds)
        results[name] = {who: timing._asdict() for who, timing in timings.items()}
        own, *theirs = (1e3 * timing.median for timing in timings.values())
        rows.append([name, own, *theirs, min(theirs) / own])
    reporting.show(["ms per generation", *contenders, "times as fast"], rows)
    reporting.save(args.out, "optimisers-speed", results, ["evosax"])


if __name__ == "__main__":
    main()
