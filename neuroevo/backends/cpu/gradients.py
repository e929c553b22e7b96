"""Backpropagation and the optimiser's step for one genome, as vector routines."""

from functools import cache, partial
from itertools import accumulate, product

from neuroevo.backends.cpu.lanes import (
    FLOAT32,
    INT32,
    INT64,
    WIDTH,
    Lanes,
    Pointer,
    Variable,
    constant,
    in_passes,
    loop,
    vector_at,
)
from neuroevo.backends.cpu.primitives import formulas
from neuroevo.backends.cpu.routines import FLOATS, Routine, remembered
from neuroevo.backends.cpu.rows import TILE, UNITS, dense, normalised, tile_row, weighted_sums
from neuroevo.formulas.losses import ERROR_OF_LOSS
from neuroevo.networks.topology import Layer, Topology

SUMS = UNITS * TILE // WIDTH  # vectors that can be summed in registers at once
ROWS_AT_ONCE = 256  # over which a weight's slope stays in a register


def padded(count: int) -> int:
    """To whole vectors. A long row has an odd number, or a column would crowd a few cache sets."""
    return (count + -count % WIDTH) | (WIDTH if count > 4 * WIDTH else 0)


def row_width(topology: Topology) -> int:
    """A row holds its inputs, targets and weights, and fills whole vectors."""
    return padded(topology.sizes[0] + 2 * topology.sizes[-1])


def scratch_size(topology: Topology) -> int:
    return sum(_scratch_parts(topology))


def _scratch_parts(topology: Topology) -> list[int]:
    """For each layer: its activations on a tile, its slopes on all tiles, and its rows."""
    sizes = [(padded(units), units) for units in topology.sizes[1:]]
    return [
        size
        for wide, units in sizes
        for size in (wide * TILE, units * ROWS_AT_ONCE, wide * ROWS_AT_ONCE)
    ]


@remembered
def compiled_tiler(width: int) -> Routine:
    return Routine(partial(_tiles_from_rows, width), FLOATS, FLOATS, INT64)


@remembered
def compiled_gradient(topology: Topology, loss: str) -> Routine:
    return Routine(partial(_add_gradient, topology, loss), *[FLOATS] * 4, INT64, FLOATS)


@cache
def compiled_update(optimizer: str) -> Routine:
    return Routine(partial(_update, optimizer), *[FLOATS] * 5, INT64, *[FLOAT32] * 7)


def _tiles_from_rows(width: int, rows: Pointer, tiles: Pointer, count: Lanes) -> None:
    with loop(count.builder, count) as index:
        _transpose(rows + index * (width * TILE), tiles + index * (width * TILE), TILE, width)


def _add_gradient(
    topology: Topology,
    loss: str,
    genome: Pointer,
    gradient: Pointer,
    rows: Pointer,
    tiles: Pointer,
    count: Lanes,
    scratch: Pointer,
) -> None:
    """Add the gradient on `count` tiles. `rows` holds the same values, row by row."""
    layers, width = list(topology.layers()), row_width(topology)
    places = [scratch + at for at in accumulate(_scratch_parts(topology)[:-1], initial=0)]
    results, all_slopes, by_row = places[::3], places[1::3], places[2::3]
    with loop(count.builder, count) as index:
        signals = [tiles + index * (width * TILE), *results]
        slopes = [
            at + index * (each.units * TILE) for at, each in zip(all_slopes, layers, strict=True)
        ]
        for layer, signal, result, slope in zip(layers, signals, results, slopes, strict=False):
            dense(layer, genome + layer.offset, signal, result, slope)
        # From here on, a layer's slopes become those of the loss in the layer's sums.
        targets = signals[0] + topology.sizes[0] * TILE
        _output_slopes(topology.sizes[-1], loss, targets, results[-1], slopes[-1])
        for depth in range(len(layers) - 1, 0, -1):
            layer, wide = layers[depth], padded(layers[depth].inputs)
            _transpose(signals[depth], by_row[depth - 1] + index * (wide * TILE), wide, TILE)
            _input_slopes(layer, genome + layer.offset, slopes[depth], slopes[depth - 1])
    for layer, slope, below in zip(layers, all_slopes, [rows, *by_row], strict=False):
        wide = padded(layer.inputs) if layer.offset else width
        _weight_slopes(layer, slope, below, wide, count, gradient + layer.offset)


def _output_slopes(
    units: int, loss: str, targets: Pointer, outputs: Pointer, slopes: Pointer
) -> None:
    error_slope = getattr(formulas.learning, f"{ERROR_OF_LOSS[loss]}_slope")
    output = normalised(loss, outputs, units)
    with loop(outputs.builder, units) as unit:
        slope = tile_row(targets, unit + units) * error_slope(output(unit), tile_row(targets, unit))
        (slopes + unit * TILE).store(slope * tile_row(slopes, unit))


