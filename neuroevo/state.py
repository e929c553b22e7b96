"""The tensors that describe a pack of runs. Unless noted, the first axis of each is `runs`."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from torch import Tensor

from neuroevo.networks.topology import Topology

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


class Task(NamedTuple):
    """What all runs of a pack are scored on."""

    topology: Topology
    loss: str
    train: Patterns
    validation: Patterns | None = None
    # In place of `loss`: outputs [runs, individuals, outputs, rows] and targets to losses.
    own_loss: Callable[[Tensor, Tensor], Tensor] | None = None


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
    low: Tensor  # the starting range
    high: Tensor
    floor: Tensor  # the bounds
    ceiling: Tensor


class Box(NamedTuple):
    """Where each run's genes start, and their bounds."""

    low: Tensor
    high: Tensor
    floor: Tensor
    ceiling: Tensor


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
    """How learners step. The tensors hold a value per run."""

    optimizer: str
    steps: int
    rows: int  # per step, or all that a data set has if those are fewer
    lengths: Tensor  # of its data set, without padding
    gain: Tensor  # takes the gradient from the user's units to the network's
    momentum: Tensor
    floor: Tensor
    ceiling: Tensor


class Limits(NamedTuple):
    """Each run's stop rules. One that is off has a value that is never reached."""

    generations: Tensor
    patience: Tensor
    target: Tensor
    diversity: Tensor


class Runs(NamedTuple):
    """What sets one run of a pack apart, whatever the algorithm."""

    seed: Tensor  # int32
    dataset: Tensor  # an index into the task's patterns
    limits: Limits


class Progress(NamedTuple):
    """How far each run has come, and the best that it has found."""

    generation: Tensor
    evaluations: Tensor
    overflows: Tensor  # evaluations whose loss was not finite
    loss: Tensor  # of the latest generation's best
    diversity: Tensor
    champion: Tensor  # [runs, genes]
    champion_loss: Tensor
    champion_score: Tensor  # on validation rows if there are any, else the loss again
    champion_generation: Tensor


def map_tensors(function: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    """`tree` with `function` applied to each tensor, through any nesting of named tuples."""
    if isinstance(tree, Tensor):
        return function(tree, *others)
    if hasattr(tree, "_make"):
        branches = zip(tree, *others, strict=True)  # type: ignore[call-overload]
        return tree._make(map_tensors(function, *branch) for branch in branches)
    return tree
