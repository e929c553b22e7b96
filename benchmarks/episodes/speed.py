"""Whole generations of a policy search, beside evosax over the fastest of several forms in JAX."""

from functools import partial
from statistics import geometric_mean
from typing import Any

from benchmarks import reporting
from benchmarks.peers.jax_episodes import EvosaxPolicySearch, Form
from neuroevo import CMAES, PGPE, Network, Settings, Stop
from neuroevo.bench.timing import side_by_side
from neuroevo.engine.runs import Run, start
from neuroevo.simulators import SIMULATORS
from neuroevo.simulators.dynamics import trace_simulator
from neuroevo.tasks.episodes import PolicyInstance

WORKLOADS = {"pendulum": (3, 16, 1), "swingup": (5, 12, 1), "lost_sales": (4, 16, 1)}
EPISODES = 32
FORMS = {
    "cpu": [Form(policy, 1, chunk) for policy in ("sums", "units") for chunk in (0, 16)]
    + [Form("product")],
    "cuda": [Form("sums"), Form("sums", 5), Form("units"), Form("units", 5)],
}
CONTENDERS = {
    "cmaes": "neuroevo's separable CMA-ES",
    "pgpe": "neuroevo's PGPE",
    "evosax": "evosax's PGPE over JAX by hand",
    "gymnax": "The same over gymnax",
}
TRAINED = 100  # generations before ours is timed, after which its episodes no longer end early


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--device", default="cpu", choices=FORMS)
    parser.add_argument("--populations", type=int, nargs="+", default=[256])
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.25)
    args, results = parser.parse_args(), {}
    for population in args.populations:
        for name in args.workloads:
            results[f"{name} {population}"] = found = compared(name, population, args)
            print(name, population, found, flush=True)
            # Now too, in case the rest is cut short.
            reporting.save(args.out, "episodes", results, ["evosax", "jax"], args.device)
    show(list(results.values()), [f"`{key.replace(' ', '`, ')}" for key in results], args.device)
    reporting.save(args.out, "episodes", results, ["evosax", "jax"], args.device)


def show(results: list[dict[str, Any]], titles: list[str], device: str) -> None:
    """The headline is of separable CMA-ES, which is the default."""
    times = {who: [each["ms"].get(who, [""])[0] for each in results] for who in CONTENDERS}
    rows = [[f"{CONTENDERS[who]}, ms", *own, ""] for who, own in times.items() if any(own)]
    ratios = [peer / own for peer, own in zip(times["evosax"], times["cmaes"], strict=True)]
    rows.append(["**CMA-ES, times as fast as JAX by hand**", *ratios, geometric_mean(ratios)])
    if device == "cpu":
        rows.append(["Our aim", *[2] * len(ratios), 6])
    reporting.show(["Task, population", *titles, "Geometric mean"], rows, name="episodes")
    reporting.headline("Episodes", geometric_mean(ratios))


def compared(name: str, population: int, args: Any) -> dict[str, Any]:
    peer = partial(
        EvosaxPolicySearch, name, WORKLOADS[name], population, EPISODES, device=args.device
    )
    peers = {str(form): peer(form) for form in FORMS[args.device]}
    trial = side_by_side({key: lambda own=own: own for key, own in peers.items()}, 0.05, 3)
    fastest = min(trial, key=trial.__getitem__)
    contenders = {
        each.name: partial(ours, name, each, args.device)
        for each in (PGPE(population=population), CMAES(population=population, separable=True))
    }
    contenders["evosax"] = lambda: peers[fastest]
    if name == "pendulum" and args.device == "cpu":
        contenders["gymnax"] = partial(peer, Form("gymnax"))
    timings = side_by_side(contenders, args.seconds, args.rounds)
    return {
        "ms": {who: [1e3 * each for each in timing[:3]] for who, timing in timings.items()},
        "forms": {form: 1e3 * timing.median for form, timing in trial.items()},
    }


def ours(name: str, algorithm: Any, device: str) -> Any:
    network, stop = Network(hidden=WORKLOADS[name][1:-1]), Stop(generations=2**31 - 1)
    settings = Settings(network=network, algorithm=algorithm, stop=stop, device=device)
    instance = PolicyInstance(trace_simulator(SIMULATORS[name]()), settings, EPISODES)
    evolution = start([Run(instance, settings)])
    evolution.advance(TRAINED)
    return evolution


if __name__ == "__main__":
    main()
