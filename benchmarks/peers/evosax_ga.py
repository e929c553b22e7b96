"""evosax's `SimpleGA`, with a block of generations compiled as one `lax.scan`."""

import os
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from benchmarks.peers.genome import split_layers
from neuroevo.bench.workloads import Workload

# XLA threads small operations poorly, so each core becomes a device with its own share of the work.
jax.config.update("jax_num_cpu_devices", os.cpu_count())
from evosax.algorithms import SimpleGA  # noqa: E402  (starts JAX, which fixes the devices)

ACTIVATIONS = {"identity": lambda x: x, "sigmoid": jax.nn.sigmoid, "tanh": jnp.tanh}
CPU_OPTIONS = {"xla_cpu_prefer_vector_width": 512}
CHUNK_BYTES = 2**19  # of activations; 128 KiB to 2 MiB measure alike
SHARD_FROM_BYTES = 2**20  # below this, the devices' meetings cost more than a second core gives

# Pairs of the first mutation std and its decay, around the best ones for `ar6` and `demand`.
SCHEDULES = [
    (0.003, 0.97), (0.01, 0.9), (0.01, 0.97), (0.03, 0.8), (0.03, 0.9), (0.03, 0.99),
    (0.1, 0.97), (0.1, 0.99), (0.1, 1.0), (0.3, 0.99),
]  # fmt: skip
TUNING_GRID: list[dict[str, float]] = [
    # A crossover rate of 0.5 mixes parents the most, and beats none on both workloads.
    {"std": std, "std_decay": decay, "crossover_rate": 0.5, "elite_ratio": elite_ratio}
    for (std, decay), elite_ratio in product(SCHEDULES, (0.005, 0.02, 0.1))
]


class Tunables(NamedTuple):
    """Settings that are traced, so that changing them compiles nothing."""

    std: float = 0.1
    std_decay: float = 0.99  # per generation
    crossover_rate: float = 0.5
    elite_ratio: float = 0.02


class TracedGA(SimpleGA):
    """`SimpleGA` with `num_elites` as a plain attribute: its property cannot be traced."""

    num_elites = None

    def __init__(self, workload: Workload, tunables: Tunables) -> None:
        def std(generation: jax.Array) -> jax.Array:
            return tunables.std * tunables.std_decay ** jnp.float32(generation)

        super().__init__(workload.population, jnp.zeros(workload.genes), std_schedule=std)
        self.num_elites = jnp.maximum(1, jnp.floor(tunables.elite_ratio * workload.population))
        self.params = self.default_params.replace(crossover_rate=tunables.crossover_rate)


def network_loss(workload: Workload) -> Callable[[jax.Array], jax.Array]:
    """Return the loss of one genome, with activations laid out `[units, rows]`."""
    inputs, targets = (np.ascontiguousarray(array.T) for array in workload.data())
    activation = ACTIVATIONS[workload.activation]

    def loss(genome: jax.Array) -> jax.Array:
        *hidden, (output_weights, output_biases) = split_layers(genome, workload.layers)
        units = inputs
        for weights, biases in hidden:
            units = activation(weights @ units + biases)
        return jnp.mean((output_weights @ units + output_biases - targets) ** 2)

    return loss


