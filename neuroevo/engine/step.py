"""One generation of a pack as tensor ops. Nothing here waits for a GPU."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from neuroevo.algorithms import Algorithm, State, by_rank
from neuroevo.backends import Backend
from neuroevo.engine.stopping import stop_reasons
from neuroevo.formulas.ranking import RUNNING
from neuroevo.operators.sampling import SCORED_ROWS, minibatch, stream_key
from neuroevo.state import DIVERSITY_SAMPLE, STATISTICS, Progress, Runs, map_tensors

Outcome = tuple[State, Progress, Tensor]  # the last is a row of history per run


class Batch(NamedTuple):
    """Each generation is scored on `rows` rows of its own."""

    rows: int
    lengths: Tensor  # of each data set


def first_step(
    algorithm: Algorithm,
    backend: Backend,
    runs: Runs,
    known: Tensor | None = None,
    batch: Batch | None = None,
) -> Outcome:
    zero = torch.zeros_like(runs.dataset)
    genomes, notes = algorithm.start(runs.seed, backend.task.topology.genes, known)
    losses = _scorer(backend, runs, zero, batch)(genomes)
    state = algorithm.init(genomes, losses, notes)
    worst = torch.full_like(losses[:, 0], torch.inf)
    nothing_yet = Progress(zero - 1, zero, zero, worst, worst, genomes[:, 0], worst, worst, zero)
    evaluations = zero + losses.shape[1]
    return state, *_observe(backend, runs, state, nothing_yet, losses, evaluations, batch)


def step(
    algorithm: Algorithm,
    backend: Backend,
    runs: Runs,
    state: State,
    progress: Progress,
    batch: Batch | None = None,
) -> Outcome:
    """The next generation. A run that has stopped stays as it is."""
    running = stop_reasons(progress, runs.limits) == RUNNING
    if running.is_cpu and not running.any():  # on a CPU, looking costs nothing
        return state, progress, progress.loss.new_zeros(len(running), len(STATISTICS))
    generation = progress.generation + 1
    score = _scorer(backend, runs, generation, batch)
    children, notes = algorithm.ask(state, runs, generation, backend)
    losses, parents = score(children), state
    if batch and (rivals := algorithm.rivals):  # or a lucky batch would keep a parent for ever
        again = score(state.genomes[:, :rivals])
        parents = state._replace(losses=torch.cat([again, state.losses[:, rivals:]], 1))
    survivors = algorithm.tell(parents, children, losses, notes)
    evaluations = algorithm.evaluations()
    further, row = _observe(backend, runs, survivors, progress, losses, evaluations, batch)
    if running.is_cpu and running.all():
        return survivors, further, row

    def unless_stopped(new: Tensor, old: Tensor) -> Tensor:
        return torch.where(running.view(-1, *[1] * (new.ndim - 1)), new, old)

    return (
        map_tensors(unless_stopped, survivors, state),
        map_tensors(unless_stopped, further, progress),
        row,
    )


def diversity(genomes: Tensor) -> Tensor:
    """The standard deviation of a gene across the population, as a root mean square over genes."""
    sample = genomes.to(torch.float64, copy=True)  # so that the order of the sums does not show
    variance = sample.sub_(sample.mean(1, keepdim=True)).square_().mean((1, 2))
    return variance.to(genomes.dtype).sqrt()


def _scorer(
    backend: Backend, runs: Runs, generation: Tensor, batch: Batch | None
) -> Callable[[Tensor], Tensor]:
    if batch is None:
        return partial(backend.score, dataset=runs.dataset)
    task, key = backend.task, stream_key(runs.seed, generation, SCORED_ROWS)
    rows = minibatch(task.train, runs.dataset, batch.lengths[runs.dataset], key, batch.rows)
    on_batch = type(backend)(task._replace(train=rows, validation=None))
    return partial(on_batch.score, dataset=torch.arange(len(key), device=key.device))


def _observe(
    backend: Backend,
    runs: Runs,
    population: State,
    before: Progress,
    new_losses: Tensor,
    evaluations: Tensor,
    batch: Batch | None,
) -> tuple[Progress, Tensor]:
    sample = by_rank(population, -(-population.losses.shape[1] // DIVERSITY_SAMPLE))
    leader, loss = sample[:, :1], population.losses[:, 0]
    if batch:
        loss = backend.score(leader, runs.dataset)[:, 0]
    score = loss
    if backend.task.validation is not None:
        score = backend.score(leader, runs.dataset, validation=True)[:, 0]
    better = (score < before.champion_score) & (loss < torch.inf)
    counted = torch.arange(new_losses.shape[1], device=loss.device) < evaluations[:, None]
    generation = before.generation + 1
    progress = Progress(
        generation=generation,
        evaluations=before.evaluations + evaluations,
        overflows=before.overflows + (new_losses.isinf() & counted).sum(1),
        loss=loss.clone(),
        diversity=diversity(sample),
        champion=torch.where(better[:, None], leader[:, 0], before.champion),
        champion_loss=torch.where(better, loss, before.champion_loss),
        champion_score=torch.where(better, score, before.champion_score),
        champion_generation=torch.where(better, generation, before.champion_generation),
    )
    mean = population.losses.nan_to_num(posinf=torch.nan).nanmean(1, dtype=torch.float64)
    return progress, torch.stack([loss, mean.to(loss.dtype), score, progress.diversity], 1)