def _input_slopes(layer: Layer, weights: Pointer, above: Pointer, below: Pointer) -> None:
    zero = constant(weights.builder, 0.0)
    for first, count in in_passes(weights.builder, layer.inputs, UNITS):
        own = [weights + first + each for each in range(count)]
        for each, total in enumerate(
            weighted_sums([zero] * count, own, layer.stride, above, layer.units)
        ):
            place = below + (first + each) * TILE
            place.store(total * place.load(TILE))


def _weight_slopes(
    layer: Layer, slopes: Pointer, rows: Pointer, width: int, tiles: Lanes, gradient: Pointer
) -> None:
    """Here a vector runs along a unit's weights, so that summing over rows crosses no lanes."""
    builder, zero = rows.builder, constant(rows.builder, 0.0, WIDTH)

    def add(offsets: list[Lanes], mask: Lanes | None) -> None:
        for first, units in in_passes(builder, layer.units, min(UNITS, SUMS // len(offsets))):
            sums = {cell: Variable(zero) for cell in product(range(units), range(len(offsets)))}
            with loop(builder, tiles) as tile, loop(builder, TILE) as row:
                own = rows + (tile * TILE + row) * width
                values = [(own + offset).load(WIDTH) for offset in offsets]
                factors = slopes + (tile * layer.units + first) * TILE + row
                for (unit, vector), total in sums.items():
                    total.set(total.get() + values[vector] * (factors + unit * TILE).load())
            for (unit, vector), total in sums.items():
                place = gradient + (first + unit) * layer.stride + offsets[vector]
                place.store(place.load(WIDTH, mask) + total.get(), mask)

    whole, rest = divmod(layer.inputs, WIDTH)  # a masked store is slow on AMD's CPUs
    for start, vectors in in_passes(builder, whole, SUMS // 6 or 1) if whole else ():
        add([(start + each) * WIDTH for each in range(vectors)], None)
    if rest:
        offset = Lanes(builder, INT64(whole * WIDTH))
        add([offset], vector_at(offset) < layer.inputs)
    if layer.bias:
        with loop(builder, layer.units) as unit:
            total = Variable(constant(builder, 0.0, TILE))
            with loop(builder, tiles) as tile:
                total.set(total.get() + tile_row(slopes, tile * layer.units + unit))
            bias = gradient + unit * layer.stride + layer.inputs
            bias.store(bias.load() + total.get().fold(Lanes.__add__))


def _transpose(source: Pointer, target: Pointer, height: int, width: int) -> None:
    """`[height, width]` to `[width, height]`, a square of vectors at a time."""
    with loop(source.builder, height // WIDTH) as down, loop(source.builder, width // WIDTH) as on:
        corner = source + (down * width + on) * WIDTH
        square = [(corner + row * width).load(WIDTH) for row in range(WIDTH)]
        for _ in range(WIDTH.bit_length() - 1):  # that many perfect shuffles make a transpose
            pairs = zip(square[: WIDTH // 2], square[WIDTH // 2 :], strict=True)
            square = [half for upper, lower in pairs for half in upper.interleaved(lower)]
        for row, vector in enumerate(square):
            (target + (on * height + down) * WIDTH + row * height).store(vector)


def _update(
    optimizer: str,
    genome: Pointer,
    velocity: Pointer,
    variance: Pointer,
    in_use: Pointer,
    gradient: Pointer,
    genes: Lanes,
    *numbers: Lanes,
) -> None:
    """One step, which leaves `gradient` at 0 for the next."""
    age, learning_rate, weight_decay, gain, inertia, floor, ceiling = numbers

    def step(offset: Lanes, inside: Lanes | None) -> None:
        places = [each + offset for each in (genome, velocity, variance, gradient, in_use)]
        value, speed, spread, slope, used = (place.load(WIDTH, inside) for place in places)
        rule = getattr(formulas.learning, optimizer)
        direction, speed, spread = rule(gain * slope, speed, spread, age, inertia)
        value = formulas.learning.stepped(value, direction, learning_rate, weight_decay)
        value = formulas.mutations.clamp(value, floor, ceiling) * used
        zero = constant(genes.builder, 0.0, WIDTH)
        for place, new in zip(places, (value, speed, spread, zero), strict=False):
            place.store(new, inside)

    whole = genes // WIDTH
    with loop(genes.builder, whole) as vector:
        step(vector * WIDTH, None)
    step(whole * WIDTH, vector_at(whole * WIDTH) < genes.cast(INT32))
