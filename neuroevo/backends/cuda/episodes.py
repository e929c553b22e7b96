"""Whole episodes in one kernel. A program takes one individual through a warp's worth of them.

A small policy keeps every weight in each thread's registers. A larger one holds its activations as
`[units, episodes]`, and its inner layers are matrix products.
"""

import math
from functools import lru_cache
from itertools import pairwise
from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from neuroevo.backends.cuda import narrow
from neuroevo.backends.cuda.primitives import STRIP, WARP, Array, draws, finite_or_worst, to_int64
from neuroevo.backends.cuda.programs import EXACT, activation, function_from, statements
from neuroevo.backends.cuda.scoring import is_narrow
from neuroevo.backends.cuda.spans import in_spans
from neuroevo.formulas.activations import program_of
from neuroevo.formulas.program import Program
from neuroevo.networks.topology import Layer, Topology
from neuroevo.simulators.dynamics import ALIVE, TOTAL, Dynamics
from neuroevo.tasks.episodes import Episodes

MOST_UNITS, MOST_WEIGHTS = 512, 128 * 128  # of a layer, and between two hidden ones


def fits_on_chip(topology: Topology) -> bool:
    hidden = list(map(_padded, topology.sizes[1:-1]))
    weights = map(math.prod, pairwise(hidden))
    return max(hidden, default=0) <= MOST_UNITS and max(weights, default=0) <= MOST_WEIGHTS


