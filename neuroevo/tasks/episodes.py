"""A policy in a simulator: the mean total cost of some episodes, which all individuals share."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from neuroevo.errors import require, require_integer
from neuroevo.formulas.on_torch import formulas
from neuroevo.networks.model import Model
from neuroevo.networks.topology import Topology
from neuroevo.operators.variation import CHUNK_ELEMENTS, chunks
from neuroevo.settings import Network, Settings
from neuroevo.simulators.dynamics import ALIVE, TOTAL, Dynamics, Traced
from neuroevo.tasks import Instance, Several, Task, worst_unless_finite
from neuroevo.tasks.formulas import side_by_side, with_constants

MAX_EPISODES = 1 << 24  # their numbers are float32
HELD_OUT, TESTED = 2, 256  # times a generation's episodes: to follow the leader, and at the end
POLICY_UNITS = 12
POLICY_STEP_SCALE = 3.0  # smaller steps settle on the first habit that helps
CHECK_EVERY = 8  # steps, whether all episodes have ended


class Episodes(Task):
    """`constants` has a row for each instance."""

    def __init__(
        self, topology: Topology, dynamics: Dynamics, constants: Tensor, episodes: int
    ) -> None:
        self.topology, self.dynamics, self.constants = topology, dynamics, constants
        self.genes, self.layers, self.episodes = topology.genes, tuple(topology.layers()), episodes
        self.dtype, self.device = constants.dtype, constants.device
        self.capturable = bool(self.layers)

    def score(self, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
        widest = max(*self.topology.sizes, len(self.dynamics.reset.outputs))
        cells = max(1, CHUNK_ELEMENTS[self.device.type] // widest)
        total = torch.zeros(genomes.shape[:2], dtype=torch.float64, device=self.device)
        for episode in torch.arange(self.episodes, device=self.device).split(cells):
            for runs, some in chunks(genomes.shape[:2], cells // len(episode)):
                policy = partial(self._acted, genomes[runs, some])
                for state in self.states(policy, instance[runs], key[runs], episode):
                    costs = state[TOTAL]
                total[runs, some] += costs.sum(2, dtype=torch.float64)
        return worst_unless_finite((total / self.episodes).to(self.loss_dtype))

    def states(
        self, policy: Callable[[Tensor], Tensor], instance: Tensor, key: Tensor, episode: Tensor
    ) -> Iterator[list[Tensor]]:
        """After each step. A part is `[runs, individuals, episodes]`, or 1 where all agree.

        `policy` maps `[runs, individuals or 1, observations, episodes]` to actions likewise.
        """
        dynamics, keys = self.dynamics, formulas.draws.draw(key[:, None, None], episode)
        numbers, functions = with_constants(
            self.constants, dynamics.tables, instance[:, None, None]
        )
        given: dict[str, Any] = {"constant": numbers, "episode": [episode.to(self.dtype)]}

        def read(step: int, key: tuple[str, int]) -> Tensor:
            if key[0] == "draw":
                return formulas.draws.episode_chance(keys, step, key[1]).to(self.dtype)
            return given[key[0]][key[1]]

        def act(*observation: Tensor) -> Sequence[Tensor]:
            seen = torch.stack(torch.broadcast_tensors(keys, *observation)[1:], 2)
            return policy(seen).unbind(2)

        functions |= dynamics.with_policy(act)
        given["state"] = dynamics.reset.run(functions, partial(read, 0))
        for step in range(1, dynamics.steps + 1):
            given["state"] = state = dynamics.turn.run(functions, partial(read, step))
            yield state
            may_look = dynamics.ends and keys.is_cpu and step % CHECK_EVERY == 0
            if may_look and not state[ALIVE].any():
                break

    def _acted(self, genomes: Tensor, seen: Tensor) -> Tensor:
        own = seen.expand(*genomes.shape[:2], -1, -1).flatten(0, 1)
        outputs = self.topology.forward(genomes.flatten(0, 1)[:, None], own)
        return outputs.view(*genomes.shape[:2], *outputs.shape[2:])


class PolicyInstance(Instance):
    """A `validation` simulator, with the same inputs and actions, chooses the result."""

    no_finite_loss = (
        "No policy had a finite cost. Check the simulator on plain floats, and clip the action "
        "and the state where they can grow without bound."
    )

    def __init__(
        self,
        traced: Traced,
        settings: Settings,
        episodes: int,
        test_episodes: int | None = None,
        validation: Traced | None = None,
        features: tuple[str, ...] = (),
    ) -> None:
        require_integer("episodes", episodes, 1, MAX_EPISODES // HELD_OUT)
        tested = min(TESTED * episodes, MAX_EPISODES) if test_episodes is None else test_episodes
        require_integer("test_episodes", tested, 1, MAX_EPISODES)
        ends = [
            (each.dynamics.observations, each.dynamics.actions, len(each.others))
            for each in (traced, validation)
            if each
        ]
        require(
            ends[0] == ends[-1],
            "The validation simulator must have as many observations and actions as the other, and "
            "as many numbers in its cost.",
        )
        self.traced, self.validation, self.episodes = traced, validation, episodes
        self.topology, self.test_episodes = policy_network(settings, *ends[0][:2]), tested
        self.genes, self.validates = self.topology.genes, validation is not None
        self.features = features

    def shape(self, settings: Settings) -> Hashable:
        numbers = (*self.traced.numbers, *(self.validation.numbers if self.validation else ()))
        dynamics = tuple(each.dynamics for each in numbers)
        return (dynamics, self.validates, self.episodes, self.test_episodes)

    def work(self, settings: Settings) -> float:
        return self.episodes * sum(
            each.dynamics.work(self.topology.work) for each in self.traced.numbers
        )

    @classmethod
    def task(cls, instances: Sequence[Self], settings: Settings, device: torch.device) -> Task:
        first = instances[0]

        def one_number(simulators: Sequence[Traced]) -> Task:
            constants = side_by_side([each.constants for each in simulators], settings, device)
            task = Episodes(first.topology, simulators[0].dynamics, constants, first.episodes)
            return with_held_out(task, first.test_episodes)

        def episodes_in(simulators: Sequence[Any]) -> Any:
            numbers = zip(*(each.numbers for each in simulators), strict=True)
            return Several.of(list(map(one_number, numbers)))

        task: Task = episodes_in([each.traced for each in instances])
        if first.validation:
            judge = episodes_in([each.validation for each in instances])
            task.validation = judge.steady.with_attributes(final=judge.final)
        return task

    def model(self, genome: np.ndarray) -> Model:
        model, choices = Model.from_genome(self.topology, genome), self.traced.choices
        one_choice = choices == self.topology.sizes[-1]  # and no memory beside it
        classes = tuple(range(choices)) if one_choice else ()
        return replace(model, genome=genome, classes=classes, features=self.features)


def with_held_out(task: Any, tested: int) -> Any:
    """A task of `episodes` that are new in each generation, and the two that judge its result."""

    def repeated(count: int) -> Task:
        return task.with_attributes(episodes=count, cost=max(1, count // task.episodes))

    # The steady task is not noisy, so it gets one key throughout, and leaders meet equal episodes.
    steady = repeated(HELD_OUT * task.episodes)
    return task.with_attributes(
        noisy=True, steady=steady, final=repeated(tested), step_scale=POLICY_STEP_SCALE
    )


def policy_network(settings: Settings, inputs: int, outputs: int) -> Topology:
    settings.require_no_rows()
    network = settings.network
    if type(network) is Network and network.hidden == "auto":
        network = replace(network, hidden=[POLICY_UNITS])
    topology: Topology = network.build(inputs, outputs)
    return topology
