"""evosax's PGPE over episodes that are written by hand in JAX, or over gymnax's."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, PartitionSpec

jax.config.update("jax_num_cpu_devices", len(os.sched_getaffinity(0)))
from evosax.algorithms import PGPE  # noqa: E402  (starts JAX, which fixes the devices)

from neuroevo.simulators import SIMULATORS  # noqa: E402


class Form(NamedTuple):
    """One way to write the same computation."""

    policy: str  # "sums" by broadcasting, "units" one by one, "product" with @, or "gymnax"
    unroll: int = 1  # steps in one turn of the loop
    chunk: int = 0  # individuals at once, or 0 for all


def policy_of(genome: jax.Array, inputs: int, units: int, form: str) -> Callable[..., jax.Array]:
    """From observations, each of `[episodes]`, to the action."""
    hidden = genome[: units * (inputs + 1)].reshape(units, inputs + 1)
    weights, bias = genome[-units - 1 : -1], genome[-1]

    def sums(*seen: jax.Array) -> jax.Array:
        totals = sum((hidden[:, i, None] * x for i, x in enumerate(seen)), hidden[:, -1:])
        return (weights[:, None] * jnp.tanh(totals)).sum(0) + bias

    def by_unit(*seen: jax.Array) -> jax.Array:
        totals = (sum((row[i] * x for i, x in enumerate(seen)), row[-1]) for row in hidden)
        return sum((weights[unit] * jnp.tanh(x) for unit, x in enumerate(totals)), bias)

    def product(*seen: jax.Array) -> jax.Array:
        return weights @ jnp.tanh(hidden[:, :-1] @ jnp.stack(seen) + hidden[:, -1:]) + bias

    return {"sums": sums, "units": by_unit, "product": product}[form]


def pendulum(key: jax.Array, episodes: int) -> tuple[Any, Any, Callable]:
    """The first state, each step's draws, and the step."""

    def step(policy: Callable, state: Any, _: None) -> Any:
        angle, spin = state
        sin = jnp.sin(angle)
        torque = jnp.clip(policy(jnp.cos(angle), sin, spin), -2, 2)
        off = angle - 2 * jnp.pi * jnp.floor(angle / (2 * jnp.pi) + 0.5)
        cost = off**2 + 0.1 * spin**2 + 0.001 * torque**2
        spin = jnp.clip(spin + 0.75 * sin + 0.15 * torque, -8, 8)
        return (angle + 0.05 * spin, spin), cost

    angle, spin = jax.random.uniform(key, (2, episodes), minval=-1)
    return (jnp.pi * angle, spin), None, step


def swingup(key: jax.Array, episodes: int) -> tuple[Any, Any, Callable]:
    def step(policy: Callable, state: Any, _: None) -> Any:
        x, speed, angle, spin, sin, cos, alive = state
        push = 10 * jnp.clip(policy(x, speed, cos, sin, spin), -1, 1) - 0.1 * speed
        outward, ease = 0.3 * spin**2 * sin, 1 / (4 - 1.5 * cos**2)
        moving = (4 * push - 2 * outward + 14.73 * sin * cos) * ease
        turning = ((6 * push - 3 * outward) * cos + 58.92 * sin) * ease / 0.6
        x, angle = x + 0.01 * speed, angle + 0.01 * spin
        sin, cos = jnp.sin(angle), jnp.cos(angle)
        cost = jnp.where(alive, (-0.5 * cos - 0.5) * jnp.cos(jnp.pi / 4.8 * x), 0)
        alive &= abs(x) <= 2.4
        return (x, speed + 0.01 * moving, angle, spin + 0.01 * turning, sin, cos, alive), cost

    x, speed, angle, spin = 0.2 * jax.random.normal(key, (4, episodes))
    angle += jnp.pi
    first = (x, speed, angle, spin, jnp.sin(angle), jnp.cos(angle), jnp.ones(episodes, bool))
    return first, None, step


