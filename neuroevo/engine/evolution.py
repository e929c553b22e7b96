"""A pack of runs that evolve side by side, a block of generations at a time."""

import math
import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from neuroevo.algorithms import Algorithm, State, in_order, pack_algorithm
from neuroevo.algorithms.ga import GeneticAlgorithm
from neuroevo.backends import Backend, RunsGenerations, choose_backend
from neuroevo.backends.bmm import Bmm
from neuroevo.engine.history import History
from neuroevo.engine.snapshot import Snapshot
from neuroevo.engine.step import Batch, first_step, step
from neuroevo.engine.stepping import Stepper
from neuroevo.engine.stopping import pack_limits, stop_reasons
from neuroevo.formulas.ranking import RUNNING, STOP_REASONS
from neuroevo.operators.sampling import lengths
from neuroevo.settings import Settings
from neuroevo.state import STATISTICS, Progress, Runs, Task, map_tensors

BLOCK_SECONDS = 0.25  # between visits to the host, for logging, signals and stop.seconds
BLOCK_GROWTH = 16
LONGEST_BLOCK = 1 << 20  # generations times runs
FEWEST_TO_REHEARSE = 50  # generations, beside which one that is thrown away costs little


class Pack(NamedTuple):
    """Everything that has a `runs` axis."""

    algorithm: Algorithm
    runs: Runs
    state: State
    progress: Progress


