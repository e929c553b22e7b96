"""A system's record as a task: each member of an ensemble runs free on stretches of it."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import cycle, islice
from typing import Any, Self

import numpy as np
import torch

from neuroevo.algorithms import Algorithm
from neuroevo.data.problems.dataset import Record
from neuroevo.engine.ensembles import Ensemble, Members
from neuroevo.errors import require
from neuroevo.networks.scaling import fit_inputs, fit_targets
from neuroevo.networks.systems import SystemModel, forgetting_rate
from neuroevo.settings import Network, Settings
from neuroevo.simulators.dynamics import Traced, trace_simulator
from neuroevo.simulators.systems import Stretches
from neuroevo.tasks import Instance, Task
from neuroevo.tasks.episodes import Episodes
from neuroevo.tasks.formulas import side_by_side
from neuroevo.tasks.linear_systems import FOLDS, ROUNDING, LinearModels

BLOCKS = 16
SIGNIFICANT = 1.753  # Student's t for those blocks: luck gives such a lead one time in twenty
FAR_BETTER = 0.1  # of the baseline's squared error in training, after which any lead will do
LANES, MOST_LANES = 16, 64
FREE_STEPS = (150, 600)  # of a stretch: the fewest and the most
DECAY = 6.0  # per squared weight and independent error


class Identification:
    """What the runs on a record share. Its rows are those of training and then of validation."""

    def __init__(self, record: Record) -> None:
        parts = [split for name, split in record.splits.items() if name != "test"]
        self.input_scaling = fit_inputs(parts[0].inputs, Settings())
        self.output_scaling = fit_targets(parts[0].targets, Settings())
        self.inputs = self.input_scaling.to_network(np.vstack([part.inputs for part in parts]))
        self.outputs = self.output_scaling.to_network(np.vstack([part.targets for part in parts]))
        self.warm_up, self.members = record.warm_up, record.problem.members
        trained, rows = len(parts[0]), np.arange(len(self.outputs))

        linear = LinearModels(self.inputs[:trained], self.outputs[:trained], self.warm_up)
        self.baseline, self.state_space = linear.baseline, linear.state_space(record.problem.order)
        self.decay = DECAY / linear.independent_errors()
        self._free_steps = int(
            np.clip(3 / forgetting_rate(self.state_space.transition), *FREE_STEPS)
        )

        # Each is a linear model, and the rows that it and some members leave out.
        self.folds = [(self.baseline, rows[trained:])]
        if trained == len(rows):
            folds = [*enumerate(np.array_split(rows[self.warm_up :], FOLDS))][::-1][: self.members]
            self.folds = [(linear.baseline_without(number), own) for number, own in folds]
        turns = islice(cycle(self.folds), self.members)
        self.held_out = np.array([np.isin(rows, own) for _, own in turns])  # [members, rows]
        self.fitted = ~self.held_out & (rows >= self.warm_up)
        self.judged = self.held_out.sum(0) > 0

    @cached_property
    def traced(self) -> tuple[list[Traced], list[Traced]]:
        """Each member's stretches of the rows that it fits, and of those that it leaves out."""
        return tuple(  # type: ignore[return-value]
            [trace_simulator(self.stretches(member, own)) for member, own in enumerate(rows)]
            for rows in (self.fitted, self.held_out)
        )

    @cached_property
    def lanes(self) -> int:
        return min(MOST_LANES, LANES * (1 + len(self.outputs) // (LANES * self._free_steps)))

    def stretches(self, member: int, scored: np.ndarray) -> Stretches:
        model, warm_up = self.state_space, self.warm_up
        steps, own = min(warm_up + self._free_steps, len(scored)), np.flatnonzero(scored)
        first, last = sorted((own[0] - warm_up, own[-1] + 1 - steps))
        starts = np.linspace(first, last, self.lanes)
        starts[1:-1] += (member / self.members - 0.5) * (starts[1] - starts[0])
        step = np.tile(np.arange(steps), self.lanes)
        rows = starts.round().clip(0, len(scored) - steps).astype(int).repeat(steps) + step
        counts = (step >= warm_up) & scored[rows]
        weights = counts / np.bincount(rows, counts)[rows].clip(1)  # each row counts once
        gains = np.pad(model.gains, [(0, steps - warm_up), (0, 0), (0, 0)])[step]
        drive, seen = self._signals
        return Stretches(
            steps,
            model.transition.tolist(),
            model.reach.tolist(),
            model.limits.T.tolist(),
            drive[rows],
            seen[rows],
            list(gains.swapaxes(0, 1)),
            self.outputs[rows],
            weights * self.lanes / weights.sum() / self.outputs.shape[1],
        )

    @cached_property
    def _signals(self) -> tuple[np.ndarray, np.ndarray]:
        return self.state_space.signals(self.inputs)


class SystemInstance(Instance):
    """A genome of zeros stands for the baseline."""

    # An ensemble goes on improving after its members, each alone, do no better on held-out rows.
    validates = takes_last = True
    no_finite_loss = "Every free run overflowed. Use network.activation=tanh."

    def __init__(self, shared: Identification, network: Network) -> None:
        require(type(network) is Network, "A system's network is a perceptron, not a torch module.")
        states, seen = len(shared.state_space.reach), shared.state_space.seen.shape[1]
        if network.hidden == "auto":
            network = replace(network, hidden=[min(2 + 2 * states, 12)])
        self.shared, self.topology = shared, network.build(states + seen, states)
        self.genes = shared.members * self.topology.genes
        self._runs: dict[bytes, np.ndarray] = {}

    def shape(self, settings: Settings) -> Hashable:
        shared = self.shared
        dynamics = shared.traced[0][0].dynamics
        return dynamics, shared.members, shared.lanes, settings.algorithm.usage()

    def work(self, settings: Settings) -> float:
        shared = self.shared
        return shared.members * shared.lanes * shared.traced[0][0].dynamics.work(self.topology.work)

    def search(self, algorithm: Algorithm) -> Algorithm:
        require(
            not algorithm.FINDS_SET,
            f"algorithm={algorithm.name} finds a set, and a system needs one fit. Use cmaes.",
        )
        return Members(search=algorithm, population=algorithm.population)

    @classmethod
    def task(cls, instances: Sequence[Self], settings: Settings, device: torch.device) -> Task:
        first, records = instances[0], [each.shared for each in instances]

        def episodes(part: int) -> Episodes:
            traced = [member for each in records for member in each.traced[part]]
            constants = side_by_side([each.constants for each in traced], settings, device)
            return Episodes(first.topology, traced[0].dynamics, constants, first.shared.lanes)

        member = episodes(0)
        decay = member.constants.new_tensor([each.decay for each in records])
        return Ensemble(member, episodes(1), first.shared.members, decay, settings.backend)

    def model(self, genome: np.ndarray) -> Any:
        shared = self.shared
        genomes = genome.reshape(shared.members, -1)[: shared.members * genome.any()]
        scalings = (shared.input_scaling, shared.output_scaling)
        return SystemModel(shared.baseline, shared.state_space, self.topology, genomes, *scalings)

    def preferred(self, genome: np.ndarray) -> dict[str, Any]:
        """The baseline, unless the networks clearly beat it on rows that they left out.

        The losses are of one free run over the whole record, which shows any drift.
        """
        linear = np.zeros_like(genome)
        (whole, held), (whole_linear, held_linear) = map(self._errors, (genome, linear))
        blocks = (np.array_split(each, min(BLOCKS, len(held))) for each in (held_linear, held))
        lead = np.array(
            [np.log(theirs.mean() / ours.mean()) for theirs, ours in zip(*blocks, strict=True)]
        )
        luck = SIGNIFICANT * lead.std() / max(1, len(lead) - 1) ** 0.5
        clear = lead.mean() > (0 if whole.mean() < FAR_BETTER * whole_linear.mean() else luck)
        if clear and whole.mean() < whole_linear.mean():
            return {"loss": whole.mean(), "validation_loss": held.mean()}
        losses = {"loss": whole_linear.mean(), "validation_loss": held_linear.mean()}
        return losses | {"genome": linear, "best_generation": 0}

    def free_runs(self, genome: np.ndarray) -> np.ndarray:
        """The scaled outputs after the warm-up: of all members, and of those that left the row
        out, or else NaN."""
        if (key := genome.tobytes()) not in self._runs:
            shared, start = self.shared, self.shared.warm_up
            signals, count = (shared.inputs, shared.outputs[:start]), len(shared.folds)
            runs = self.model(genome).runs(*signals)
            held = np.full_like(runs[0], np.nan)
            for number, (linear, rows) in enumerate(shared.folds):
                own = runs[number::count] if genome.any() else linear.run(*signals)[None]
                held[rows - start] = np.median(own[:, rows - start], 0)
            self._runs = dict(list(self._runs.items())[-2:])
            self._runs[key] = np.stack([np.median(runs, 0), held])
        return self._runs[key]

    def _errors(self, genome: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's squared error: of the rows that were fitted, and of those left out."""
        shared, start = self.shared, self.shared.warm_up
        with np.errstate(over="ignore", invalid="ignore"):
            errors = np.mean((self.free_runs(genome) - shared.outputs[start:]) ** 2, 2) + ROUNDING
        return errors[0, shared.fitted.sum(0)[start:] > 0], errors[1, shared.judged[start:]]
