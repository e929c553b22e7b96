"""How a network of any size is cut up for the kernels of `wide`."""

from collections.abc import Mapping
from dataclasses import astuple, replace
from typing import Any, NamedTuple, TypeGuard

import torch
import triton
from torch import Tensor

from neuroevo.backends.cuda import wide
from neuroevo.backends.cuda.primitives import STRIP, launch
from neuroevo.backends.cuda.products import DATA, FIRST_PRODUCT, HALF, OWN, THREE_PASSES, Dense
from neuroevo.backends.cuda.spans import in_spans
from neuroevo.backends.cuda.tables import Table
from neuroevo.operators.perturbations import Perturbed, by_layer, factor_places
from neuroevo.operators.variation import CHUNK_ELEMENTS, chunks
from neuroevo.state import Patterns
from neuroevo.tasks import worst_unless_finite
from neuroevo.tasks.rows import Rows, weighted_errors

# The largest sizes at which ptxas spills no registers.
INPUTS_AT_ONCE, UNITS_AT_ONCE, WEIGHTS_AT_ONCE, WARP_ROWS = 32, 64, 2048, 16
# A program keeps up to that many weights in registers, and takes several tiles through them.
KEPT_WEIGHTS, SPAN_TILES = 4200, 4
CHUNK_ROWS = 4096  # whose activations go through memory at once


class Members(NamedTuple):
    """As the kernels take a population. Without a `rank`, the factors are not read."""

    genomes: Tensor
    factors: Tensor
    individuals: int
    rank: int

    @classmethod
    def of(cls, members: Tensor | Perturbed) -> "Members":
        if isinstance(members, Perturbed):
            mean, factors = map(Tensor.contiguous, members)
            return cls(mean, factors, members.shape[1], factors.shape[2])
        return cls(members := members.contiguous(), members, members.shape[1], 0)


def dense_layers(task: Rows, rank: int, precision: Any) -> list[Dense]:
    *places, width = factor_places(task.layers)
    return [
        Dense(
            *(layer.inputs, layer.units, int(layer.bias), layer.offset, task.genes),
            *(rank, place, width),
            _at_once(layer.inputs, INPUTS_AT_ONCE),
            1
            if (layer.end, layer.units) == (task.genes, 1)
            else _at_once(layer.units, UNITS_AT_ONCE),
            precision.value,
        )
        for layer, place in zip(task.layers, places, strict=True)
    ]


def activate(
    members: Members, signal: Tensor, instance: Tensor, results: int, **options: Any
) -> tuple[Tensor, ...]:
    """One layer's activations, `[individuals of all runs, rows, units]`, and perhaps its slopes."""
    layer, rows, (_, length, pitch) = options["layer"], options["rows"], signal.shape
    count, tiles = len(instance) * members.individuals, length // rows
    found = tuple(signal.new_empty(count, length, layer.units) for _ in range(results))
    programs = count * tiles * triton.cdiv(layer.units, layer.units_at_once)
    given = (members.genomes, members.factors, signal, instance, found, members.individuals, tiles)
    launch(wide.activate_layer, programs, *given, pitch=pitch, **options, **_threads(rows))
    return found


