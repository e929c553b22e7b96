"""A pack of runs that evolve side by side, a block of generations at a time."""

import math
import time
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from neuroevo.algorithms.ga import GeneticAlgorithm
from neuroevo.backends import RunsGenerations, choose_backend
from neuroevo.engine.history import History
from neuroevo.engine.step import first_step, step, stop_reasons
from neuroevo.formulas.ranking import RUNNING, STOP_REASONS
from neuroevo.settings import Settings, Stop
from neuroevo.state import STATISTICS, Limits, Population, Progress, Runs, Task, map_tensors

BLOCK_SECONDS = 0.25  # between visits to the host: observers, signals, stop.seconds
BLOCK_GROWTH = 16
LONGEST_BLOCK = 1 << 20  # generations times runs


class Observer(Protocol):
    def __call__(self, evolution: "Evolution", /) -> None:
        """Called once at the start and after each block. It may raise to end the loop."""


class Evolution:
    """Runs whose settings have one `shape()`, on the data sets of one task.

    Building it evaluates generation 0, unless `saved` holds the `tensors()` of an earlier one.
    `dataset` gives each run's index into the task's patterns, and `known` seeds generation 0.
    """

    def __init__(
        self,
        task: Task,
        settings: Sequence[Settings],
        *,
        dataset: Sequence[int] | None = None,
        known: Tensor | None = None,
        saved: dict[str, Tensor] | None = None,
    ) -> None:
        if len({each.shape() for each in settings}) != 1:
            raise ValueError("The runs of a pack must have settings of the same shape().")
        self.device, dtype = task.train.inputs.device, task.train.inputs.dtype
        self.settings = settings
        self.backend = choose_backend(settings[0].backend, task)
        self.algorithm = GeneticAlgorithm.pack([s.algorithm for s in settings], dtype, self.device)
        runs = Runs(
            torch.tensor([each.seed for each in settings]).to(torch.int32),
            torch.tensor(dataset or [0] * len(settings)),
            _limits([each.stop for each in settings], dtype),
        )
        self.runs = map_tensors(lambda tensor: tensor.to(self.device), runs)
        self._time_limit = np.array([_or(each.stop.seconds, math.inf) for each in settings])
        if saved is None:
            with torch.no_grad():
                self.population, self.progress, row = first_step(
                    self.algorithm, self.backend, self.runs, known
                )
            self.history = History(row[:, None].cpu().numpy())
            self.seconds = np.zeros(len(settings))
        else:
            self._restore(saved)

    def run(self, observers: Sequence[Observer] = ()) -> None:
        """Evolve until every run has stopped."""
        pace, longest = math.inf, 1
        while True:
            for observer in observers:
                observer(self)
            running = self._running()
            if not len(running):
                return
            spare = min(BLOCK_SECONDS, (self._time_limit - self.seconds)[running].min())
            started = time.perf_counter()
            done = self.advance(max(1, min(int(spare / pace), longest)))
            pace = (time.perf_counter() - started) / done
            longest = min(BLOCK_GROWTH * done, LONGEST_BLOCK // len(running))

    @torch.no_grad()
    def advance(self, generations: int) -> int:
        """Take each run that has not stopped up to `generations` further. Returns the most taken."""
        running = self._running()
        if not len(running):
            return 0
        started = time.perf_counter()
        index = torch.from_numpy(running).to(self.device)
        pack = (self.algorithm, self.runs, self.population, self.progress)
        if some_stopped := len(running) < len(self.settings):
            pack = tuple(map_tensors(lambda tensor: tensor[index], each) for each in pack)  # type: ignore[assignment]
        before = pack[3].generation.cpu().numpy().copy()
        generations = min(generations, int((pack[1].limits.generations - pack[3].generation).max()))

        population, progress, rows = self._block(*pack, generations)

        taken = progress.generation.cpu().numpy() - before
        self.history.write(running, before + 1, taken, rows.cpu().numpy())
        if some_stopped:
            for whole, part in ((self.population, population), (self.progress, progress)):
                map_tensors(lambda old, new: old.index_copy_(0, index, new), whole, part)
        else:
            self.population, self.progress = population, progress
        self.seconds[running] += time.perf_counter() - started
        return int(taken.max())

    def stop_reasons(self) -> list[str]:
        """Why each run has stopped, or "running"."""
        codes = stop_reasons(self.progress, self.runs.limits).tolist()
        late = self.seconds >= self._time_limit
        return [
            "seconds" if code == RUNNING and is_late else STOP_REASONS[code]
            for code, is_late in zip(codes, late, strict=True)
        ]

    def tensors(self) -> dict[str, Tensor]:
        """The whole state, on the CPU. There is no generator to save: draws are pure."""
        named = {
            "history": torch.from_numpy(self.history.table()),
            "seconds": torch.from_numpy(self.seconds),
        }
        for prefix, part in (("population", self.population), ("progress", self.progress)):
            named |= {f"{prefix}.{name}": tensor.cpu() for name, tensor in part._asdict().items()}
        return named

    def _restore(self, saved: dict[str, Tensor]) -> None:
        def fields(prefix: str, names: Sequence[str]) -> list[Tensor]:
            return [saved[f"{prefix}.{name}"].to(self.device, copy=True) for name in names]

        self.population = Population(*fields("population", Population._fields))
        self.progress = Progress(*fields("progress", Progress._fields))
        self.history = History(saved["history"].numpy().copy())
        self.seconds = saved["seconds"].numpy().copy()

    def _running(self) -> np.ndarray:
        codes = stop_reasons(self.progress, self.runs.limits).cpu().numpy()
        return np.flatnonzero((codes == RUNNING) & (self.seconds < self._time_limit))

    def _block(
        self,
        algorithm: GeneticAlgorithm,
        runs: Runs,
        population: Population,
        progress: Progress,
        generations: int,
    ) -> tuple[Population, Progress, Tensor]:
        rows = progress.loss.new_empty(len(runs.seed), generations, len(STATISTICS))
        if isinstance(self.backend, RunsGenerations):
            self.backend.run_generations(*algorithm, runs, population, progress, rows)
        else:
            for row in rows.unbind(1):
                population, progress, statistics = step(
                    algorithm, self.backend, runs, population, progress
                )
                row.copy_(statistics)
        return population, progress, rows


def _limits(stops: Sequence[Stop], dtype: torch.dtype) -> Limits:
    never = torch.iinfo(torch.int32).max
    return Limits(
        torch.tensor([_or(stop.generations, never) for stop in stops]),
        torch.tensor([_or(stop.patience, never) for stop in stops]),
        torch.tensor([_or(stop.target, -math.inf) for stop in stops], dtype=dtype),
        torch.tensor([_or(stop.diversity, -math.inf) for stop in stops], dtype=dtype),
    )


def _or(value: float | None, otherwise: float) -> float:
    return otherwise if value is None else value
