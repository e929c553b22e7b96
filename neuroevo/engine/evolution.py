"""A pack of runs that evolve side by side, a block of generations at a time."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuroevo.algorithms.base import columns, first_loss, packed
from neuroevo.backends import choose_backend
from neuroevo.backends.graphs import Replay
from neuroevo.engine.conclusion import collect, conclude, only_chosen
from neuroevo.engine.convergence import Convergence, unconverged
from neuroevo.engine.history import History
from neuroevo.engine.snapshot import Snapshot
from neuroevo.engine.step import Pack, first_step, step, step_unless_stopped
from neuroevo.engine.stopping import pack_limits
from neuroevo.formulas.progress import CONVERGED, RUNNING, STOP_REASONS
from neuroevo.operators.replacement import ascending
from neuroevo.settings import Settings
from neuroevo.state import STATISTICS, Progress, Runs, Tally, map_tensors
from neuroevo.tasks import Task
from neuroevo.threads import torch_threads

BLOCK_SECONDS = 0.25  # between visits to the host, for logging, signals and stop.seconds
BLOCK_GROWTH = 16
LONGEST_BLOCK = 1 << 20  # generations times runs
FEWEST_TO_REHEARSE = 50  # generations, beside which one that is thrown away costs little

Arrays = Mapping[str, np.ndarray]


class Evolution:
    """Runs whose settings have one `shape()`, on the instances of one task.

    Building it evaluates generation 0, unless the runs go on from `saved` snapshots; if those have
    no state, it evaluates a restart. `known` genomes, `[runs or 1, count, genes]`, are part of
    generation 0. With `populations`, the states that other runs ended in are all of it, which is
    how a search goes on with new rows. A run that is due to restart waits here for `Restarts`.
    """

    def __init__(
        self,
        task: Task,
        settings: Sequence[Settings],
        *,
        instance: Sequence[int] | None = None,
        known: Tensor | None = None,
        saved: Sequence[Snapshot] | None = None,
        populations: Sequence[Arrays] | None = None,
    ) -> None:
        if len({each.shape() for each in settings}) != 1:
            raise ValueError("The runs of a pack must have settings of the same shape().")
        algorithm = settings[0].algorithm
        self.task = task = algorithm.task_for(task)
        self.backend = choose_backend(settings[0].backend, task, for_set=algorithm.FINDS_SET)
        seconds = (each.stop.seconds for each in settings)
        self._time_limits = np.array([math.inf if limit is None else limit for limit in seconds])
        self._seconds = np.array(
            [each.seconds for each in saved] if saved else [0.0] * len(settings)
        )
        self._concluded = {
            run: each.outcome for run, each in enumerate(saved or ()) if each.concluded
        }
        self._replay = Replay(partial(step_unless_stopped, self.backend))
        self._population = algorithm.population
        self._restarts = [each.restarts for each in saved] if saved else [()] * len(settings)
        with self._evolving():
            pack = pack_runs(task, settings, instance, len(self._restarts[0]))
            if states := populations or [each.state for each in saved or () if each.state]:
                pack = pack._replace(state=pack.algorithm.state_type()(**self._stacked(states)))
            if saved:
                progress = self._stacked([each.progress for each in saved])
                champion = progress.pop("champion")
                pack = pack._replace(progress=Progress(Tally(**progress), champion))
                if pack.convergence:  # which a run watches from when it is asked to
                    fresh = _by_run(pack.convergence._asdict(), len(saved))[0]
                    watched = self._stacked([each.convergence or fresh for each in saved])
                    pack = pack._replace(convergence=Convergence(**watched))
            self.pack, tables = pack, [each.history for each in saved or ()]
            if not (saved and states):
                self.pack, row = first_step(self.backend, pack, known)
                rows = list(row[:, None].cpu().numpy())
                tables = list(map(np.vstack, zip(tables, rows, strict=True))) if saved else rows
            self._history = History(tables, self.pack.progress.tally.loss.cpu().numpy().dtype)
            self._compiled = self.backend.replay(step, self.pack)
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
        done = 0
        with self._evolving():
            while done < generations and len(running := self._running()):
                done += self._advance(running, generations - done)
        return done

    def snapshots(self, *, last: bool = False) -> list[Snapshot]:
        """A copy of each run as it stands. If these are the `last`, all count as having stopped."""
        codes, late = self._stops()
        if len(self._restarts[0]) < self.pack.algorithm.restarts:
            codes[codes == CONVERGED] = RUNNING
        reasons = [
            "seconds" if is_late and code == RUNNING else STOP_REASONS[code]
            for code, is_late in zip(codes, late, strict=True)
        ]
        algorithm, state, (tally, champion) = (
            self.pack.algorithm,
            self.pack.state,
            self.pack.progress,
        )
        with self._evolving():
            self._conclude(
                [run for run, reason in enumerate(reasons) if last or reason != "running"]
            )
            centre = algorithm.centre(state)
            outcome = {} if centre is None else {"mean": centre[:, 0]}
            if state.losses.shape[1] != self._population:
                outcome["population"] = torch.full_like(tally.generation, self._population)
            outcome |= {} if algorithm.RANKED else {"order": ascending(first_loss(state.losses))[1]}
            labels = {"statistics": algorithm.STATISTICS} if algorithm.STATISTICS else {}
            if algorithm.FINDS_SET:
                labels["numbers"] = algorithm.solutions(state).names
                if len(self._concluded) < len(reasons):
                    outcome |= collect(self.backend, self.pack, anew=False)
        watched = self.pack.convergence._asdict() if self.pack.convergence else {}
        parts = (state._asdict(), tally._asdict() | {"champion": champion}, outcome, watched)
        states, progress, outcomes, convergence = (_by_run(part, len(reasons)) for part in parts)
        return [
            Snapshot(
                state=states[run],
                progress=progress[run],
                history=self._history[run],
                seconds=float(self._seconds[run]),
                stop_reason=reason,
                backend=self.backend.name,
                device=str(self.task.device),
                outcome={**outcomes[run], **self._concluded.get(run, {})},
                labels=labels,
                convergence=convergence[run],
                restarts=self._restarts[run],
            )
            for run, reason in enumerate(reasons)
        ]

    @contextmanager
    def _evolving(self) -> Iterator[None]:
        # Inference mode makes small ops cheaper, but the user's own code may need autograd.
        lean = self.task.capturable and self.task.device.type == "cpu"
        with torch_threads(1), torch.inference_mode() if lean else torch.no_grad():
            yield

    def _compile(self) -> None:
        """Keep compiling off the clock. Without a backend's own loop, that takes a generation."""
        algorithm, limits = self.pack.algorithm, self.pack.runs.limits
        if self.task.device.type == "cpu" and (self._compiled or self.pack.loop(self.backend)):
            self._block(self.pack, 0)
        elif self.backend.name == "fused" and algorithm.capturable:  # nothing of the user's runs
            long = int(limits.generations.min()) >= FEWEST_TO_REHEARSE
            if long or np.isfinite(self._time_limits).any():
                self._block(map_tensors(Tensor.clone, self.pack), 1)

    def _advance(self, running: np.ndarray, generations: int) -> int:
        started = time.perf_counter()
        pack, index = self.pack, torch.from_numpy(running).to(self.task.device)
        if some_stopped := len(running) < len(self._seconds):
            pack = map_tensors(lambda tensor: tensor[index], pack)
        before = pack.progress.tally.generation.clone()
        generations = min(generations, int((pack.runs.limits.generations - before).max()))

        pack, rows = self._block(pack, generations)

        taken = (pack.progress.tally.generation - before).cpu().numpy()
        self._history.extend(running, rows[:, : taken.max()].cpu().numpy(), taken)
        changed = {"state": pack.state, "progress": pack.progress, "convergence": pack.convergence}
        if some_stopped:
            changed = {
                name: map_tensors(
                    lambda old, new: old.index_copy(0, index, new.to(old)),
                    getattr(self.pack, name),
                    part,
                )
                for name, part in changed.items()
            }
        self.pack = self.pack._replace(**changed)
        self._seconds[running] += (time.perf_counter() - started) / len(running)
        for run in self._concluded.keys() & set(running.tolist()):
            del self._concluded[run]
        return int(taken.max())

    def _block(self, pack: Pack, generations: int) -> tuple[Pack, Tensor]:
        """Up to `generations` more, and their rows of history."""
        width = len(STATISTICS + pack.algorithm.STATISTICS)
        rows = pack.progress.tally.loss.new_empty(len(pack.runs.seed), generations, width)
        if loop := pack.loop(self.backend):
            loop(pack.runs, pack.state, pack.progress, rows)
        elif self._compiled:
            pack = self._compiled(pack, rows)
        elif self.backend.captures(pack.algorithm):
            pack = self._replay(pack, rows)
        else:
            for row in rows.unbind(1):
                pack, statistics = step(self.backend, pack)
                row.copy_(statistics)
                if not pack.running(self.backend).all():
                    break  # and the rest go on without the one that stopped
        return pack, rows

    def _conclude(self, runs: Sequence[int]) -> None:
        runs = [run for run in runs if run not in self._concluded]
        if runs and (self.task.final or self.pack.algorithm.FINDS_SET):
            outcome = conclude(self.backend, map_tensors(lambda each: each[runs], self.pack))
            self._concluded.update(zip(runs, _by_run(outcome, len(runs)), strict=True))

    def _stops(self) -> tuple[np.ndarray, np.ndarray]:
        return self.pack.stop_reasons().cpu().numpy(), self._seconds >= self._time_limits

    def _running(self) -> np.ndarray:
        codes, late = self._stops()
        return np.flatnonzero((codes == RUNNING) & ~late)

    def _stacked(self, runs: Sequence[Arrays]) -> dict[str, Any]:
        stacks = {name: torch.from_numpy(np.stack([run[name] for run in runs])) for name in runs[0]}
        # Version 1 kept the losses of the user's own functions in the genes' precision.
        losses = ("losses", "scores", "loss", "diversity", "champion_loss", "champion_score")
        return {
            name: stack.to(self.task.device, self.task.loss_dtype if name in losses else None)
            for name, stack in stacks.items()
        }


def pack_runs(
    task: Task,
    settings: Sequence[Settings],
    instance: Sequence[int] | None = None,
    restarts: int = 0,
) -> Pack:
    algorithms = [each.algorithm.restarted(restarts) for each in settings]
    numbers = zip((each.seed for each in settings), instance or [0] * len(settings), strict=True)
    seed, instances = columns(numbers, task, torch.int64)
    limits = pack_limits([each.stop for each in settings], task.loss_dtype)
    runs = Runs(seed.int(), instances, map_tensors(lambda each: each.to(task.device), limits))
    usage = [each.usage() for each in algorithms]
    asked, rivals = columns(((each.asked or 0, each.rivals) for each in usage), task, torch.int64)
    return Pack(
        packed(algorithms, task),
        runs,
        None if usage[0].asked is None else asked,
        rivals,
        max(each.rivals for each in usage),
        convergence=unconverged(len(settings), task) if settings[0].watches_convergence else None,
    )


def _by_run(tensors: Mapping[str, Tensor], runs: int) -> list[dict[str, np.ndarray]]:
    arrays = {name: each.detach().to("cpu", copy=True).numpy() for name, each in tensors.items()}
    return [only_chosen({name: each[run] for name, each in arrays.items()}) for run in range(runs)]