class EpisodeScorer:
    def __init__(self, task: Episodes) -> None:
        self._task, self.options = task, episode_options(task.dynamics, task.topology)

    def __call__(self, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
        task = self._task
        arrays = (instance.contiguous(), key.contiguous(), task.constants)
        numbers = (task.constants.shape[1], task.episodes)
        spans = triton.cdiv(task.episodes, WARP.value)
        return in_spans(score_episodes, genomes, spans, 1, arrays, numbers, self.options)


@triton.jit(
    do_not_specialize=["first", "slots", "individuals", "length", "episodes"],
    do_not_specialize_on_alignment=["genomes", "instance", "keys", "sums"],
)
def score_episodes(
    genomes: Array,
    instance: Array,
    keys: Array,
    constants: Array,
    sums: Array,
    first: tl.int64,
    slots: tl.int32,
    individuals: tl.int32,
    length: tl.int32,
    episodes: tl.int32,
    genes: tl.constexpr,
    total_cost: tl.constexpr,
) -> None:
    """`sums[span, slot]`: that span's share of the mean cost of individual `first + slot`."""
    span, slot = tl.program_id(0) // slots, tl.program_id(0) % slots
    run, episode = (first + slot) // individuals, span * WARP + tl.arange(0, WARP)
    own = constants + tl.load(instance + run) * length
    key = draws.draw(tl.load(keys + run), episode)
    costs = total_cost(genomes + (first + slot) * genes, own, key, episode.to(tl.float32))
    loss = tl.sum(tl.where(episode < episodes, costs, 0.0)) / episodes
    tl.store(sums + to_int64(span) * slots + slot, finite_or_worst(loss))


@lru_cache(32)
def episode_options(dynamics: Dynamics, topology: Topology) -> dict[str, Any]:
    unrolled = is_narrow(topology) or len(topology.sizes) == 2
    loads, policy = (_narrow if unrolled else _wide)(topology)
    parts = ", ".join(f"state{part}" for part in range(len(dynamics.reset.outputs)))
    expressions = EXACT | {"take": f"tl.load(constants + {dynamics.tables} + to_int32({{}}))"}
    expressions |= {"policy": f"policy(({'{}, ' * dynamics.observations}), weights)"}
    expressions |= {f"action{i}": f"{{}}[{i}]" for i in range(dynamics.actions)}

    def run(program: Program, step: str) -> list[str]:
        def read(kind: str, index: int) -> str:
            chance = f"draws.episode_chance(key, {step}, {index})"
            return {"draw": chance, "episode": "episode"}.get(kind, f"{kind}{index}")

        inputs = {at: read(*at) for at in program.inputs}
        lines, outputs = statements(program, inputs, f"v{step}_", expressions)
        spread = (f"tl.broadcast_to({each}, (WARP,))" for each in outputs)
        return [*lines, f"{parts} = {', '.join(spread)}"]

    alive = f" & (tl.max(to_int32(state{ALIVE})) > 0)" if dynamics.ends else ""
    total_cost = function_from(
        "genome, constants, key, episode",
        *loads,
        *(f"constant{i} = tl.load(constants + {i})" for i in range(dynamics.tables)),
        *run(dynamics.reset, "0"),
        "step = 1",
        f"while (step <= {dynamics.steps}){alive}:",
        *(f"    {line}" for line in (*run(dynamics.turn, "step"), "step += 1")),
        f"return state{TOTAL}",
        policy=policy,
    )
    warps = 1 if unrolled else 4 if max(topology.sizes[1:]) <= 64 else 8
    return {"genes": topology.genes, "total_cost": total_cost, "num_warps": warps, "num_stages": 1}


def _narrow(topology: Topology) -> tuple[list[str], Any]:
    """Lines that load the `weights`, and a function from a signal and those to the outputs."""
    layers = (
        f"signal = dense(signal, weights, {each.offset}, {each.units}, {int(each.bias)}, f{depth})"
        for depth, each in enumerate(topology.layers())
    )
    lines = (*layers, "return signal")
    policy = function_from("signal, weights", *lines, dense=narrow.dense, **_activations(topology))
    loads = "".join(f"tl.load(genome + {gene}), " for gene in range(topology.genes))
    return [f"weights = ({loads})"], policy


def _wide(topology: Topology) -> tuple[list[str], Any]:
    (first, *inner, last), loads = topology.layers(), list[str]()

    def weight(load: str) -> str:
        loads.append(load)
        return f"weights[{len(loads) - 1}]"

    def column(start: int, stride: int, units: int) -> str:
        place = f"genome + {start} + {_units(units)} * {stride}"
        return weight(f"tl.load({place}, {_units(units)} < {units}, 0.0)")

    def activated(layer: Layer, depth: int, terms: list[str]) -> str:
        terms += [column(layer.offset + layer.inputs, layer.stride, layer.units)] * layer.bias
        inside = f"{_units(layer.units)} < {layer.units}"
        return f"h = tl.where({inside}, f{depth}({' + '.join(terms)}), 0.0)"

    seen = [f"tl.broadcast_to(signal[{i}], (WARP,))[None, :]" for i in range(first.inputs)]
    lines = [f"h = {column(0, first.stride, first.units)} * {seen[0]}"]
    lines += [
        f"h += {column(i, first.stride, first.units)} * {seen[i]}" for i in range(1, len(seen))
    ]
    lines += [activated(first, 0, ["h"])]
    for depth, layer in enumerate(inner, start=1):
        unit, source = _units(layer.units), f"tl.arange(0, {_padded(layer.inputs)})[None, :]"
        place = f"genome + {layer.offset} + {unit} * {layer.stride} + {source}"
        matrix = weight(
            f"tl.load({place}, ({unit} < {layer.units}) & ({source} < {layer.inputs}), 0.0)"
        )
        lines += [activated(layer, depth, [f'tl.dot({matrix}, h, input_precision="tf32x3")'])]
    outputs = ""
    for start in range(last.offset, last.end, last.stride):
        bias = f" + {weight(f'tl.load(genome + {start + last.inputs})')}" if last.bias else ""
        outputs += f"f{len(inner) + 1}(tl.sum({column(start, 1, last.inputs)} * h, 0){bias}), "
    policy = function_from(
        "signal, weights", *lines, f"return ({outputs})", **_activations(topology)
    )
    return [f"weights = ({', '.join(loads)},)"], policy


def _activations(topology: Topology) -> dict[str, Any]:
    layers = enumerate(topology.layers())
    return {f"f{depth}": activation(program_of(layer.activation)) for depth, layer in layers}


def _units(count: int) -> str:
    return f"tl.arange(0, {_padded(count)})[:, None]"


def _padded(units: int) -> int:
    return max(int(triton.next_power_of_2(units)), STRIP.value)
