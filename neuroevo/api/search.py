"""The algorithms on any function of a vector: `minimize`, and a loop of `ask` and `tell`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from neuroevo.algorithms import State, by_rank
from neuroevo.api.training import Curves, known_genomes
from neuroevo.backends import choose_backend, choose_device
from neuroevo.engine.evolution import Evolution, pack_runs
from neuroevo.engine.packing import packs_of, require_room_for
from neuroevo.engine.snapshot import Snapshot
from neuroevo.errors import UserError, require, require_integer
from neuroevo.networks.custom import BareGenes, OwnFunction
from neuroevo.settings import Hybrid, Settings
from neuroevo.state import Patterns, Task

Fitness = Callable[[Tensor], Any]  # candidates [count, genes] to their losses [count]


@dataclass(frozen=True)
class Minimum:
    """The best candidate of any generation."""

    genome: np.ndarray
    loss: float
    generations: int
    evaluations: int
    stop_reason: str
    history: Curves
    snapshot: Snapshot = field(repr=False)  # to save, and to go on from

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        progress, (best, mean, _, diversity) = snapshot.progress, snapshot.history.T
        require(
            np.isfinite(progress["champion_loss"]),
            "No candidate had a finite loss. Check the function, and algorithm.start_range.",
        )
        return cls(
            genome=progress["champion"],
            loss=float(progress["champion_loss"]),
            generations=snapshot.generation,
            evaluations=int(progress["evaluations"]),
            stop_reason=snapshot.stop_reason,
            history=Curves(best, mean, None, diversity),
            snapshot=snapshot,
        )


def minimize(
    fitness: Fitness,
    genes: int,
    settings: Settings | None = None,
    *,
    known: ArrayLike | None = None,
    resume: Snapshot | None = None,
) -> Minimum:
    """Search for the vector of `genes` numbers with the lowest `fitness`.

    >>> minimize(lambda x: ((x - 3) ** 2).sum(1), 2).genome.round(2).tolist()
    [3.0, 3.0]
    """
    settings = settings or Settings()
    task, first = _task(fitness, genes, settings, known)
    if resume:
        algorithm, _ = pack_runs(task, [settings])
        require(
            set(resume.state) == set(algorithm.state_type._fields)
            and resume.state["genomes"].shape == (settings.algorithm.population, genes),
            "The snapshot is of another algorithm, population or number of genes. "
            "Resume with the settings that made it; only the stop may differ.",
        )
    evolution = Evolution(task, [settings], known=first, saved=[resume] if resume else None)
    return Minimum.of(evolution.run()[0])


def minimize_many(
    fitness: Fitness, genes: int, settings: Sequence[Settings], *, known: ArrayLike | None = None
) -> list[Minimum | UserError]:
    """`minimize` for each of `settings`. Those of one shape share each call of `fitness`."""
    results: dict[int, Minimum | UserError] = {}
    for pack in packs_of([(each.shape(), each, genes) for each in settings]):
        task, first = _task(fitness, genes, settings[pack[0]], known)
        snapshots = Evolution(task, [settings[index] for index in pack], known=first).run()
        for index, snapshot in zip(pack, snapshots, strict=True):
            try:
                results[index] = Minimum.of(snapshot)
            except UserError as error:
                results[index] = error
    return [results[index] for index in range(len(settings))]


class Search:
    """A search whose candidates you score yourself. It takes the same course as `minimize`."""

    def __init__(
        self, genes: int, settings: Settings | None = None, *, known: ArrayLike | None = None
    ) -> None:
        settings = settings or Settings()
        require(
            not isinstance(settings.algorithm, Hybrid),
            "The hybrid needs gradients, which tell() cannot give. Use minimize().",
        )
        task, first = _task(None, genes, settings, known)
        self._backend = choose_backend(settings.backend, task)
        self._algorithm, self._runs = pack_runs(task, [settings])
        self._state: State = None
        self._asked = self._algorithm.start(self._runs.seed, genes, first)
        self._count = settings.algorithm.population
        self.generation = 0  # that `ask` returns
        self.best: Tensor | None = None
        self.loss = torch.inf

    def ask(self) -> Tensor:
        """The candidates, `[count, genes]`. They stay the same until `tell`."""
        return self._asked[0][0, : self._count].clone()

    def tell(self, losses: ArrayLike | Tensor) -> None:
        """The candidates' losses, in their order. One that is not finite ranks last."""
        (genomes, notes), algorithm = self._asked, self._algorithm
        scores = torch.full_like(genomes[:, :, 0], torch.inf)
        scores[0, : self._count] = _losses(losses, genomes[0, : self._count]).detach()
        scores = scores.nan_to_num(torch.inf, torch.inf, torch.inf)
        if self._state is None:
            self._state = algorithm.init(genomes, scores, notes)
        else:
            self._state = algorithm.tell(self._state, genomes, scores, notes)
        if (loss := float(self._state.losses[0, 0])) < self.loss:
            self.best, self.loss = by_rank(self._state, genomes.shape[1])[0, 0].clone(), loss
        self.generation += 1
        generation = self._runs.dataset + self.generation
        self._asked = algorithm.ask(self._state, self._runs, generation, self._backend)
        self._count = int(algorithm.evaluations())


def _task(
    fitness: Fitness | None, genes: int, settings: Settings, known: ArrayLike | None
) -> tuple[Task, Tensor | None]:
    """A task of one empty row, whose loss is `fitness`, and the known genomes on its device."""
    require_integer("genes", genes, 1)
    require_room_for(settings, genes)
    row = torch.ones(1, 1, 1, dtype=getattr(torch, settings.dtype))
    row = row.to(choose_device(settings.device))
    loss = partial(_scored, OwnFunction(fitness)) if fitness else None
    first = None if known is None else row.new_tensor(known_genomes(known, genes, settings))
    return Task(BareGenes(genes), "mse", Patterns(row, row, row), None, loss), first


def _scored(fitness: Fitness, outputs: Tensor, targets: Tensor) -> Tensor:
    candidates = outputs.flatten(0, 1)[:, :, 0].clone()  # the function may write to it
    return _losses(fitness(candidates), candidates).view(outputs.shape[:2])


def _losses(given: Any, candidates: Tensor) -> Tensor:
    losses = torch.as_tensor(given, dtype=candidates.dtype, device=candidates.device)
    require(
        losses.numel() == len(candidates),
        f"{len(candidates)} candidates need one loss each, but the losses' shape is "
        f"{tuple(losses.shape)}. Reduce over the genes only, as in (x**2).sum(1).",
    )
    return losses.flatten()
