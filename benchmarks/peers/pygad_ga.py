"""PyGAD's `GA`, with the whole population as one fitness batch.

Its own crossover and mutation loop in Python, so it gets vectorised ones through its hooks.
"""

from statistics import median

import numpy as np
import pygad
import torch

from benchmarks.peers.torch_fitness import TorchFitness
from neuroevo.bench.workloads import Workload

MUTATION_STD = 0.03


class PygadSearch:
    """One `GA` per run, in turn: PyGAD cannot batch them."""

    def __init__(self, workload: Workload, seed: int, device: str) -> None:
        rng = np.random.default_rng(seed)
        losses = TorchFitness(workload, device)

        def fitness(ga: pygad.GA, genomes: np.ndarray, indices: list[int]) -> np.ndarray:
            if ga.run_completed and ga.num_fitness_evaluations == 0:
                return ga.last_generation_fitness  # each `run` first asks again for the last ones
            return -losses(torch.as_tensor(genomes, device=device)).cpu().numpy()

        def crossover(parents: np.ndarray, shape: tuple[int, int], ga: pygad.GA) -> np.ndarray:
            children, genes = shape
            pairs = parents[rng.integers(len(parents), size=(2, children))]
            cuts = rng.integers(genes, size=(children, 1))
            return np.where(np.arange(genes) < cuts, pairs[0], pairs[1])

        def mutation(children: np.ndarray, ga: pygad.GA) -> np.ndarray:
            return children + MUTATION_STD * rng.standard_normal(children.shape, dtype=np.float32)

        shape = (workload.runs, workload.population, workload.genes)
        self._runs = [
            pygad.GA(
                num_generations=0,
                num_parents_mating=max(2, workload.population // 20),
                fitness_func=fitness,
                fitness_batch_size=workload.population,
                initial_population=population,
                gene_type=np.float32,
                keep_parents=0,
                keep_elitism=0,
                crossover_type=crossover,
                mutation_type=mutation,
                suppress_warnings=True,
            )
            for population in rng.uniform(-1, 1, shape).astype(np.float32)
        ]
        self.advance(0)

    def advance(self, generations: int) -> None:
        for ga in self._runs:
            ga.num_generations = generations
            ga.run()

    def best_loss(self) -> float:
        return median(-float(max(ga.best_solutions_fitness)) for ga in self._runs)


def start(workload: Workload, seed: int = 0, device: str = "cpu") -> PygadSearch:
    """Start a search. Only evaluation can use a GPU."""
    return PygadSearch(workload, seed, device)
