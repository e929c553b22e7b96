"""A function of one candidate under `@formula`, which is traced so that kernels can run it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from neuroevo.errors import require
from neuroevo.formulas.constants import Constants
from neuroevo.formulas.on_torch import FUNCTIONS
from neuroevo.formulas.program import Program
from neuroevo.formulas.tracing import MAX_OPERATIONS, Trace, as_numbers
from neuroevo.settings import Settings
from neuroevo.tasks import Several, Task, worst_unless_finite
from neuroevo.tasks.functions import Fitness, FunctionInstance
from neuroevo.tasks.own_functions import parameters_of


class Formula(Task):
    """The program's inputs are of the kinds `gene` and `constant`. Tables start at `tables`."""

    is_network = False

    def __init__(self, program: Program, genes: int, constants: Tensor, tables: int) -> None:
        self.program, self.genes, self.constants, self.tables = program, genes, constants, tables
        self.dtype, self.device = constants.dtype, constants.device

    def score(self, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
        numbers, functions = with_constants(self.constants, self.tables, instance[:, None])
        given = {"gene": genomes.permute(2, 0, 1).contiguous(), "constant": numbers}
        (losses,) = self.program.run(functions, lambda at: given[at[0]][at[1]])
        return worst_unless_finite(losses.expand(genomes.shape[:2]))


@dataclass(frozen=True, eq=False)
class FormulaInstance(FunctionInstance):
    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.genes < MAX_OPERATIONS, f"A formula takes under {MAX_OPERATIONS:,} genes.")
        self.traced  # noqa: B018  (so that its mistakes show at once)

    @cached_property
    def traced(self) -> tuple[Program, Constants]:
        function, constants = partial(vars(self.function)["formula"], **self.options), Constants()
        genes = [("gene", place) for place in range(self.genes)]

        def numbers(trace: Trace) -> Sequence[Any]:
            return as_numbers(function(tuple(map(trace.input, genes))))

        return constants.traced(numbers, function), constants

    def shape(self, settings: Settings) -> Hashable:
        return self.traced[0], len(self.traced[1].numbers), self.genes

    def work(self, settings: Settings) -> float:
        return self.traced[0].work

    @classmethod
    def task(cls, instances: Sequence[Self], settings: Settings, device: torch.device) -> Task:
        (program, own), genes = instances[0].traced, instances[0].genes
        constants = side_by_side([each.traced[1].array() for each in instances], settings, device)
        each_number = (Program(program.steps, (place,)).pruned() for place in program.outputs)
        return Several.of([Formula(one, genes, constants, len(own.numbers)) for one in each_number])


def function_instance(function: Fitness, genes: int, **others: Any) -> FunctionInstance:
    """One that takes `draws` is noisy. A noisy or validated formula runs on tensors."""
    instance = FunctionInstance(function, genes, **others)
    if "draws" in parameters_of(function):
        return replace(instance, noisy=True)
    compiles = hasattr(function, "formula") and not (instance.noisy or instance.validation)
    return FormulaInstance(function, genes, **others) if compiles else instance


def side_by_side(
    constants: Sequence[np.ndarray], settings: Settings, device: torch.device
) -> Tensor:
    rows = np.zeros((len(constants), max(1, *map(len, constants))))
    for row, own in zip(rows, constants, strict=True):
        row[: len(own)] = own
    return torch.from_numpy(rows).to(device, getattr(torch, settings.dtype))


def with_constants(constants: Tensor, tables: int, instance: Tensor) -> tuple[Any, dict[str, Any]]:
    """Each number in the shape of `instance`, and torch's functions with a `take` of the tables."""

    def take(place: Tensor) -> Tensor:
        return constants[instance, tables + place.long()]

    return constants[:, :tables][instance].unbind(-1), FUNCTIONS | {"take": take}
