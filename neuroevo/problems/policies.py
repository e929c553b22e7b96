"""A policy as a job, in a simulator or in a Gymnasium environment."""

import csv
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from neuroevo.data.problems.dataset import InputColumn, Schema
from neuroevo.digests import digest_of
from neuroevo.engine.result import Result
from neuroevo.errors import UserError, require
from neuroevo.formulas import ops
from neuroevo.networks.model import Model
from neuroevo.operators.sampling import PLOTTED, stream_key
from neuroevo.own_code import name_of
from neuroevo.problems import EPISODE, MODEL, Problem
from neuroevo.problems.config import Gym, Simulator
from neuroevo.problems.stored_models import load_model
from neuroevo.reports.spreadsheet import to_csv
from neuroevo.settings import Settings
from neuroevo.simulators import SIMULATORS
from neuroevo.simulators.dynamics import ALIVE, TOTAL, trace_simulator
from neuroevo.storage import reading, write_atomically
from neuroevo.tasks.episodes import Episodes, PolicyInstance
from neuroevo.tasks.gym import Environment, GymInstance, acting

MOST_PLOTTED_STEPS = 5000

Turn = tuple[Sequence[float], Sequence[float], float]  # observation, action, and the cost so far


class PolicyProblem(Problem):
    files = (MODEL,)
    plots = (EPISODE, "episode.png")

    def __init__(self, title: str, warm_start: Path | None) -> None:
        self._title = title
        self._instances: dict[Hashable, Any] = {}
        self._start = warm_start and load_model(warm_start)

    def instance(self, settings: Settings) -> Any:
        key = (settings.network, settings.loss, settings.batch, str(settings.class_weight))
        if key not in self._instances:
            self._instances[key] = instance = self._new_instance(settings)
            if self._start:
                require(
                    self._start.topology == instance.topology,
                    f"warm_start's network is {self._start.topology}, and this run's is "
                    f"{instance.topology}. Give the network that it was trained with.",
                )
                instance.known = self._start.genome[None]
        return self._instances[key]

    def save(self, out: Path, result: Result) -> None:
        model, (inputs, actions) = result.model, self._columns(result.model)
        classes, columns = tuple(map(str, model.classes)), tuple(map(InputColumn, inputs))
        schema = Schema("table", inputs, actions, classes, columns=columns)
        replace(model, schema=asdict(schema)).save(out / MODEL)

    def finish(self, out: Path, result: Result, settings: Settings) -> dict[str, Any]:
        self.save(out, result)
        network, tested = str(result.model.topology), self.instance(settings).test_episodes
        return {
            "subject": f"a policy ({network}) for {self._title}",
            "network": network,
            "test_episodes": tested,
        }

    def illustrate(self, out: Path, result: Result, settings: Settings) -> None:
        turns = list(islice(self._episode(result.model, settings), MOST_PLOTTED_STEPS))
        header = ("step", *self._columns(result.model)[0], *_named("action", len(turns[0][1])))
        rows = [(step, *seen, *action, cost) for step, (seen, action, cost) in enumerate(turns)]
        write_atomically(out / EPISODE, to_csv([(*header, "total cost"), *rows]))

    @staticmethod
    def draw(folder: Path) -> dict[str, bytes]:
        from neuroevo.reports import plots  # matplotlib is slow to import

        if not (folder / EPISODE).exists():
            return {}
        with reading(folder / EPISODE, "table", "Repeat the run's command."):
            names, *rows = csv.reader((folder / EPISODE).read_text("utf-8-sig").splitlines())
            table = np.array([[cell or "nan" for cell in row] for row in rows], float)
            return {"episode.png": plots.png(plots.episode(names, table))}

    @staticmethod
    def _columns(model: Model) -> tuple[tuple[str, ...], tuple[str, ...]]:
        inputs, outputs = model.topology.sizes[0], model.topology.sizes[-1]
        names = model.features or _named("input", inputs)
        return names, _named("action", 1 if model.classes else outputs)

    def _new_instance(self, settings: Settings) -> Any:
        raise NotImplementedError

    def _episode(self, model: Model, settings: Settings) -> Iterator[Turn]:
        raise NotImplementedError


