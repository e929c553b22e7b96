"""EvoTorch's elitist GA: tournaments, one-point crossover and Gaussian mutation."""

import logging

import torch
from evotorch import Problem
from evotorch.algorithms import GeneticAlgorithm
from evotorch.operators import OnePointCrossOver, functional

from benchmarks.peers.torch_fitness import TorchFitness
from neuroevo.bench.search import Search
from neuroevo.bench.workloads import Workload

TOURNAMENT_SIZE = 4
MUTATION_STD = 0.03

logging.getLogger("evotorch").setLevel(logging.WARNING)


def mutate(genomes: torch.Tensor) -> torch.Tensor:
    """Do what `GaussianMutation` does, without its slow boolean indexing."""
    return torch.add(genomes, torch.randn_like(genomes), alpha=MUTATION_STD)


class SingleSearch:
    """One run of `GeneticAlgorithm`."""

    def __init__(self, workload: Workload, device: str) -> None:
        fitness = TorchFitness(workload, device)
        problem = Problem(
            "min",
            lambda genomes: fitness(genomes.as_subclass(torch.Tensor)),  # arrives read-only
            solution_length=workload.genes,
            initial_bounds=(-1, 1),
            vectorized=True,
            device=device,
            store_solution_stats=False,  # elitism already keeps the best
        )
        self._ga = GeneticAlgorithm(
            problem,
            popsize=workload.population,
            operators=[OnePointCrossOver(problem, tournament_size=TOURNAMENT_SIZE), mutate],
            re_evaluate=False,
        )
        problem.evaluate(self._ga.population)

    def advance(self, generations: int) -> None:
        self._ga.run(generations)
        self.best_loss()  # waits for the device

    def best_loss(self) -> float:
        return float(self._ga.population.evals.min())


class BatchedSearch:
    """The same GA from the functional operators, whose leading axis holds the runs."""

    def __init__(self, workload: Workload, device: str) -> None:
        self._fitness = TorchFitness(workload, device)
        shape = (workload.runs, workload.population, workload.genes)
        self._genomes = torch.empty(shape, device=device).uniform_(-1, 1)
        self._losses = self._fitness(self._genomes)

    def advance(self, generations: int) -> None:
        population = self._genomes.shape[1]
        for _ in range(generations):
            children = functional.one_point_cross_over(
                self._genomes,
                self._losses,
                tournament_size=TOURNAMENT_SIZE,
                num_children=population + population % 2,
                objective_sense="min",
            )
            children = mutate(children)
            everyone = functional.combine(
                (self._genomes, self._losses), (children, self._fitness(children))
            )
            self._genomes, self._losses = functional.take_best(
                *everyone, population, objective_sense="min"
            )
        self.best_loss()  # waits for the device

    def best_loss(self) -> float:
        return float(self._losses.amin(1).quantile(0.5))


def start(workload: Workload, seed: int = 0, device: str = "cpu") -> Search:
    """Start a search. This seeds torch's global generator, which the operators draw from."""
    torch.manual_seed(seed)
    return (SingleSearch if workload.runs == 1 else BatchedSearch)(workload, device)
