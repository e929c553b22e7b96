"""Whole episodes in one routine, with a lane for each.

All individuals meet the same episodes. So whatever the policy cannot change, such as draws, demand
and rows of data, is computed once and written to a tape, which each individual's routine reads.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuroevo.backends.cpu.compiling import call, entry_point
from neuroevo.backends.cpu.lanes import (
    FLOAT32,
    INT32,
    INT64,
    Lanes,
    Pointer,
    Variable,
    loop,
    vector_at,
    where,
)
from neuroevo.backends.cpu.launching import launch
from neuroevo.backends.cpu.pieces import Read, run_in_pieces
from neuroevo.backends.cpu.primitives import formulas, with_tables
from neuroevo.backends.cpu.routines import FLOATS, Routine, remembered
from neuroevo.backends.cpu.rows import TILE, forward, scratch_size, tile_row
from neuroevo.backends.cpu.scoring import ARGUMENTS, KernelScorer, Scorer
from neuroevo.errors import require
from neuroevo.formulas.program import CONDITIONS, Functions, Program
from neuroevo.networks.topology import Topology
from neuroevo.simulators.dynamics import ALIVE, ROUNDING, TOTAL, Dynamics, following, steered
from neuroevo.state import ceil_div
from neuroevo.tasks.episodes import Episodes

TAPE_FLOATS = 1 << 22  # at once, unless one tile needs more
MAX_TAPE_ROWS = 1 << 24
DRAW_WORK = 32  # multiply-adds that take as long as writing one number of a tape
LONGEST_WHOLE = 4096  # steps of a program that is one function, which keeps its values in registers


class SplitTurn(NamedTuple):
    """A turn in two parts. A tile's tape has its episodes' weights, the first value of each `own`
    part of the state, and then the `columns` of each step."""

    own: list[int]  # parts of the state that each individual has to itself
    common: list[int]
    columns: list[int]  # places in the whole turn
    writing: Program  # the common parts, and then the columns
    reading: Program  # the own parts, with inputs of the kind `tape`
    rows: int


class EpisodeScorer(KernelScorer):
    def __init__(self, task: Episodes) -> None:
        dynamics, topology = task.dynamics, task.topology
        self._task, self._rows = task, _split(dynamics).rows
        self._writer = _compiled_writer(dynamics)
        work = task.episodes * dynamics.steps * (topology.genes + len(dynamics.turn.steps))
        scratch = scratch_size(topology) + dynamics.observations * TILE
        routine, tiles = _compiled(dynamics, topology), torch.empty(0, 0, 0, 0)
        super().__init__(Scorer(routine, 1, tiles, task.constants), scratch, work)

    def __call__(self, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
        tiles = ceil_div(self._task.episodes, TILE)
        room = max(1, TAPE_FLOATS // (self._rows * TILE))
        if len(genomes) > (runs := max(1, room // tiles)):
            parts = (each.split(runs) for each in (genomes, instance, key))
            return torch.cat(list(map(self, *parts)))
        losses = [
            self._some(genomes, instance, key, first, min(room, tiles - first))
            for first in range(0, tiles, room)
        ]
        return sum(losses[1:], losses[0])

    def _some(self, genomes: Tensor, instance: Tensor, key: Tensor, first: int, tiles: int) -> Any:
        tapes = genomes.new_empty(len(key), tiles, self._rows, TILE)
        given = self._writer, self.scorer.constants, instance, key, first, self._task.episodes
        launch(_write_tiles, len(key) * tiles, DRAW_WORK * tapes.numel(), tapes, *given)
        return self.on(self.scorer._replace(tiles=tapes), genomes, instance, torch.arange(len(key)))


@entry_point
def _write_tiles(
    first: int,
    last: int,
    thread: int,
    tapes: np.ndarray,
    writer: int,
    constants: np.ndarray,
    instance: np.ndarray,
    key: np.ndarray,
    skipped: int,
    episodes: int,
) -> None:
    for item in range(first, last):
        run, tile = divmod(item, tapes.shape[1])
        call(writer, tapes[run, tile], constants[instance[run]], key[run], skipped + tile, episodes)


@remembered
def _split(dynamics: Dynamics) -> SplitTurn:
    turn, own = dynamics.turn, steered(dynamics.turn, TOTAL, ALIVE, ROUNDING)
    reached = following(turn, own)
    common = [part for part in range(len(turn.outputs)) if part not in own]

    def as_read(place: int, step: tuple[Any, ...]) -> tuple[Any, ...]:
        is_constant = step[0] == "number" or (step[0] == "input" and step[1][0] == "constant")
        stays = place in reached or is_constant or step[0] in CONDITIONS
        return step if stays else ("input", ("tape", place))

    steps = tuple(as_read(*each) for each in enumerate(turn.steps))
    reading = Program(steps, tuple(turn.outputs[part] for part in sorted(own))).pruned()
    columns = [place for kind, place in reading.inputs if kind == "tape"]
    writing = Program(turn.steps, (*(turn.outputs[part] for part in common), *columns)).pruned()
    rows = 1 + len(own) + dynamics.steps * len(columns)
    require(
        rows <= MAX_TAPE_ROWS,
        f"An episode draws or reads {rows:,} numbers, and the limit is {MAX_TAPE_ROWS:,}. "
        "Use fewer steps.",
    )
    return SplitTurn(sorted(own), common, columns, writing, reading, rows)


@remembered
def _compiled_writer(dynamics: Dynamics) -> Routine:
    return Routine(partial(_write_tape, dynamics), FLOATS, FLOATS, INT32, INT64, INT64)


@remembered
def _compiled(dynamics: Dynamics, topology: Topology) -> Routine:
    return Routine(partial(_total_cost, dynamics, topology), *ARGUMENTS)


def _write_tape(
    dynamics: Dynamics, tape: Pointer, constants: Pointer, key: Lanes, tile: Lanes, episodes: Lanes
) -> None:
    split, builder = _split(dynamics), key.builder
    run, episode = partial(_run, constants, dynamics.tables, {}), vector_at(tile * TILE, TILE)
    keys, state = formulas.draws.draw(key, episode), dict[int, Variable]()

    def read(step: Lanes | int, at: tuple[str, int]) -> Lanes:
        kind, index = at
        if kind == "draw":
            return formulas.draws.episode_chance(keys, step, index)
        if kind == "episode":
            return episode.cast(FLOAT32)
        return state[index].get() if kind == "state" else (constants + index).load()

    start = run(dynamics.reset, partial(read, 0))
    weight = where(episode < episodes.cast(INT32), 1.0 / episodes.cast(FLOAT32), 0.0)
    _store_rows(tape, [weight, *(start[part] for part in split.own)])
    state.update({part: Variable(start[part].spread(TILE)) for part in split.common})
    with loop(builder, dynamics.steps if split.columns else 0) as step:
        values = run(split.writing, partial(read, step + 1))
        for variable, value in zip(state.values(), values, strict=False):
            variable.set(value.spread(TILE))
        _store_rows(_step_of(tape, split, step), values[len(state) :])


def _total_cost(
    dynamics: Dynamics,
    topology: Topology,
    genome: Pointer,
    tape: Pointer,
    count: Lanes,
    scratch: Pointer,
    constants: Pointer,
) -> Lanes:
    """Of one tile of episodes, each times its weight."""
    split, seen = _split(dynamics), scratch + scratch_size(topology)
    state = {part: Variable(tile_row(tape, 1 + row)) for row, part in enumerate(split.own)}
    column_of = {place: column for column, place in enumerate(split.columns)}

    def policy(*observation: Lanes) -> list[Lanes]:
        _store_rows(seen, observation)
        outputs = forward(topology, genome, seen, scratch)
        return [tile_row(outputs, unit) for unit in range(dynamics.actions)]

    def read(at: tuple[str, int]) -> Lanes:
        kind, index = at
        if kind == "tape":
            return tile_row(_step_of(tape, split, step), column_of[index])
        return state[index].get() if kind == "state" else (constants + index).load()

    def any_alive() -> Lanes:
        return (state[ALIVE].get() > 0.0).any()

    run = partial(_run, constants, dynamics.tables, dynamics.with_policy(policy))
    with loop(count.builder, dynamics.steps, any_alive if dynamics.ends else None) as step:
        for variable, value in zip(state.values(), run(split.reading, read), strict=True):
            variable.set(value.spread(TILE))
    weight = tile_row(tape, 0)
    return where(weight > 0.0, weight * state[TOTAL].get(), 0.0).fold(Lanes.__add__)


def _run(
    constants: Pointer, tables: int, policy: Functions, program: Program, read: Read
) -> list[Lanes]:
    def scope(constants: Pointer) -> tuple[Functions, Read]:
        return with_tables(constants + tables), lambda at: (constants + at[1]).load()

    if len(program.steps) <= LONGEST_WHOLE:
        return program.run({**with_tables(constants + tables), **policy}, read)
    given = {at: read(at) for at in program.inputs if at[0] != "constant"}
    return run_in_pieces(program, TILE, scope, [constants], given, policy)


def _step_of(tape: Pointer, split: SplitTurn, step: Lanes) -> Pointer:
    return tape + (1 + len(split.own)) * TILE + step * (len(split.columns) * TILE)


def _store_rows(place: Pointer, rows: Any) -> None:
    for row, value in enumerate(rows):
        (place + row * TILE).store(value.spread(TILE))