class SimulatorProblem(PolicyProblem):
    def __init__(self, config: Simulator, warm_start: Path | None = None) -> None:
        given = [each for each in (config.simulator, config.validation) if each is not None]
        simulators = [_made(each, config.options) for each in given]
        title = given[0] if isinstance(given[0], str) else type(simulators[0]).__name__
        super().__init__(title, warm_start)
        self._config = config
        self._traced = [
            trace_simulator(each, config.memory, config.episodes) for each in simulators
        ]
        self._features = _features(
            simulators[0], self._traced[0].dynamics.observations, config.memory
        )
        self.code = tuple(simulators)
        tables = [each.constants[each.dynamics.tables :] for each in self._traced]
        self.digest = digest_of(*tables, self._start and self._start.genome)

    def measure(self, settings: Settings) -> str:
        judge = self._config.validation or self._config.simulator
        name = judge if isinstance(judge, str) else name_of(judge)
        return digest_of(name, *sorted(self._config.options.items()))

    def _new_instance(self, settings: Settings) -> PolicyInstance:
        counts = (self._config.episodes, self._config.test_episodes)
        validation = self._traced[1] if self._config.validation is not None else None
        return PolicyInstance(self._traced[0], settings, *counts, validation, self._features)

    def _episode(self, model: Model, settings: Settings) -> Iterator[Turn]:
        (dynamics, constants, choices, _), zero = self._traced[0], torch.zeros(1, dtype=torch.int32)
        task = Episodes(model.topology, dynamics, torch.from_numpy(constants)[None], 1)
        genome, last = torch.tensor(model.genome, dtype=torch.float64)[None, None], list[Any]()

        def policy(seen: torch.Tensor) -> torch.Tensor:
            last[:] = seen, model.topology.forward(genome, seen[0])
            return last[1]

        key = stream_key(zero + settings.seed % 2**31, zero, PLOTTED)
        for state in task.states(policy, zero.long(), key, zero):
            seen, action = (each.flatten().tolist() for each in last)
            action = [ops.argmax(action[:choices]), *action[choices:]] if choices else action
            yield seen, action, float(state[TOTAL])
            if not state[ALIVE]:
                break


class GymProblem(PolicyProblem):
    def __init__(self, config: Gym, warm_start: Path | None = None) -> None:
        super().__init__(str(config.env), warm_start)
        self._config = config
        self._environment = Environment(str(config.env), config.options, config.steps)
        self._measure = digest_of(config.env, config.steps, *sorted(config.options.items()))
        self.digest = digest_of(self._measure, self._start and self._start.genome)
        self.code = (self._environment.kind,)

    def measure(self, settings: Settings) -> str:
        return self._measure

    def _new_instance(self, settings: Settings) -> GymInstance:
        counts = (self._config.episodes, self._config.test_episodes)
        return GymInstance(self._environment, settings, *counts)

    def _episode(self, model: Model, settings: Settings) -> Iterator[Turn]:
        policy = acting(model.topology, torch.tensor(model.genome)[None])
        for seen, actions, costs in self._environment.turns(policy, [0]):
            yield seen[0].tolist(), np.ravel(actions[0]).tolist(), float(costs[0])


def _made(simulator: Any, options: Mapping[str, Any]) -> Any:
    maker = SIMULATORS[simulator] if isinstance(simulator, str) else simulator
    if not callable(maker) or (hasattr(maker, "step") and not isinstance(maker, type)):
        require(not options, "problem.options go to a simulator's class. Name that, not an object.")
        return simulator
    try:
        return maker(**options)
    except TypeError as error:
        raise UserError(
            f"{name_of(maker)} cannot be made from problem.options: {error}."
        ) from error


def _features(simulator: Any, inputs: int, memory: int) -> tuple[str, ...]:
    """The names of a policy's inputs, if the simulator gives any."""
    given, count = getattr(simulator, "observed", ()), inputs - memory
    names = (given,) if isinstance(given, str) else tuple(map(str, given))  # ("x") is no tuple
    require(
        len(names) in (0, count),
        f"observed must name each input: observe returns {count}, and observed has {len(names)}.",
    )
    require(
        len(set(names)) == len(names),
        f"observed has a name twice: {', '.join(names)}. Give each input its own, "
        "because predict finds them by name.",
    )
    return (*names, *_named("input", inputs)[count:]) if names else ()


def _named(word: str, count: int) -> tuple[str, ...]:
    return tuple(f"{word} {number + 1}" for number in range(count)) if count > 1 else (word,)
