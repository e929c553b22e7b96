"""usage: neuroevo bench [key=value ...]

Time whole generations of the default GA on every device and backend, across population sizes.

  workloads=ar6,demand    some of ar6, demand, large, long, wide and sweep, not all
  layers=12,9,1           your own network, with rows=200, runs=1 and activation=tanh
  populations=100,1000    these sizes, not a range around each workload's own
  seconds=0.1             the length of one timed turn
  out=DIR                 where bench.json and bench.png go
"""

import time
from pathlib import Path

from neuroevo.algorithms import GA
from neuroevo.bench.workloads import STANDARD, Workload
from neuroevo.cli.options import parse
from neuroevo.errors import UserError, require, require_choice, require_number
from neuroevo.settings import Network

SHAPE = ("layers", "rows", "runs", "activation")
MAX_CELLS = 10**9  # rows times columns


def run(arguments: list[str]) -> None:
    _, options = parse(
        arguments, __doc__, 0, ("workloads", *SHAPE, "populations", "seconds", "out")
    )
    workloads = [_own_workload(options)] if options.keys() & SHAPE else _standard(options)
    populations = _counts(options, "populations", "")
    for population in populations:
        GA(population=population)
    try:
        seconds = float(options.get("seconds", 0.1))
    except ValueError:
        raise UserError(f"seconds={options['seconds']} must be a number.") from None
    require_number("seconds", seconds, 0, 60)
    out = Path(options.get("out", time.strftime("outputs/bench_%Y-%m-%d_%H-%M-%S"))).expanduser()

    from neuroevo.bench.survey import survey  # torch is slow to import, so mistakes come first

    survey(workloads, populations, seconds, out)


def _standard(options: dict[str, str]) -> list[Workload]:
    names = options.get("workloads", ",".join(STANDARD)).strip("[]").split(",")
    for name in names:
        require_choice("workloads", name, STANDARD)
    return [STANDARD[name] for name in names]


def _own_workload(options: dict[str, str]) -> Workload:
    require("workloads" not in options, "Give workloads= or your own layers=, not both.")
    layers, rows, runs = (
        _counts(options, *key) for key in (("layers", ""), ("rows", "200"), ("runs", "1"))
    )
    require(
        len(layers) > 1, "Give the network's sizes from inputs to outputs, as in layers=12,9,1."
    )
    require(len(rows) == len(runs) == 1, "rows= and runs= take one number each.")
    require(
        rows[0] * (layers[0] + layers[-1]) <= MAX_CELLS, "That is too much data. Use fewer rows."
    )
    network = Network(hidden=layers[1:-1], activation=options.get("activation", "tanh"))
    return Workload("yours", tuple(layers), str(network.activation), runs[0], 1024, rows[0])


def _counts(options: dict[str, str], key: str, default: str) -> list[int]:
    typed = options.get(key, default)
    items = typed.strip("[]").replace(",", " ").split()
    require(
        all(item.isdecimal() and int(item) > 0 for item in items),
        f"{key}={typed} must be whole numbers above 0, separated by commas.",
    )
    return list(map(int, items))
