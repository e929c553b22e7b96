"""The user's formula as a routine, with a lane for each candidate."""

from functools import partial

import torch
from llvmlite import ir

from neuroevo.backends.cpu.lanes import FLOAT32, WIDTH, Lanes, Pointer
from neuroevo.backends.cpu.primitives import with_tables
from neuroevo.backends.cpu.routines import Routine, call_apart, remembered
from neuroevo.backends.cpu.scoring import ACROSS_GENOMES, ARGUMENTS, KernelScorer, Scorer
from neuroevo.formulas.program import Program
from neuroevo.tasks.formulas import Formula

PIECE = 256  # steps of a long formula that are compiled as one function


def formula_scorer(task: Formula) -> KernelScorer:
    routine, tiles = _compiled(task.program, task.tables), torch.empty(len(task.constants), 0, 0, 0)
    work = 4 * len(task.program.steps) + 16 * task.genes
    return KernelScorer(
        Scorer(routine, ACROSS_GENOMES, tiles, task.constants), task.genes * WIDTH, work
    )


@remembered
def _compiled(program: Program, tables: int) -> Routine:
    return Routine(partial(_losses, program, tables), *ARGUMENTS, key=(program, tables))


def _losses(
    program: Program,
    tables: int,
    genes: Pointer,
    tiles: Pointer,
    count: Lanes,
    scratch: Pointer,
    constants: Pointer,
) -> None:
    *pieces, (last, _) = program.pieces(PIECE)
    slots = {place: slot for slot, place in enumerate(at for _, own in pieces for at in own)}
    types: dict[int, ir.Type] = {}  # of the values that pieces hand on, each in a slot

    def run(piece: Program, genes: Pointer, constants: Pointer, carried: Pointer) -> list[Lanes]:
        def read(at: tuple[str, int]) -> Lanes:
            kind, index = at
            if kind == "carried":
                value = carried.builder.load(slot(carried, index), align=1)
                return Lanes(carried.builder, value)
            if kind == "gene":
                return (genes + index * WIDTH).load(WIDTH)
            return (constants + index).load()

        return piece.run(with_tables(constants + tables), read)

    def slot(carried: Pointer, place: int) -> ir.Value:
        pointer = (carried + slots[place] * WIDTH).pointer
        return carried.builder.bitcast(pointer, types[place].as_pointer())

    def hand_on(piece: Program, places: list[int], *arrays: Pointer) -> None:
        for place, lanes in zip(places, run(piece, *arrays), strict=True):
            types[place] = lanes.value.type
            lanes.builder.store(lanes.value, slot(arrays[-1], place), align=1)

    carried = Pointer(genes.builder, genes.builder.alloca(FLOAT32, len(slots) * WIDTH))
    for piece, places in pieces:
        call_apart(partial(hand_on, piece, places), genes, constants, carried)
    scratch.store(run(last, genes, constants, carried)[0].spread(WIDTH))
