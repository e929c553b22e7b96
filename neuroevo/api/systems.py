"""A system's inputs and outputs in; a model that simulates it out."""

from dataclasses import asdict, replace

import numpy as np
from numpy.typing import ArrayLike

from neuroevo.algorithms import CMAES
from neuroevo.api.running import checked, new_run, run_one
from neuroevo.data.problems.config import System
from neuroevo.data.problems.dataset import Record, Schema, Split
from neuroevo.data.problems.system import new_record
from neuroevo.engine.result import Result
from neuroevo.errors import require
from neuroevo.networks.examples import as_matrix, column_names
from neuroevo.networks.systems import as_signals
from neuroevo.problems.systems import SystemProblem
from neuroevo.settings import Network, Settings, Stop


def identify(
    inputs: ArrayLike,
    outputs: ArrayLike,
    settings: Settings | None = None,
    *,
    warm_up: int | None = None,
    order: int | None = None,
    members: int = System.members,
) -> Result:
    """As `problem=system`, on signals `[rows]` or `[rows, columns]`, and with its defaults for
    the algorithm, network and stop where they are not given. The result has a `SystemModel`."""
    settings = checked(settings).with_defaults(
        algorithm=CMAES(population=16),
        network=Network(activation="relu"),
        stop=Stop(generations=2000),
    )
    record = record_of(inputs, outputs, System(warm_up=warm_up, order=order, members=members))
    result = run_one(new_run(SystemProblem(record).instance(settings), settings), None)
    is_named = column_names(inputs) or column_names(outputs)
    schema = asdict(record.schema) if is_named else {}
    return replace(result, model=replace(result.model, schema=schema))


def record_of(inputs: ArrayLike, outputs: ArrayLike, problem: System) -> Record:
    rows = Split(as_signals(inputs), as_matrix(outputs, "outputs"), ())
    require(len(rows) == len(rows.targets), "The inputs and outputs must have as many rows.")
    features = column_names(inputs) or _named("input", rows.inputs)
    schema = Schema("system", features, column_names(outputs) or _named("output", rows.targets))
    return new_record(problem, schema, {"train": rows}, [])


def _named(word: str, signals: np.ndarray) -> tuple[str, ...]:
    return tuple(f"{word} {number + 1}" for number in range(signals.shape[1]))
