"""One generation of a pack as tensor ops. Nothing here reads a value on the host."""

import torch
from torch import Tensor

from neuroevo.algorithms.ga import GeneticAlgorithm
from neuroevo.backends import Backend
from neuroevo.engine.stopping import stop_reasons
from neuroevo.formulas.ranking import RUNNING
from neuroevo.state import DIVERSITY_SAMPLE, Population, Progress, Runs, map_tensors

Outcome = tuple[Population, Progress, Tensor]  # the last is a row of history per run


def first_step(
    algorithm: GeneticAlgorithm, backend: Backend, runs: Runs, known: Tensor | None = None
) -> Outcome:
    genomes = algorithm.start(runs.seed, backend.task.topology.genes, known)
    losses = backend.score(genomes, runs.dataset)
    population = algorithm.init(genomes, losses)
    zero, worst = torch.zeros_like(runs.dataset), torch.full_like(losses[:, 0], torch.inf)
    nothing_yet = Progress(zero - 1, zero, zero, worst, worst, genomes[:, 0], worst, worst, zero)
    evaluations = zero + losses.shape[1]
    return population, *_observe(backend, runs, population, nothing_yet, losses, evaluations)


def step(
    algorithm: GeneticAlgorithm,
    backend: Backend,
    runs: Runs,
    population: Population,
    progress: Progress,
) -> Outcome:
    """The next generation. A run that has stopped stays as it is."""
    children = algorithm.ask(population, runs.seed, progress.generation + 1, backend)
    losses = backend.score(children, runs.dataset)
    survivors = algorithm.tell(population, children, losses)
    further, row = _observe(backend, runs, survivors, progress, losses, algorithm.evaluations())
    running = stop_reasons(progress, runs.limits) == RUNNING

    def unless_stopped(new: Tensor, old: Tensor) -> Tensor:
        return torch.where(running.view(-1, *[1] * (new.ndim - 1)), new, old)

    return (
        map_tensors(unless_stopped, survivors, population),
        map_tensors(unless_stopped, further, progress),
        row,
    )


def diversity(genomes: Tensor) -> Tensor:
    """The standard deviation of a gene across the population, as a root mean square over genes."""
    sample = genomes[:, :: -(-genomes.shape[1] // DIVERSITY_SAMPLE)]
    return (sample - sample.mean(1, keepdim=True)).square().mean((1, 2)).sqrt()


def _observe(
    backend: Backend,
    runs: Runs,
    population: Population,
    before: Progress,
    new_losses: Tensor,
    evaluations: Tensor,
) -> tuple[Progress, Tensor]:
    leader, loss = population.genomes[:, :1], population.losses[:, 0]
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
        diversity=diversity(population.genomes),
        champion=torch.where(better[:, None], leader[:, 0], before.champion),
        champion_loss=torch.where(better, loss, before.champion_loss),
        champion_score=torch.where(better, score, before.champion_score),
        champion_generation=torch.where(better, generation, before.champion_generation),
    )
    mean = population.losses.nan_to_num(posinf=torch.nan).nanmean(1, dtype=torch.float64)
    return progress, torch.stack([loss, mean.to(loss.dtype), score, progress.diversity], 1)