class WideScorer:
    """The last layers that fit the chip are one kernel. Any before them go through memory."""

    def __init__(self, task: Rows, options: Mapping[str, Any]) -> None:
        self._task, self._precision = task, HALF if task.fast else THREE_PASSES
        self._rules = {key: options[key] for key in ("hidden", "output", "error", "normalisation")}
        layers = dense_layers(task, 0, self._precision)
        fitting = (WEIGHTS_AT_ONCE // layer.units_at_once for layer in layers[1:])
        self._room = [min(units, UNITS_AT_ONCE) for units in (*fitting, UNITS_AT_ONCE)]
        wider = [depth for depth, layer in enumerate(layers) if layer.units > self._room[depth]]
        # The first on the chip passes in strips, so it may be wider, unless it is the output.
        self._in_memory = max(wider, default=0) + (layers[-1].units > UNITS_AT_ONCE)
        weights = sum(_at_once(each.inputs, UNITS_AT_ONCE) * each.units_at_once for each in layers)
        small = not wider and layers[0].inputs <= INPUTS_AT_ONCE and weights <= KEPT_WEIGHTS
        self._tiles = SPAN_TILES if small else 1
        self._rows = 64 if small or (task.batch or 128) <= 64 else 128
        self._table = Table(task, self._rows)

    def __call__(self, members: Tensor | Perturbed, instance: Tensor, key: Tensor) -> Tensor:
        task, (table, instance) = self._task, self._table.sampled(instance, key, self._task.batch)
        if isinstance(members, Tensor) and not self._in_memory:
            return self._losses(members, table, instance)
        along, twins = (members.factors, 2) if isinstance(members, Perturbed) else (members, 1)
        stored = task.layers[int(self._shares(members)) : self._in_memory]
        shared = triton.cdiv(task.layers[0].inputs + task.layers[0].units, along.shape[1])
        widest = max([shared, *(twins * each.units for each in stored)])
        size = widest * min(table.shape[1], CHUNK_ROWS)
        parts = list(chunks(along.shape[:2], max(1, CHUNK_ELEMENTS["cuda"] // size)))
        if len(parts) == 1 and table.shape[1] <= CHUNK_ROWS:
            return self._losses(members, table, instance)
        total = table.new_zeros(*along.shape[:2], twins, dtype=torch.float64)
        for rows in map(Tensor.contiguous, table.split(CHUNK_ROWS, 1)):
            for part in parts:
                some = members.part(*part) if isinstance(members, Perturbed) else members[part]
                total[part] += self._losses(some, rows, instance[part[0]]).unflatten(1, (-1, twins))
        return worst_unless_finite(total.flatten(1).float())

    def _losses(self, given: Tensor | Perturbed, table: Tensor, instance: Tensor) -> Tensor:
        task, members, rules = self._task, Members.of(given), self._rules
        layers = dense_layers(task, members.rank, self._precision)
        signal, source, done = table, DATA, 0
        if self._shares(given):
            signal, source, done = self._first_product(given, table, instance), FIRST_PRODUCT, 1
        for layer in layers[done : self._in_memory]:
            rule = rules["output" if layer is layers[-1] else "hidden"]
            own = {"source": source, "rows": self._rows, "hidden": rules["hidden"]}
            (signal,) = activate(members, signal, instance, 1, layer=layer, activation=rule, **own)
            source, done = OWN, done + 1
        shape, length = (len(instance), members.individuals), table.shape[1] // self._rows
        if done == len(layers):
            rows = Patterns(*self._table.split(table[instance].mT))
            errors = weighted_errors(task.loss, signal.unflatten(0, shape).mT, rows)
            return worst_unless_finite(errors.sum((2, 3)))
        strip = min(layers[done].units_at_once, self._room[done])
        layers[done] = replace(layers[done], units_at_once=strip)
        options: dict[str, Any] = {
            "layers": tuple(map(astuple, layers[done:])),
            "tiles": self._tiles,
        }
        options |= {"source": source, "pitch": signal.shape[2], "rows": self._rows} | rules
        options |= {"columns": table.shape[2], "targets": layers[0].inputs} | _threads(self._rows)
        arrays, spans = (members.factors, signal, instance, table), triton.cdiv(length, self._tiles)
        return in_spans(
            wide.score_wide, members.genomes, spans, 1, arrays, [length], options, shape
        )

    def _shares(self, members: Tensor | Perturbed) -> TypeGuard[Perturbed]:
        """Whether the first layer is computed once for all, and finished by the second."""
        return isinstance(members, Perturbed) and len(self._task.layers) > 1

    def _first_product(self, members: Perturbed, table: Tensor, instance: Tensor) -> Tensor:
        """For each run and row: the first layer's Wx, and then each pair's Bx."""
        first, (_, b) = self._task.layers[0], next(by_layer(members.factors, self._task.layers))
        weights = members.mean[:, 0, : first.end].unflatten(1, (first.units, -1))
        both = torch.cat([weights, b.flatten(1, 2)], 1).mT
        product = table[instance, :, : first.inputs] @ both[:, : first.inputs]
        return product.add_(both[:, -1:]) if first.bias else product


def _at_once(count: int, most: int) -> int:
    return min(max(int(triton.next_power_of_2(count)), STRIP.value), most)


def _threads(rows: int) -> dict[str, Any]:
    return {"num_warps": rows // WARP_ROWS, "num_stages": 2}
