"""Arrays in; a trained model and its history out."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from neuroevo.api.running import checked, new_run, run_in_folder, run_many, run_one
from neuroevo.engine.result import Result
from neuroevo.engine.runs import Callback
from neuroevo.errors import UserError, require
from neuroevo.networks.examples import Examples
from neuroevo.networks.model import Model
from neuroevo.settings import Settings
from neuroevo.storage import AnyPath
from neuroevo.tasks.preparation import Prepared, wants_classes
from neuroevo.tasks.warm_start import as_seen_by


@dataclass
class Arrays:
    """In a folder's config, in the place of a problem that has a file."""

    name: str = "arrays"


def train(
    inputs: ArrayLike,
    targets: ArrayLike,
    settings: Settings | None = None,
    *,
    weights: ArrayLike | None = None,
    validation: Sequence[ArrayLike] | None = None,
    known: ArrayLike | None = None,
    warm_start: Model | None = None,
    callback: Callback | None = None,
    out: AnyPath | None = None,
) -> Result:
    """Evolve a network that maps `inputs`, `[rows, features]`, to `targets`.

    Targets are `[rows]` or `[rows, targets]`. Text or booleans are classes, and so are numbers
    under a loss of classes. `weights` says how much each row counts. `validation` rows choose the
    result and never train. `known` genomes, `[count, genes]`, start in generation 0. So does a
    `warm_start` model, which brings its network and scaling. `callback` sees the result so far a
    few times a second, and ends the run by returning True. `out` is a folder for the run's files,
    from which it goes on if it is repeated.

    >>> x = [step / 25 for step in range(-25, 26)]
    >>> train(x, [8 * each**2 for each in x]).model.predict([0.5]).round()
    array([2.])
    """
    settings = checked(settings)
    examples = _examples(
        Examples.from_arrays((inputs, targets, weights), validation), settings, warm_start
    )
    if out is None:
        return run_one(new_run(Prepared(examples, settings, warm_start), settings, known), callback)

    from neuroevo.problems.datasets import DatasetProblem

    problem = DatasetProblem.of_arrays(examples, warm_start)
    run = new_run(problem.instance(settings), settings, known)
    return run_in_folder(out, run, problem, Arrays(), callback)


def train_many(
    inputs: ArrayLike,
    targets: ArrayLike,
    settings: Sequence[Settings],
    *,
    weights: ArrayLike | None = None,
    validation: Sequence[ArrayLike] | None = None,
    warm_start: Model | None = None,
) -> list[Result | UserError]:
    """`train` for each of `settings`. Those of one shape evolve side by side, as one tensor.

    A run in which no individual has a finite loss gives its error in place of a result.
    """
    given, runs = Examples.from_arrays((inputs, targets, weights), validation), []
    prepared: dict[Hashable, Prepared] = {}
    for each in map(checked, settings):
        if (key := Prepared.key(each)) not in prepared:
            prepared[key] = Prepared(_examples(given, each, warm_start), each, warm_start)
        runs.append(new_run(prepared[key], each))
    return run_many(runs)


def _examples(given: Examples, settings: Settings, warm_start: Model | None) -> Examples:
    require(
        isinstance(warm_start, Model | None), "warm_start takes a Model, as Model.load(path) gives."
    )
    classify = (
        given.classes or (warm_start and warm_start.classes) or wants_classes(settings, given)
    )
    examples = given.as_classes() if classify else given
    return as_seen_by(warm_start, examples, settings) if warm_start else examples
