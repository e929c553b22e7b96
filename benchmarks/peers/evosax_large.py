"""evosax's OpenES and PGPE on a ReLU classifier with minibatches, as one `lax.scan`."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec

from benchmarks.peers.evosax_ga import CPU_OPTIONS
from benchmarks.peers.genome import split_layers
from neuroevo.networks.topology import Topology

# isort: split
import optax  # these start JAX, so they come after the GA's module has set the devices
from evosax.algorithms import PGPE, Open_ES
from evosax.core.optimizer import clipup


class Shape(NamedTuple):
    """What is compiled in."""

    strategy: str
    sizes: tuple[int, ...]
    population: int
    batch: int
    layout: str  # vmap: all members at once; map: in turn; sharded: in turn on each core


def _outputs(sizes: tuple[int, ...], genome: jax.Array, inputs: jax.Array) -> jax.Array:
    *hidden, (weights, biases) = split_layers(genome, sizes)
    for own_weights, own_biases in hidden:
        inputs = jax.nn.relu(own_weights @ inputs + own_biases)
    return weights @ inputs + biases


def _strategy(shape: Shape, step: Any, rate: Any, half_life: Any) -> tuple[Any, Any]:
    """Each with the optimiser of its paper. Only OpenES's rate halves."""
    solution = jnp.zeros(Topology(shape.sizes).genes)
    if shape.strategy == "PGPE":
        pgpe = PGPE(shape.population, solution, clipup(rate, 2 * rate))
        return pgpe, pgpe.default_params.replace(std_init=step)
    adam = optax.adam(lambda generation: rate * 0.5 ** (generation / half_life))
    es = Open_ES(shape.population, solution, True, adam, lambda _: step)
    return es, es.default_params


def _losses(shape: Shape, genomes: jax.Array, inputs: jax.Array, targets: jax.Array) -> jax.Array:
    def loss(genome: jax.Array) -> jax.Array:
        scores = jax.nn.log_softmax(_outputs(shape.sizes, genome, inputs), 0)
        return -(scores * targets).sum(0).mean()

    if shape.layout == "vmap":
        return jax.vmap(loss)(genomes)
    in_turn = partial(jax.lax.map, loss)
    if shape.layout == "map":
        return in_turn(genomes)
    mesh, spec = Mesh(jax.devices("cpu"), ("cores",)), PartitionSpec("cores")
    return jax.shard_map(in_turn, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)(
        genomes
    )


@cache
def _compiled(shape: Shape, platform: str) -> Callable[..., Any]:
    def advance(generations: int, run: Any, tunables: Any, inputs: Any, targets: Any) -> Any:
        strategy, params = _strategy(shape, *tunables)

        def generation(run: Any, _: None) -> Any:
            key, state = run
            key, draw, choice = jax.random.split(key, 3)
            rows = jax.random.randint(choice, (shape.batch,), 0, len(inputs))
            genomes, state = strategy.ask(draw, state, params)
            losses = _losses(shape, genomes, inputs[rows].T, targets[rows].T)
            return (key, strategy.tell(draw, genomes, losses, state, params)[0]), None

        return jax.lax.scan(generation, run, length=generations)[0]

    options = CPU_OPTIONS if platform == "cpu" else None
    return jax.jit(advance, static_argnums=0, compiler_options=options)


class EvosaxSearch:
    def __init__(
        self,
        shape: Shape,
        rows: tuple[np.ndarray, np.ndarray],
        device: str = "cpu",
        seed: int = 0,
        step: float = 0.01,
        rate: float = 0.01,
        half_life: float = 1e9,
    ) -> None:
        platform, _, index = device.partition(":")
        self._advance, self._sizes = _compiled(shape, platform), shape.sizes
        layers = Topology(shape.sizes).layers()
        reach = np.concatenate(
            [np.full(each.end - each.offset, each.inputs**-0.5) for each in layers]
        )
        first = np.random.default_rng(seed).uniform(-reach, reach).astype(np.float32)  # as ours
        # Philox is faster than JAX's default, but JAX 0.10 cannot compile it for several devices.
        philox = platform == "cpu" and shape.layout != "sharded"
        with jax.default_device(jax.devices(platform)[int(index or 0)]):
            key = jax.random.key(seed, impl="philox2x32" if philox else None)
            self._tunables = tuple(map(jnp.float32, (step, rate, half_life)))
            self._rows = jnp.asarray(rows[0]), jax.nn.one_hot(rows[1], shape.sizes[-1])
            strategy, params = _strategy(shape, *self._tunables)
            state = strategy.init(key, jnp.asarray(first), params)
            # A weakly typed value would make the second `advance` compile again.
            self._run = key, jax.tree.map(lambda x: jnp.asarray(x, jnp.asarray(x).dtype), state)

    def advance(self, generations: int) -> None:
        run = self._advance(generations, self._run, self._tunables, *self._rows)
        self._run = jax.block_until_ready(run)

    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return list(split_layers(np.array(self._run[1].mean), self._sizes))
