"""The user's formula as a kernel, with a thread for each candidate."""

from functools import lru_cache
from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from neuroevo.backends.cuda.primitives import WARP, Array, finite_or_worst
from neuroevo.backends.cuda.programs import EXACT, function_from, statements
from neuroevo.backends.cuda.spans import in_spans
from neuroevo.formulas.program import Program
from neuroevo.tasks.formulas import Formula

LONGEST = 10_000  # steps: past that, Triton takes minutes to compile


class FormulaScorer:
    def __init__(self, task: Formula) -> None:
        self._constants = task.constants
        self.options = {"genes": task.genes, "formula": _function(task.program, task.tables)}
        self.options["num_warps"] = 1

    def __call__(self, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
        arrays, numbers = (instance.contiguous(), self._constants), self._constants.shape[1:]
        return in_spans(score_formula, genomes, 1, WARP.value, arrays, numbers, self.options)


@triton.jit(
    do_not_specialize=["first", "slots", "individuals", "length"],
    do_not_specialize_on_alignment=["genomes", "instance", "losses"],
)
def score_formula(
    genomes: Array,
    instance: Array,
    constants: Array,
    losses: Array,
    first: tl.int64,
    slots: tl.int32,
    individuals: tl.int32,
    length: tl.int32,
    genes: tl.constexpr,
    formula: tl.constexpr,
) -> None:
    slot = tl.program_id(0) * WARP + tl.arange(0, WARP)
    individual = first + tl.minimum(slot, slots - 1)
    own = constants + tl.load(instance + individual // individuals) * length
    loss = formula(genomes + individual * genes, own)
    tl.store(losses + slot, finite_or_worst(loss), slot < slots)


@lru_cache(32)
def _function(program: Program, tables: int) -> Any:
    inputs = {(kind, index): f"tl.load({kind} + {index})" for kind, index in program.inputs}
    take = {"take": f"tl.load(constant + {tables} + to_int32({{}}))"}
    lines, (loss,) = statements(program, inputs, "v", EXACT | take)
    return function_from("gene, constant", *lines, f"return {loss}")
