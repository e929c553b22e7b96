"""A policy in a Gymnasium environment. The steps run in Python, and the networks as one batch."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor

from neuroevo.errors import UserError, require
from neuroevo.formulas.on_torch import formulas
from neuroevo.networks.model import Model
from neuroevo.networks.scaling import Scaling, affine, unscaled
from neuroevo.networks.topology import Topology
from neuroevo.settings import Settings
from neuroevo.tasks import Instance, Task, worst_unless_finite
from neuroevo.tasks.episodes import policy_network, with_held_out

USUAL_STEPS = 1000
WIDEST_BOUNDS = 1e3  # wider ones say that there is no bound, not how large the values are
MOST_AT_ONCE = 256  # environments


class Environment:
    """Copies of one environment, and its spaces as a network's inputs and outputs."""

    def __init__(self, name: str, options: Mapping[str, Any], steps: int | None) -> None:
        require(find_spec("gymnasium"), "problem=gym needs Gymnasium: pip install gymnasium")
        import gymnasium

        self._spaces = spaces = gymnasium.spaces
        self._make = lambda: gymnasium.make(
            name, max_episode_steps=steps, disable_env_checker=True, **options
        )
        try:
            self._copies = [first := self._make()]
            seen = spaces.flatten_space(first.observation_space)
        except (gymnasium.error.Error, ImportError, TypeError, NotImplementedError) as error:
            raise UserError(f"problem.env={name} cannot be made. {error}") from error
        self.kind = type(first.unwrapped)
        self.steps = (first.spec and first.spec.max_episode_steps) or USUAL_STEPS
        self._observed, self._acted = first.observation_space, cast(Any, first.action_space)
        kinds = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
        require(
            isinstance(seen, spaces.Box) and isinstance(self._acted, kinds),
            f"problem.env={name} has spaces that are not a fixed count of numbers or choices.",
        )
        self.inputs, self.outputs = _scaling(seen), unscaled(spaces.flatdim(self._acted))
        self.choices: tuple[int, ...] = ()
        if isinstance(self._acted, spaces.Box):
            self.outputs = _scaling(spaces.flatten_space(self._acted))
        elif isinstance(self._acted, spaces.Discrete):
            self.choices = tuple(int(self._acted.start) + i for i in range(int(self._acted.n)))

    def turns(
        self, policy: Callable[[np.ndarray], np.ndarray], seeds: Sequence[int]
    ) -> Iterator[tuple[np.ndarray, list[Any], np.ndarray]]:
        """An episode for each seed: each step's observations, actions and costs so far."""
        self._copies += [self._make() for _ in range(len(seeds) - len(self._copies))]
        flat = self._spaces.flatten
        firsts = (copy.reset(seed=seed)[0] for copy, seed in zip(self._copies, seeds, strict=False))
        seen = np.array([flat(self._observed, each) for each in firsts], float)
        costs, alive = np.zeros(len(seeds)), list(range(len(seeds)))
        for _ in range(self.steps):
            before, going = seen.copy(), []
            actions = self._actions(policy(self.inputs.to_network(seen)))
            for index in alive:
                after, reward, ended, cut, _ = self._copies[index].step(actions[index])
                seen[index], costs[index] = (
                    flat(self._observed, after),
                    costs[index] - float(reward),
                )
                going += [] if ended or cut else [index]
            yield before, actions, costs
            if not (alive := going):
                break

    def _actions(self, outputs: np.ndarray) -> list[Any]:
        space, values = self._acted, self.outputs.to_user(np.nan_to_num(outputs))
        if self.choices:
            return [self.choices[place] for place in values.argmax(1).tolist()]
        if isinstance(space, self._spaces.MultiDiscrete):
            groups = np.split(values, space.nvec.ravel().cumsum()[:-1], 1)
            values = np.stack([group.argmax(1) for group in groups], 1) + space.start.ravel()
        elif isinstance(space, self._spaces.MultiBinary):
            values = values > 0
        else:
            values = values.clip(space.low.ravel(), space.high.ravel())
        return list(values.reshape(-1, *space.shape).astype(space.dtype))


class GymEpisodes(Task):
    """Individuals share the seeds of their episodes."""

    capturable = False

    def __init__(
        self, instances: Sequence["GymInstance"], dtype: torch.dtype, device: torch.device
    ) -> None:
        self._environments = [each.environment for each in instances]
        self.topology, self.episodes = instances[0].topology, instances[0].episodes
        self.genes, self.layers = self.topology.genes, tuple(self.topology.layers())
        self.dtype, self.device = dtype, device

    def score(self, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
        losses = np.zeros(genomes.shape[:2])
        for run, (own, seeds) in enumerate(
            zip(instance.tolist(), seeds_of(key, self.episodes), strict=True)
        ):
            pairs = np.indices((genomes.shape[1], self.episodes)).reshape(2, -1)
            for first in range(0, pairs.shape[1], MOST_AT_ONCE):
                who, episode = pairs[:, first : first + MOST_AT_ONCE]
                policy = acting(self.topology, genomes[run, who].detach().cpu())
                for turn in self._environments[own].turns(policy, seeds[episode].tolist()):
                    costs = turn[2]
                np.add.at(losses[run], who, costs / self.episodes)
        return worst_unless_finite(torch.from_numpy(losses).to(self.device))


class GymInstance(Instance):
    validates = False
    no_finite_loss = "No policy had a finite reward in this environment."

    def __init__(
        self, environment: Environment, settings: Settings, episodes: int, test_episodes: int
    ) -> None:
        self.environment, self.episodes, self.test_episodes = environment, episodes, test_episodes
        sizes = len(environment.inputs.scale), len(environment.outputs.scale)
        self.topology = policy_network(settings, *sizes)
        self.genes = self.topology.genes

    def shape(self, settings: Settings) -> Hashable:
        return self.topology.sizes, self.episodes, self.test_episodes, settings.algorithm.usage()

    def work(self, settings: Settings) -> float:
        return 0  # that a card could take over

    @classmethod
    def task(cls, instances: Sequence[Self], settings: Settings, device: torch.device) -> Task:
        task = GymEpisodes(instances, getattr(torch, settings.dtype), device)
        held_out: Task = with_held_out(task, instances[0].test_episodes)
        return held_out

    def model(self, genome: np.ndarray) -> Model:
        own = self.environment
        return replace(Model(self.topology, genome, own.inputs, own.outputs), classes=own.choices)


def seeds_of(key: Tensor, episodes: int) -> np.ndarray:
    """`[runs, episodes]`"""
    return formulas.draws.draw(key.cpu()[:, None], torch.arange(episodes)).numpy().view(np.uint32)


def acting(topology: Topology, genomes: Tensor) -> Callable[[np.ndarray], np.ndarray]:
    """Each genome's outputs for its own row of inputs."""

    def policy(inputs: np.ndarray) -> np.ndarray:
        own = torch.from_numpy(inputs).to(genomes)[:, :, None]
        return topology.forward(genomes[:, None], own).flatten(1).numpy()

    return policy


def _scaling(box: Any) -> Scaling:
    """From ±1 to the bounds, where there are some."""
    low, high = box.low.astype(float), box.high.astype(float)
    bounded = (np.maximum(abs(low), abs(high)) < WIDEST_BOUNDS) & (low < high)
    low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
    return affine((high + low) / 2, (high - low) / 2)
