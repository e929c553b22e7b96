"""The tensors that describe a pack of runs. Unless noted, the first axis of each is `runs`."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, TypeVar

from neuroevo.lazy import Tensor, torch

Tree = TypeVar("Tree")

STATISTICS = ("best", "mean", "validation", "diversity")  # one row of history
DIVERSITY_SAMPLE = 64  # individuals, evenly spaced by rank


class Patterns(NamedTuple):
    """Rows of one or more data sets, as `[datasets, columns, rows]`.

    The loss is the sum of `weights` times each output's error. A shorter data set is padded by
    repeating one of its rows with weight 0.
    """

    inputs: Tensor
    targets: Tensor
    weights: Tensor


class Population(NamedTuple):
    """Individuals in order of loss, the best first. A loss that is not finite is +inf."""

    genomes: Tensor  # [runs, individuals, genes]
    losses: Tensor  # [runs, individuals]


class Operators(NamedTuple):
    """The part of a GA that all runs of a pack share."""

    population: int
    children: int  # the most that any run breeds
    selection: str
    tournament: int  # the largest of any run
    crossover: str
    mutation: str


class Headcounts(NamedTuple):
    """Each run's whole-numbered GA settings."""

    children: Tensor
    kept_parents: Tensor
    kept_children: Tensor
    tournament: Tensor  # 1 for truncation
    breeders: Tensor  # the whole population but for truncation


class Rates(NamedTuple):
    """Each run's real-valued GA settings."""

    crossover: Tensor
    spread: Tensor
    mutation: Tensor
    step: Tensor


class Box(NamedTuple):
    """Where genes start and may go: `[runs, 1, genes]`, or `[runs, 1, 1]` if all genes agree."""

    low: Tensor  # the starting range
    high: Tensor
    floor: Tensor  # the bounds, which are always finite
    ceiling: Tensor
    scale: Tensor  # multiplies a default step


class Breeding(NamedTuple):
    """All that a backend needs to make children."""

    operators: Operators
    counts: Headcounts
    rates: Rates
    box: Box


class Learners(NamedTuple):
    """Individuals that descend their gradients: `[runs, individuals]`, the first four by gene."""

    genomes: Tensor
    velocity: Tensor
    variance: Tensor
    in_use: Tensor  # 0 for a weight that must stay 0, else 1
    age: Tensor  # in steps
    learning_rate: Tensor
    weight_decay: Tensor


class Descent(NamedTuple):
    """How learners step."""

    optimizer: str
    steps: int
    rows: int  # per step, or all that a data set has if those are fewer
    momentum: Tensor
    box: Box


class Limits(NamedTuple):
    """Each run's stop rules. One that is off has a value that is never reached."""

    generations: Tensor
    patience: Tensor
    evaluations: Tensor
    target: Tensor
    diversity: Tensor


class Runs(NamedTuple):
    """What sets one run of a pack apart, whatever the algorithm."""

    seed: Tensor  # int32
    instance: Tensor  # which of the task's data sets or options it is scored on
    limits: Limits


class Tally(NamedTuple):
    """How far each run has come."""

    generation: Tensor
    evaluations: Tensor
    overflows: Tensor  # evaluations whose loss was not finite
    loss: Tensor  # of the latest generation's best
    diversity: Tensor
    champion_loss: Tensor
    champion_score: Tensor  # in validation if the task has any, else the loss again
    champion_generation: Tensor


class Scores(NamedTuple):
    """What a generation has found."""

    sample: Tensor  # [runs, count, genes]: the best genome, and then some evenly spaced by rank
    losses: Tensor  # of the whole population
    contender: Tensor  # [runs, genes]: its candidate for the result
    loss: Tensor  # the contender's
    score: Tensor  # in validation if the task has any, else the loss again
    new_losses: Tensor  # [runs, count], of which the first `counted` are each run's own
    counted: Tensor
    evaluations: Tensor


class Progress(NamedTuple):
    tally: Tally
    champion: Tensor  # [runs, genes]: the best that a run has found


class Node:
    """An object whose attributes `map_tensors` goes through, as it does a named tuple's."""

    def with_attributes(self, **attributes: Any) -> Self:
        """A copy, whose new attributes are not checked and need not be fields."""
        changed = copy.copy(self)
        vars(changed).update(attributes)
        return changed


def map_tensors(function: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    """`tree` with `function` applied to each tensor, through any nesting of tuples and nodes."""
    if isinstance(tree, torch.Tensor):
        return function(tree, *others)
    if isinstance(tree, Node):
        branches = {
            name: map_tensors(function, branch, *(getattr(each, name) for each in others))
            for name, branch in vars(tree).items()
        }
        return tree.with_attributes(**branches)
    if hasattr(tree, "_make"):
        fields = zip(tree, *others, strict=True)  # type: ignore[call-overload]
        return tree._make(map_tensors(function, *field) for field in fields)
    return tree


def tensors_of(tree: Any) -> list[Tensor]:
    found: list[Tensor] = []
    map_tensors(found.append, tree)
    return found


def overwrite(tensors: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    """Copy each of the `values` into its tensor, though some may be views of those."""
    storages = {each.untyped_storage() for each in tensors}
    changes = [
        (old, new.clone() if new.untyped_storage() in storages else new)
        for old, new in zip(tensors, values, strict=True)
        if new is not old
    ]
    for old, new in changes:
        old.copy_(new)


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)