class Evolution:
    """Runs whose settings have one `shape()`, on the data sets of one task.

    Building it evaluates generation 0, unless the runs go on from `saved` snapshots. `dataset`
    gives each run's index into the task's patterns, and `known` genomes seed generation 0.
    """

    @torch.no_grad()
    def __init__(
        self,
        task: Task,
        settings: Sequence[Settings],
        *,
        dataset: Sequence[int] | None = None,
        known: Tensor | None = None,
        saved: Sequence[Snapshot] | None = None,
    ) -> None:
        if len({each.shape() for each in settings}) != 1:
            raise ValueError("The runs of a pack must have settings of the same shape().")
        self.device = task.train.inputs.device
        self.backend = choose_backend(settings[0].backend, task)
        algorithm, runs = pack_runs(task, settings, dataset)
        batch = Batch(settings[0].batch, lengths(task.train)) if settings[0].batch else None
        seconds = (each.stop.seconds for each in settings)
        self._time_limits = np.array([math.inf if limit is None else limit for limit in seconds])
        if saved is None:
            state, progress, rows = first_step(algorithm, self.backend, runs, known, batch)
            self._history = History(list(rows[:, None].cpu().numpy()))
            self._seconds = np.zeros(len(settings))
        else:
            state = algorithm.state_type(**self._stacked([each.state for each in saved]))
            progress = Progress(**self._stacked([each.progress for each in saved]))
            self._history = History([each.history for each in saved])
            self._seconds = np.array([each.seconds for each in saved])
        self.pack = Pack(algorithm, runs, state, progress)
        one_step = partial(_next_generation, self.backend, batch)
        self._stepper = Stepper(one_step, self.backend, algorithm)
        self._batch = batch
        if not isinstance(self.backend, Bmm):  # which would call the user's function once more
            self._compile()

    def blocks(self) -> Iterator[None]:
        """Evolve until every run has stopped, yielding after each block of generations."""
        pace, longest = math.inf, 1
        while len(running := self._running()):
            left = (self._time_limits - self._seconds)[running].min() * len(running)
            spare = min(BLOCK_SECONDS, left)
            started = time.perf_counter()
            done = self.advance(max(1, min(int(spare / pace), longest)))
            pace = (time.perf_counter() - started) / done
            longest = min(BLOCK_GROWTH * done, LONGEST_BLOCK // len(running))
            yield

    def run(self) -> list[Snapshot]:
        for _ in self.blocks():
            pass
        return self.snapshots()

    def advance(self, generations: int) -> int:
        """Take the runs that have not stopped up to `generations` on. Returns the most taken."""
        # Inference mode makes small ops cheaper, but only this backend does without autograd.
        fused_cpu = (self.backend.name, self.device.type) == ("fused", "cpu")
        with torch.inference_mode() if fused_cpu else torch.no_grad():
            return self._advance(generations)

    def snapshots(self) -> list[Snapshot]:
        """A copy of each run as it stands."""
        state, progress = (
            {name: tensor.to("cpu", copy=True).numpy() for name, tensor in part._asdict().items()}
            for part in (in_order(self.pack.state), self.pack.progress)
        )
        return [
            Snapshot(
                state={name: array[run] for name, array in state.items()},
                progress={name: array[run] for name, array in progress.items()},
                history=self._history[run],
                seconds=float(self._seconds[run]),
                stop_reason="seconds" if late and code == RUNNING else STOP_REASONS[code],
                backend=self.backend.name,
                device=str(self.device),
            )
            for run, (code, late) in enumerate(zip(*self._stops(), strict=True))
        ]

    def _compile(self) -> None:
        """Keep compiling off the clock. But for the CPU's plain GA, that takes a generation."""
        long = int(self.pack.runs.limits.generations.min()) >= FEWEST_TO_REHEARSE
        if self._in_one_call() and self.device.type == "cpu":
            self._block(self.pack, 0)
        elif long or np.isfinite(self._time_limits).any():
            self._block(map_tensors(Tensor.clone, self.pack), 1)

    def _advance(self, generations: int) -> int:
        running = self._running()
        if not len(running):
            return 0
        started = time.perf_counter()
        pack, index = self.pack, torch.from_numpy(running).to(self.device)
        if some_stopped := len(running) < len(self._seconds):
            pack = map_tensors(lambda tensor: tensor[index], pack)
        before = pack.progress.generation.clone()
        generations = min(generations, int((pack.runs.limits.generations - before).max()))

        pack, rows = self._block(pack, generations)

        taken = (pack.progress.generation - before).cpu().numpy()
        self._history.extend(running, rows.cpu().numpy(), taken)
        if some_stopped:
            pack = map_tensors(lambda old, new: old.index_copy_(0, index, new), self.pack, pack)
        self.pack = pack
        self._seconds[running] += (time.perf_counter() - started) / len(running)
        return int(taken.max())

    def _block(self, pack: Pack, generations: int) -> tuple[Pack, Tensor]:
        algorithm, runs, state, progress = pack
        rows = progress.loss.new_empty(len(runs.seed), generations, len(STATISTICS))
        if self._in_one_call():
            backend, ga = cast(RunsGenerations, self.backend), cast(GeneticAlgorithm, algorithm)
            backend.run_generations(*ga[:3], runs, state, progress, rows)
            return pack, rows
        return self._stepper(pack, rows), rows

    def _in_one_call(self) -> bool:
        algorithm = self.pack.algorithm
        return (
            isinstance(self.backend, RunsGenerations)
            and isinstance(algorithm, GeneticAlgorithm)
            and not (self._batch or any(algorithm.own))
        )

    def _stops(self) -> tuple[np.ndarray, np.ndarray]:
        codes = stop_reasons(self.pack.progress, self.pack.runs.limits).cpu().numpy()
        return codes, self._seconds >= self._time_limits

    def _running(self) -> np.ndarray:
        codes, late = self._stops()
        return np.flatnonzero((codes == RUNNING) & ~late)

    def _stacked(self, runs: Sequence[dict[str, np.ndarray]]) -> dict[str, Any]:
        stacks = {name: np.stack([run[name] for run in runs]) for name in runs[0]}
        return {name: torch.from_numpy(stack).to(self.device) for name, stack in stacks.items()}


def pack_runs(
    task: Task, settings: Sequence[Settings], dataset: Sequence[int] | None = None
) -> tuple[Algorithm, Runs]:
    runs = Runs(
        torch.tensor([each.seed for each in settings]).to(torch.int32),
        torch.tensor(dataset or [0] * len(settings)),
        pack_limits([each.stop for each in settings], task.train.inputs.dtype),
    )
    runs = map_tensors(lambda tensor: tensor.to(task.train.inputs.device), runs)
    return pack_algorithm([each.algorithm for each in settings], task, runs.dataset), runs


def _next_generation(backend: Backend, batch: Batch | None, pack: Pack) -> tuple[Pack, Tensor]:
    state, progress, row = step(pack.algorithm, backend, *pack[1:], batch)
    return pack._replace(state=state, progress=progress), row
