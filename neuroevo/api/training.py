"""Arrays in; a trained model and its history out."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from neuroevo.engine.packing import packs, require_room
from neuroevo.engine.preparation import Prepared, Run, start
from neuroevo.engine.snapshot import Snapshot
from neuroevo.errors import UserError, require
from neuroevo.networks.examples import Examples, as_matrix
from neuroevo.networks.model import Model
from neuroevo.settings import Settings


class Curves(NamedTuple):
    """One value per generation, from generation 0."""

    best: np.ndarray  # the training loss of the generation's best
    mean: np.ndarray  # of the losses that are finite
    validation: np.ndarray | None  # the validation loss of the generation's best
    diversity: np.ndarray  # the standard deviation of a gene across the population


@dataclass(frozen=True)
class Result:
    """The best individual of any generation: by validation loss, if there are such rows."""

    model: Model
    loss: float  # the model's, on the training rows
    validation_loss: float | None
    best_generation: int
    generations: int
    evaluations: int
    overflows: int  # evaluations whose loss was not finite
    stop_reason: str
    seconds: float
    backend: str
    device: str
    history: Curves
    # The algorithm's last state: `genomes` and `losses`, the best first, and whatever else it has.
    population: dict[str, np.ndarray] = field(repr=False)

    @classmethod
    def of(cls, snapshot: Snapshot, data: Prepared) -> Self:
        progress, validates = snapshot.progress, data.validation is not None
        best, mean, validation, diversity = snapshot.history.T
        return cls(
            model=data.model(snapshot),
            loss=float(progress["champion_loss"]),
            validation_loss=float(progress["champion_score"]) if validates else None,
            best_generation=int(progress["champion_generation"]),
            generations=snapshot.generation,
            evaluations=int(progress["evaluations"]),
            overflows=int(progress["overflows"]),
            stop_reason=snapshot.stop_reason,
            seconds=snapshot.seconds,
            backend=snapshot.backend,
            device=snapshot.device,
            history=Curves(best, mean, validation if validates else None, diversity),
            population=snapshot.state,
        )

    def models(self, count: int | None = None) -> list[Model]:
        """The last generation's best `count` individuals, of those with a finite loss."""
        genomes = self.population["genomes"][np.isfinite(self.population["losses"])]
        return [replace(self.model, genome=genome) for genome in genomes[:count]]


def train(
    inputs: ArrayLike,
    targets: ArrayLike,
    settings: Settings | None = None,
    *,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    known: ArrayLike | None = None,
    warm_start: Model | None = None,
    callback: Callable[[Result], object] | None = None,
) -> Result:
    """Evolve a network that maps `inputs`, `[rows, features]`, to `targets`.

    Targets are `[rows]` or `[rows, targets]`. Text or booleans are classes, and so are numbers
    under `loss="cross_entropy"`. `validation` rows choose the result and never train. `known`
    genomes, `[count, genes]`, start in generation 0. So does a `warm_start` model, which brings
    its network and scaling. `callback` sees the result so far a few times a second, and ends the
    run by returning True.

    >>> x = np.linspace(-1, 1, 50)
    >>> train(x, 8 * x**2).model.predict([0.5]).round()
    array([2.])
    """
    (run,) = _runs(inputs, targets, [settings or Settings()], validation, warm_start)
    evolution = start(
        [run],
        None if known is None else known_genomes(known, run.data.topology.genes, run.settings),
    )
    for _ in evolution.blocks():
        if callback and callback(Result.of(evolution.snapshots()[0], run.data)) is True:
            break
    return Result.of(evolution.snapshots()[0], run.data)


def train_many(
    inputs: ArrayLike,
    targets: ArrayLike,
    settings: Sequence[Settings],
    *,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    warm_start: Model | None = None,
) -> list[Result | UserError]:
    """`train` for each of `settings`. Those of one shape evolve side by side, as one tensor.

    A run in which no individual has a finite loss gives its error in place of a result.
    """
    runs = _runs(inputs, targets, settings, validation, warm_start)
    results: dict[int, Result | UserError] = {}
    for pack in packs(runs):
        snapshots = start([runs[index] for index in pack]).run()
        for index, snapshot in zip(pack, snapshots, strict=True):
            try:
                results[index] = Result.of(snapshot, runs[index].data)
            except UserError as error:
                results[index] = error
    return [results[index] for index in range(len(runs))]


def _runs(
    inputs: ArrayLike,
    targets: ArrayLike,
    settings: Sequence[Settings],
    validation: tuple[ArrayLike, ArrayLike] | None,
    warm_start: Model | None,
) -> list[Run]:
    prepared: dict[Hashable, Prepared] = {}
    runs = []
    require(
        isinstance(warm_start, Model | None), "warm_start takes a Model, as Model.load(path) gives."
    )
    for each in settings:
        require(
            isinstance(each, Settings),
            f"Expected Settings, not {type(each).__name__}, as in Settings(algorithm=GA()).",
        )
        key = Prepared.key(each)
        if key not in prepared:
            classify = each.loss == "cross_entropy" or bool(warm_start and warm_start.classes)
            examples = Examples.from_arrays((inputs, targets), validation, classify=classify)
            prepared[key] = Prepared(examples, each, warm_start)
        runs.append(Run(prepared[key], each))
        require_room(runs[-1])
    return runs


def known_genomes(known: ArrayLike, genes: int, settings: Settings) -> np.ndarray:
    genomes = as_matrix(np.atleast_2d(known), "known genomes")
    population = settings.algorithm.population
    require(
        genomes.shape[1] == genes and len(genomes) <= population,
        f"known must hold at most {population} genomes of {genes} genes, "
        f"but its shape is {genomes.shape}.",
    )
    return genomes
