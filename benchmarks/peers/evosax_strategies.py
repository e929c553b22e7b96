"""evosax's DE, CMA-ES and PGPE, compiled, chunked and sharded as its GA is among the peers."""

from typing import Any

import jax
import jax.numpy as jnp

from benchmarks.peers.evosax_ga import EvosaxSearch, Program, Tunables
from neuroevo.bench.workloads import Workload

# isort: split
from evosax import algorithms  # starts JAX, so it comes after the peer has set the devices

STRATEGIES = {
    "de": algorithms.DifferentialEvolution,
    "cmaes": algorithms.CMA_ES,
    "pgpe": algorithms.PGPE,
}
LAYOUTS = ("sharded", "one device", "plain")
LIFETIME = 500  # generations


class StrategyProgram(Program):
    def __init__(
        self, name: str, workload: Workload, layout: str, step: float, device: str = "cpu"
    ) -> None:
        # One device keeps the chunks, and gains the faster generator that sharding rules out.
        super().__init__(workload, device, layout == "plain", shard=layout == "sharded")
        self.strategy = None  # for the GA
        if name in STRATEGIES:
            self.strategy = STRATEGIES[name](workload.population, jnp.zeros(workload.genes))
            params = self.strategy.default_params
            self.strategy.params = params if name == "de" else params.replace(std_init=step)

    def algorithm(self, tunables: Tunables) -> Any:
        return self.strategy or super().algorithm(tunables)

    def _init(self, strategy: Any, key: jax.Array) -> Any:
        if isinstance(strategy, algorithms.DifferentialEvolution | algorithms.SimpleGA):
            return super()._init(strategy, key)
        state = strategy.init(key, jnp.zeros(strategy.num_dims), strategy.params)
        return key, jax.tree.map(_strongly_typed, state)


class RastriginProgram(StrategyProgram):
    def loss_and_bytes(self) -> tuple[Any, int]:
        def loss(x: jax.Array) -> jax.Array:
            return jnp.sum(x * x + 10 - 10 * jnp.cos(2 * jnp.pi * x))

        return loss, 4 * self.workload.genes


class YoungSearch(EvosaxSearch):
    """It starts again and again. Long after converging, CMA-ES takes five times as long a step."""

    def advance(self, generations: int) -> None:
        first = self._runs
        for done in range(0, generations, LIFETIME):
            super().advance(min(LIFETIME, generations - done))
            self._runs = first


def _strongly_typed(value: Any) -> jax.Array:
    return jnp.asarray(value, jnp.asarray(value).dtype)


def start_on_rastrigin(name: str, cell: Any, layout: str, step: float, device: str) -> EvosaxSearch:
    return YoungSearch(RastriginProgram(name, cell, layout, step, device), 0, Tunables())
