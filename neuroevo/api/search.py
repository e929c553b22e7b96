"""The algorithms on any function of a vector: `minimize`, and a loop of `ask` and `tell`."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from neuroevo.algorithms import GA
from neuroevo.algorithms.base import first_loss
from neuroevo.api.running import checked, new_run, run_in_folder, run_many, run_one
from neuroevo.backends import Backend, choose_backend, choose_device
from neuroevo.engine.conclusion import collect, only_chosen
from neuroevo.engine.evolution import pack_runs
from neuroevo.engine.result import Result
from neuroevo.engine.runs import Callback
from neuroevo.engine.sets import Archive, Front, SolutionSet
from neuroevo.engine.snapshot import Snapshot
from neuroevo.engine.step import Pack, ask
from neuroevo.errors import UserError, require
from neuroevo.settings import Settings
from neuroevo.storage import AnyPath
from neuroevo.tasks import worst_unless_finite
from neuroevo.tasks.formulas import function_instance
from neuroevo.tasks.functions import Fitness, FunctionInstance, as_losses
from neuroevo.threads import torch_threads


def minimize(
    fitness: Fitness,
    genes: int,
    settings: Settings | None = None,
    *,
    noisy: bool = False,
    validation: Fitness | None = None,
    repeats: int = 64,
    known: ArrayLike | None = None,
    resume: Snapshot | None = None,
    callback: Callback | None = None,
    out: AnyPath | None = None,
) -> Result:
    """Search for the vector of `genes` numbers with the lowest `fitness`.

    If it is `noisy`, or a `validation` function is to choose the result, that is chosen on new
    calls, and its loss is the mean of `repeats` more. `callback` and `out` are as in `train`.

    >>> minimize(lambda x: ((x - 3) ** 2).sum(1), 2).genome.round(2).tolist()
    [3.0, 3.0]
    """
    given: dict[str, Any] = {"noisy": noisy, "validation": validation, "repeats": repeats}
    settings = _for_function(settings, resume)
    run = new_run(function_instance(fitness, genes, **given), settings, known, resume)
    if out is None:
        return run_one(run, callback)

    from neuroevo.problems.config import Function
    from neuroevo.problems.functions import FunctionProblem

    config = Function(function=fitness, genes=genes, **given)
    return run_in_folder(out, run, FunctionProblem(config), config, callback)


def minimize_many(
    fitness: Fitness,
    genes: int,
    settings: Sequence[Settings],
    *,
    noisy: bool = False,
    validation: Fitness | None = None,
    repeats: int = 64,
    known: ArrayLike | None = None,
) -> list[Result | UserError]:
    """`minimize` for each of `settings`. Those of one shape share each call of `fitness`."""
    instance = function_instance(
        fitness, genes, noisy=noisy, validation=validation, repeats=repeats
    )
    return run_many([new_run(instance, _for_function(each), known) for each in settings])


class Search:
    """A search whose candidates you score yourself. It takes the same course as `minimize`."""

    def __init__(
        self, genes: int, settings: Settings | None = None, *, known: ArrayLike | None = None
    ) -> None:
        settings = _for_function(settings)
        instance = FunctionInstance(torch.empty_like, genes)  # which is never called
        given = new_run(instance, settings, known).known
        task = instance.task([instance], settings, choose_device(settings.device))
        self._backend = choose_backend(settings.backend, task, for_set=settings.algorithm.FINDS_SET)
        require(
            not settings.algorithm.USES_GRADIENTS,
            f"algorithm={settings.algorithm.name} needs gradients, which tell() cannot give. "
            "Use minimize().",
        )
        self.best: Tensor | None = None
        self.loss = torch.inf
        self.restarts = 0  # so far
        self._settings = settings
        first = None if given is None else torch.tensor(given[None]).to(task.device, task.dtype)
        self._go_on_from(pack_runs(task, [settings]), 0, first)

    @property
    def generation(self) -> int:
        """The one that `ask` returns."""
        return int(self._turns.tree.generation)

    @property
    def converged(self) -> bool:
        """With `stop.converged`, or after the last restart: whether `minimize` would end here."""
        return bool(self._pack.convergence and self._pack.convergence.reached)

    @property
    def mean(self) -> Tensor | None:
        """Of the algorithm's distribution, if it has one. Under noise it is better than `best`."""
        centre = self._pack.state and self._pack.algorithm.centre(self._pack.state)
        return None if centre is None else centre[0, 0].clone()

    @property
    def front(self) -> Front:
        return Front.required(self._solutions())

    @property
    def archive(self) -> Archive:
        return Archive.required(self._solutions())

    def ask(self) -> Tensor:
        """The candidates, `[count, genes]`. They stay the same until `tell`."""
        return self._turns.ask()[0].clone()

    def tell(self, losses: ArrayLike | Tensor) -> None:
        """The candidates' losses, in their order. One that is not finite ranks last."""
        genomes, algorithm, state = self._turns.ask(), self._pack.algorithm, self._pack.state
        scores = worst_unless_finite(as_losses(losses, genomes[0]).detach()[None])
        numbers = math.prod(scores.shape[2:])
        algorithm.check_numbers(numbers)
        require(
            not state or scores.shape[2:] == state.losses.shape[2:],
            f"A candidate has {numbers:,} numbers now, and had another count before.",
        )
        if not algorithm.FINDS_SET and (loss := float(scores.min())) < self.loss:
            self.best, self.loss = genomes[0, int(scores.argmin())].clone(), loss
        with torch_threads(1):
            self._turns.tell(scores)
            self._turns.ask()
        if self.restarts < algorithm.restarts and self.converged:
            self.restarts += 1
            pack = pack_runs(self._backend.task, [self._settings], None, self.restarts)
            self._go_on_from(pack, self.generation)
        elif not state:
            self._go_on_from(self._pack, self.generation)

    @property
    def _pack(self) -> Pack:
        pack: Pack = self._turns.tree.pack
        return pack

    def _go_on_from(self, pack: Pack, generation: int, known: Tensor | None = None) -> None:
        halves = partial(_asked, self._backend, known), partial(_told, self._backend)
        number = pack.runs.instance + generation
        at = _Position(pack, number, torch.full_like(number, self.loss, dtype=torch.float64))
        with torch_threads(1):
            self._turns = self._backend.turns(*halves, pack, at)
            self._turns.ask()

    def _solutions(self) -> SolutionSet | None:
        algorithm, state = self._pack.algorithm, self._pack.state
        if not algorithm.FINDS_SET:
            return None
        require(state, "There are no solutions before the first tell().")
        found = collect(self._backend, self._pack, anew=False)
        outcome = only_chosen({name: each[0].cpu().numpy() for name, each in found.items()})
        return SolutionSet.collected(outcome, algorithm.solutions(state).names)


def _for_function(settings: Settings | None, resume: Snapshot | None = None) -> Settings:
    """A function's genes have no known scale, and only with momentum do the GA's steps grow."""
    began_without = resume is not None and "centre" not in resume.state
    return checked(settings).with_defaults(algorithm=GA(momentum=0.0 if began_without else 0.8))


class _Position(NamedTuple):
    pack: Pack
    generation: Tensor
    least_loss: Tensor


def _asked(backend: Backend, known: Tensor | None, at: _Position) -> tuple[Tensor, Any]:
    return ask(at.pack.algorithm, at.pack.state, at.pack.generation(at.generation, backend), known)


def _told(
    backend: Backend, at: _Position, genomes: Tensor, losses: Tensor, notes: Any
) -> _Position:
    generation = at.pack.generation(at.generation, backend)
    pack = at.pack.told(generation, genomes, losses, notes, at.least_loss)
    return _Position(pack, at.generation + 1, at.least_loss.minimum(first_loss(losses).amin(1)))
