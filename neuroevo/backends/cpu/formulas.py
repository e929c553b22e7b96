"""The user's formula as a routine, with a lane for each candidate."""

from functools import partial

import torch

from neuroevo.backends.cpu.lanes import WIDTH, Floats, Lanes
from neuroevo.backends.cpu.primitives import with_tables
from neuroevo.backends.cpu.routines import Routine, remembered
from neuroevo.backends.cpu.scoring import ACROSS_GENOMES, ARGUMENTS, KernelScorer, Scorer
from neuroevo.formulas.program import Program
from neuroevo.tasks.formulas import Formula


def formula_scorer(task: Formula) -> KernelScorer:
    routine, tiles = _compiled(task.program, task.tables), torch.empty(len(task.constants), 0, 0, 0)
    work = 4 * len(task.program.steps) + 16 * task.genes
    return KernelScorer(
        Scorer(routine, ACROSS_GENOMES, tiles, task.constants), task.genes * WIDTH, work
    )


@remembered
def _compiled(program: Program, tables: int) -> Routine:
    return Routine(partial(_losses, program, tables), *ARGUMENTS)


def _losses(
    program: Program,
    tables: int,
    genes: Floats,
    tiles: Floats,
    count: Lanes,
    scratch: Floats,
    constants: Floats,
) -> None:
    def read(at: tuple[str, int]) -> Lanes:
        kind, index = at
        return (genes + index * WIDTH).load(WIDTH) if kind == "gene" else (constants + index).load()

    scratch.store(program.run(with_tables(constants + tables), read)[0].spread(WIDTH))
