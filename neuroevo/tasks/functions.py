"""The user's function of a batch of vectors."""

import math
import reprlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from neuroevo.errors import UserError, require, require_flag, require_integer
from neuroevo.formulas.on_torch import formulas
from neuroevo.operators.sampling import OWN_FITNESS, Draws
from neuroevo.settings import Settings
from neuroevo.tasks import Instance, Task, worst_unless_finite
from neuroevo.tasks.own_functions import OwnFunction, parameters_of
from neuroevo.tasks.purity import Trial, reached_by
from neuroevo.threads import ThreadChooser

Fitness = Callable[..., Any]  # candidates [count, genes] to losses [count] or [count, numbers]

MAX_GENES = 1_000_000_000
MAX_REPEATS = 1_000_000
LEADER_SHARE = 16  # a generation's leader gets one in this many of the result's repeats
TRIED, MOST_TRIED_GENES = 3, 1_000_000  # candidates in a trial, and the genes of each
OP_WORK, NUMBER_WORK = 400_000, 200  # in multiply-adds: a tensor op, and each number that it reads
FOR_ONE_CANDIDATE = "Put @neuroevo.per_candidate above a function that takes one candidate."
HOW_IT_IS_CALLED = (
    "neuroevo calls your function on all candidates at once, as a torch tensor [count, genes]. "
    f"For NumPy, take x.numpy(). {FOR_ONE_CANDIDATE}"
)


