"""The user's formula as a routine, with a lane for each candidate."""

from functools import partial

import torch

from neuroevo.backends.cpu.lanes import WIDTH, Lanes, Pointer
from neuroevo.backends.cpu.pieces import Read, run_in_pieces
from neuroevo.backends.cpu.primitives import with_tables
from neuroevo.backends.cpu.routines import Routine, remembered
from neuroevo.backends.cpu.scoring import ACROSS_GENOMES, ARGUMENTS, KernelScorer, Scorer
from neuroevo.formulas.program import Functions, Program
from neuroevo.tasks.formulas import Formula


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
    def scope(genes: Pointer, constants: Pointer) -> tuple[Functions, Read]:
        def read(at: tuple[str, int]) -> Lanes:
            kind, index = at
            if kind == "gene":
                return (genes + index * WIDTH).load(WIDTH)
            return (constants + index).load()

        return with_tables(constants + tables), read

    (loss,) = run_in_pieces(program, WIDTH, scope, (genes, constants), given={}, inline={})
    scratch.store(loss.spread(WIDTH))