class Program:
    """The compiled `init` and `advance` of a workload. Their states lead with the runs axis."""

    def __init__(self, workload: Workload, device: str, plain: bool, shard: bool = True) -> None:
        self.workload = workload
        self.tuned = device == "cpu" and not plain
        self.loss, individual_bytes = self.loss_and_bytes()
        self.chunk = max(1, CHUNK_BYTES // individual_bytes)
        total_bytes = workload.runs * workload.population * individual_bytes
        platform, _, index = device.partition(":")
        devices = jax.devices(platform)
        if not (self.tuned and shard) or total_bytes < SHARD_FROM_BYTES:
            devices = [devices[int(index or 0)]]
        self.mesh = Mesh(devices, ("cores",))
        self.shard_runs = workload.runs % self.mesh.size == 0
        placement = NamedSharding(self.mesh, PartitionSpec("cores" if self.shard_runs else None))
        options = CPU_OPTIONS if self.tuned else None
        jit = partial(jax.jit, out_shardings=placement, compiler_options=options)
        self.init = jit(lambda keys, tunables: self._each_run(self._init, keys, tunables))
        self.advance = jit(
            lambda runs, tunables, generations: self._each_run(
                partial(self._advance, generations), runs, tunables
            ),
            static_argnums=2,
        )

    def loss_and_bytes(self) -> tuple[Callable[[jax.Array], jax.Array], int]:
        """The loss of one genome, and the size of its largest temporary."""
        return network_loss(self.workload), 4 * self.workload.rows * max(self.workload.layers[1:])

    def algorithm(self, tunables: Tunables) -> Any:
        return TracedGA(self.workload, tunables)

    def fitness(self, genomes: jax.Array) -> jax.Array:
        if not self.tuned:
            return jax.vmap(self.loss)(genomes)
        in_chunks = partial(jax.lax.map, self.loss, batch_size=self.chunk)
        if self.shard_runs:
            return in_chunks(genomes)
        padded = jnp.pad(genomes, ((0, -len(genomes) % self.mesh.size), (0, 0)))
        return self._sharded(in_chunks)(padded)[: len(genomes)]

    def _sharded(self, function: Callable) -> Callable:
        spec = PartitionSpec("cores")
        return jax.shard_map(
            function, mesh=self.mesh, in_specs=spec, out_specs=spec, check_vma=False
        )

    def _each_run(self, function: Callable, runs: Any, tunables: Tunables) -> Any:
        one_run = partial(function, self.algorithm(tunables))
        if not self.tuned:
            return jax.vmap(one_run)(runs)
        # One run after another stays in cache, which beats `vmap`.
        in_turn = partial(jax.lax.map, one_run)
        return (self._sharded(in_turn) if self.shard_runs else in_turn)(runs)

    def _init(self, ga: TracedGA, key: jax.Array) -> Any:
        key, draw = jax.random.split(key)
        genomes = jax.random.uniform(draw, (ga.population_size, ga.num_dims), minval=-1, maxval=1)
        state = ga.init(key, genomes, self.fitness(genomes), ga.params)
        # A weakly typed counter would make the second `advance` compile again.
        return key, state.replace(generation_counter=jnp.int32(0))

    def _advance(self, generations: int, ga: TracedGA, run: Any) -> Any:
        def generation(run: Any, _: None) -> Any:
            key, state = run
            key, draw = jax.random.split(key)
            children, state = ga.ask(draw, state, ga.params)
            state, _ = ga.tell(draw, children, self.fitness(children), state, ga.params)
            return (key, state), state.best_fitness

        return jax.lax.scan(generation, run, length=generations)


compiled_program = cache(Program)


class EvosaxSearch:
    def __init__(self, program: Program, seed: int, tunables: Tunables) -> None:
        self._program = program
        self._tunables = Tunables(*(jnp.float32(value) for value in tunables))
        # Philox is faster than JAX's default, but JAX 0.10 cannot compile it for several devices.
        use_philox = program.tuned and program.mesh.size == 1
        key = jax.random.key(seed, impl="philox2x32" if use_philox else None)
        keys = jax.random.split(key, program.workload.runs)
        self._runs = jax.block_until_ready(program.init(keys, self._tunables))
        self._curves: list[jax.Array] = []

    def advance(self, generations: int) -> None:
        result = self._program.advance(self._runs, self._tunables, generations)
        self._runs, curve = jax.block_until_ready(result)
        self._curves.append(curve)

    def best_loss(self) -> float:
        _, state = self._runs
        return float(np.median(np.asarray(state.best_fitness)))

    @property
    def best_losses(self) -> list[float]:
        """`best_loss()` after each generation so far."""
        return [loss for curve in self._curves for loss in np.median(curve, axis=0).tolist()]


def start(
    workload: Workload, seed: int = 0, device: str = "cpu", plain: bool = False, **tunables: float
) -> EvosaxSearch:
    """Start a search with the given `Tunables`.

    `plain` keeps to the usual recipe of `jit`, `scan` and `vmap` with JAX's defaults, as a GPU
    always does. Otherwise the work is chunked to fit the cache and sharded over the cores.
    """
    return EvosaxSearch(compiled_program(workload, device, plain), seed, Tunables(**tunables))