def lost_sales(key: jax.Array, episodes: int) -> tuple[Any, Any, Callable]:
    def step(policy: Callable, state: Any, given: Any) -> Any:
        (stock, *due), (demand, share) = state, given
        order = jnp.maximum(jnp.floor(5 * policy(*(0.2 * x - 1 for x in state)) + 5.5), 0)
        left = jnp.maximum(stock - demand, 0)
        return (left + due[0], *due[1:], order), share * (left + 4 * (demand - stock + left))

    # Demand is drawn once for all individuals, and from a table, which beats JAX's own Poisson.
    own, below = SIMULATORS["lost_sales"](), jax.scipy.stats.poisson.cdf(jnp.arange(24), 5)
    demand = (jax.random.uniform(key, (own.steps, episodes, 1)) > below).sum(2, jnp.float32)
    share = (jnp.arange(own.steps) >= own.warm_up) / (own.steps - own.warm_up)
    return (jnp.full(episodes, 5.0),) * 4, (demand, share), step


def by_hand(name: str, sizes: tuple[int, ...], episodes: int, form: Form, key: Any) -> Callable:
    first, draws, step = globals()[name](key, episodes)

    def loss(genome: jax.Array) -> jax.Array:
        policy = policy_of(genome, *sizes[:2], form.policy)

        def turn(carried: Any, drawn: Any) -> Any:
            state, cost = step(policy, carried[0], drawn)
            return (state, carried[1] + cost), None

        steps, start = SIMULATORS[name]().steps, (first, jnp.zeros(episodes))
        return jax.lax.scan(turn, start, draws, steps, unroll=form.unroll)[0][1].mean()

    return loss


def by_gymnax(name: str, sizes: tuple[int, ...], episodes: int, form: Form, key: Any) -> Callable:
    import gymnax

    env, params = gymnax.make("Pendulum-v1")

    def episode(genome: jax.Array, key: jax.Array) -> jax.Array:
        policy = policy_of(genome, *sizes[:2], "sums")

        def turn(carried: Any, _: None) -> Any:
            seen, state, total = carried
            # `step_env` leaves out the reset that `step` computes in every turn.
            seen, state, reward, *_ = env.step_env(key, state, policy(*seen[:, None]), params)
            return (seen, state, total - reward), None

        return jax.lax.scan(turn, (*env.reset(key, params), 0.0), length=200)[0][2]

    keys = jax.random.split(key, episodes)
    return lambda genome: jax.vmap(partial(episode, genome))(keys).mean()


class EvosaxPolicySearch:
    def __init__(
        self,
        name: str,
        sizes: tuple[int, ...],
        population: int,
        episodes: int,
        form: Form,
        device: str,
    ) -> None:
        make = partial(
            by_gymnax if form.policy == "gymnax" else by_hand, name, sizes, episodes, form
        )
        mesh = Mesh(jax.devices(device)[: None if device == "cpu" else 1], ("cores",))
        mean = jnp.zeros((sizes[0] + 2) * sizes[1] + 1)
        search = PGPE(population, mean)
        params = search.default_params.replace(std_init=0.1)

        def fitness(key: jax.Array, genomes: jax.Array) -> jax.Array:
            if form.chunk:
                return jax.lax.map(make(key), genomes, batch_size=form.chunk)
            return jax.vmap(make(key))(genomes)

        each, whole = PartitionSpec("cores"), PartitionSpec()
        self.fitness = fitness
        if mesh.size > 1:
            specs = {"in_specs": (whole, each), "out_specs": each}
            self.fitness = jax.shard_map(fitness, mesh=mesh, check_vma=False, **specs)

        def generation(_: int, run: Any) -> Any:
            key, asking, scoring = jax.random.split(run[0], 3)
            genomes, state = search.ask(asking, run[1], params)
            losses = self.fitness(scoring, genomes)
            return key, search.tell(asking, genomes, losses, state, params)[0]

        options = {"xla_cpu_prefer_vector_width": 512} if device == "cpu" else None
        self._advance = jax.jit(
            lambda run, count: jax.lax.fori_loop(0, count, generation, run),
            compiler_options=options,
        )
        run = jax.random.key(0), search.init(jax.random.key(1), mean, params)
        self._run = jax.device_put(run, jax.sharding.NamedSharding(mesh, whole))

    def advance(self, generations: int) -> None:
        self._run = jax.block_until_ready(self._advance(self._run, generations))

    def best_loss(self) -> float:
        return float(self._run[1].best_fitness)