class Function(Task):
    """`functions` has one for each instance. A score is the mean of `cost` calls."""

    is_network = capturable = False

    def __init__(
        self, functions: Sequence[Fitness], genes: int, dtype: torch.dtype, device: torch.device
    ) -> None:
        self.genes, self.dtype, self.device = genes, dtype, device
        self._functions = [(OwnFunction(f), "draws" in parameters_of(f)) for f in functions]
        self._threads, self._only = ThreadChooser(), functions[0] if len(functions) == 1 else None
        self._tried: tuple[list[Any], Trial | None] | None = None
        # Until it has taken a batch, a function may have been written for one candidate.
        self._unproven = {at: f for at, f in enumerate(functions) if not _is_per_candidate(f)}

    def can_be_replayed(self) -> bool:
        return bool(self.trial()) and (not self.validation or self.validation.can_be_replayed())

    def trial(self) -> Trial | None:
        """Of a few candidates, if the function only computes, from what it did when first asked."""
        reached = self._only and reached_by(self._only)
        if not reached or self.genes > MOST_TRIED_GENES:
            return None
        if self._tried is None:
            genomes = torch.zeros(1, TRIED, self.genes, dtype=self.dtype, device=self.device)
            key, trial = genomes.new_zeros(1, dtype=torch.int32), Trial(self.device, reached)
            self._tried = (
                reached,
                trial if trial.passes(partial(self._called, 0, genomes, key)) else None,
            )
        return self._tried[1] if reached == self._tried[0] else None

    def repeated(self, times: int) -> Self:
        return self.with_attributes(cost=times, noisy=True)

    def score(self, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
        # A copy, since the function may write to it.
        candidates = genomes.repeat_interleave(self.cost, 1) if self.cost > 1 else genomes.clone()
        with self._threads.chosen():
            if len(self._functions) == 1:
                losses = self._called(0, candidates, key)
            else:
                owners = {index: instance == index for index in instance.unique().tolist()}
                parts = [self._called(at, candidates[own], key[own]) for at, own in owners.items()]
                losses = torch.cat(parts)[instance.argsort(stable=True).argsort()]
        if self.cost > 1:
            losses = losses.unflatten(1, (-1, self.cost)).mean(2)
        return worst_unless_finite(losses)

    def _called(self, index: int, candidates: Tensor, key: Tensor) -> Tensor:
        (function, takes_draws), options = self._functions[index], {}
        if takes_draws:
            places = torch.arange(candidates.shape[1], device=key.device)
            keys = formulas.draws.draw(key[:, None], places).flatten()
            options["draws"] = Draws(keys, OWN_FITNESS)
        flat = candidates.flatten(0, 1)
        try:
            losses = as_losses(function(flat, **options), flat)
        except (TypeError, ValueError, IndexError, AttributeError, RuntimeError) as error:
            if index in self._unproven and not isinstance(error, UserError):
                error.add_note(HOW_IT_IS_CALLED)
            raise
        unproven = self._unproven.pop(index, None)
        if unproven and len(flat) == self.genes > TRIED and not takes_draws:
            _refuse_a_loss_per_gene(unproven, flat)
        return losses.unflatten(0, candidates.shape[:2])


@dataclass(frozen=True, eq=False)
class FunctionInstance(Instance):
    """A noisy function's result is scored by the mean of `repeats` new calls."""

    function: Fitness
    genes: int
    options: Mapping[str, Any] = field(default_factory=dict)
    noisy: bool = False
    validation: Fitness | None = None
    repeats: int = 64

    no_finite_loss = (
        "No candidate had a finite loss. Check the function, and give algorithm.bounds or "
        "algorithm.start_range where it is defined."
    )

    def __post_init__(self) -> None:
        require(callable(self.function), f"The fitness must be a function, not {self.function!r}.")
        require(
            self.validation is None or callable(self.validation),
            "validation must be a function of the candidates, as the fitness is.",
        )
        require_integer("genes", self.genes, 1, MAX_GENES)
        require_flag("noisy", self.noisy)
        require_integer("repeats", self.repeats, 1, MAX_REPEATS)

    @property
    def validates(self) -> bool:  # type: ignore[override]
        return self.validation is not None

    def shape(self, settings: Settings) -> Hashable:
        # With one usage, no run has candidates scored that only another run needs.
        functions = (id(self.function), id(self.validation))
        return (*functions, self.genes, self.noisy, self.repeats, settings.algorithm.usage())

    def work(self, settings: Settings) -> float:
        function, cpu = partial(self.function, **self.options), torch.device("cpu")
        trial = Function([function], self.genes, getattr(torch, settings.dtype), cpu).trial()
        # One that cannot be tried may hold tensors on the card.
        if trial is None or (self.validation and not reached_by(self.validation)):
            return math.inf
        ops, numbers = trial.ops / settings.algorithm.population, trial.numbers / TRIED
        return OP_WORK * ops + NUMBER_WORK * numbers

    @classmethod
    def task(cls, instances: Sequence[Self], settings: Settings, device: torch.device) -> Task:
        first = instances[0]

        def calls_of(function: Fitness) -> Function:
            bound = [partial(function, **each.options) for each in instances]
            return Function(bound, first.genes, getattr(torch, settings.dtype), device)

        task, few = calls_of(first.function), max(1, first.repeats // LEADER_SHARE)
        if first.noisy or first.validation:
            task.final = task.repeated(first.repeats)
        if first.noisy:
            task.steady, task.noisy = task.repeated(few), True
        if first.validation:
            judge = calls_of(first.validation)
            task.validation = judge.repeated(few).with_attributes(
                final=judge.repeated(first.repeats)
            )
        return task


def _is_per_candidate(function: Fitness) -> bool:
    return hasattr(getattr(function, "func", function), "per_candidate")


def _refuse_a_loss_per_gene(function: Fitness, square: Tensor) -> None:
    """With as many candidates as genes, a sum over the wrong axis has the right shape.

    One candidate fewer tells them apart. Only a function that cannot notice gets that call.
    """
    reached, fewer, given = reached_by(function), square[1:].detach().clone(), list[Any]()
    if reached and Trial(fewer.device, reached).passes(lambda: given.append(function(fewer))):
        as_losses(given[0], fewer)


def as_losses(given: Any, candidates: Tensor) -> Tensor:
    """`[count]` or `[count, numbers]`. Several numbers may come as a tuple of columns."""
    count = candidates.shape[0]
    if getattr(given, "shape", None) == (count,):
        return _as_numbers(given, candidates)  # the usual case, in a single op
    parts = given if _are_columns(given, count) else [given]
    columns = [_as_columns(part, candidates, len(parts) > 1) for part in parts]
    return (torch.cat(columns, 1) if len(columns) > 1 else columns[0]).squeeze(1)


def _are_columns(given: Any, count: int) -> bool:
    def is_column(part: Any) -> bool:
        has_length = isinstance(part, tuple | list) or getattr(part, "ndim", 0) > 0
        return has_length and len(part) == count

    if not isinstance(given, tuple | list) or not any(map(is_column, given)):
        return False
    require(
        isinstance(given, tuple) or len(given) != count or count == 1,
        f"A list of {count} times {count} losses can be read in two ways. Return an array "
        "[candidates, losses], or a tuple with an item for each loss.",
    )
    return True


def _as_numbers(given: Any, candidates: Tensor) -> Tensor:
    dtype = getattr(given, "dtype", None)
    require(
        not getattr(dtype, "is_complex", getattr(dtype, "kind", "") == "c"),
        "The losses are complex numbers, which have no order. Return their abs() or real part.",
    )
    try:
        if isinstance(given, np.ndarray):  # of any type and strides. A masked loss is no loss
            numbers = np.vectorize(float)(given) if given.dtype == object else given  # not None
            given = np.ma.filled(numbers.astype(np.float64), np.nan)
        return torch.as_tensor(given, dtype=torch.float64, device=candidates.device)
    except (TypeError, ValueError):
        shown = reprlib.repr(given.tolist() if isinstance(given, np.ndarray) else given)
        raise UserError(f"Expected a loss for each candidate, but got {shown}.") from None


def _as_columns(given: Any, candidates: Tensor, may_be_constant: bool) -> Tensor:
    count, losses = len(candidates), _as_numbers(given, candidates)
    losses = losses.expand(count) if may_be_constant and not losses.ndim else losses
    require(
        losses.numel() == count or (losses.ndim == 2 and len(losses) == count),
        f"{count} candidates need one loss each, or one row of losses, but the losses' shape is "
        f"{tuple(losses.shape)}. Reduce over the genes only, as in (x**2).sum(1). "
        + FOR_ONE_CANDIDATE,
    )
    return losses.reshape(count, -1)
