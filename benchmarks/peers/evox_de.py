"""EvoX's differential evolution, as EvoX has no single-objective GA."""

from collections.abc import Callable

import evox
import torch
from evox.algorithms import DE
from evox.core import Problem
from evox.workflows import StdWorkflow

from benchmarks.peers.torch_fitness import TorchFitness
from neuroevo.bench.search import Search
from neuroevo.bench.workloads import Workload

WEIGHT_BOUND = 5.0  # DE needs one


class NetworkProblem(Problem):
    def __init__(self, fitness: TorchFitness) -> None:
        super().__init__()
        self.fitness = fitness

    def evaluate(self, pop: torch.Tensor) -> torch.Tensor:
        return self.fitness(pop)


def build_workflow(workload: Workload, fitness: TorchFitness, device: str) -> StdWorkflow:
    bound = torch.full((workload.genes,), WEIGHT_BOUND, device=device)
    de = DE(
        workload.population, -bound, bound, base_vector="best", cross_probability=0.3, device=device
    )
    return StdWorkflow(de, NetworkProblem(fitness), device=device)


def compile_step(step: Callable, device: str) -> Callable:
    options = {"fallback_random": device == "cpu"}  # the compiled CPU generator is slower
    torch._dynamo.config.recompile_limit = 256  # each search in a process compiles anew
    return evox.compile(step, dynamic=False, fullgraph=True, options=options)


class SingleSearch:
    """One workflow that holds its own state."""

    def __init__(self, workload: Workload, device: str, compiled: bool) -> None:
        workflow = build_workflow(workload, TorchFitness(workload, device), device)
        self._de = workflow.algorithm
        self._de.pop.uniform_(-1, 1)
        workflow.init_step()
        self._step = compile_step(workflow.step, device) if compiled else workflow.step

    def advance(self, generations: int) -> None:
        for _ in range(generations):
            self._step()
        self.best_loss()  # waits for the device

    def best_loss(self) -> float:
        return float(self._de.fit.min())


class BatchedSearch:
    """The workflow under `vmap`, over groups of runs that fill one chunk of the fitness."""

    def __init__(self, workload: Workload, device: str, compiled: bool) -> None:
        fitness = TorchFitness(workload, device)
        workflow = build_workflow(workload, fitness, device)
        step = evox.vmap(evox.use_state(workflow.step), randomness="different")
        self._step = compile_step(step, device) if compiled else step
        shape = (workload.runs, workload.population, workload.genes)
        genomes = torch.empty(shape, device=device).uniform_(-1, 1)
        self._groups = [
            {"algorithm.pop": group.clone(), "algorithm.fit": fitness(group)}
            for group in genomes.split(max(1, fitness.chunk // workload.population))
        ]

    def advance(self, generations: int) -> None:
        for group in self._groups:
            for _ in range(generations):
                group.update(self._step(group))
        self.best_loss()  # waits for the device

    def best_loss(self) -> float:
        losses = torch.cat([group["algorithm.fit"] for group in self._groups])
        return float(losses.amin(1).quantile(0.5))


def start(workload: Workload, seed: int = 0, device: str = "cpu", compiled: bool = True) -> Search:
    """Start a search. This seeds torch's global generator, which EvoX draws from."""
    torch.manual_seed(seed)
    return (SingleSearch if workload.runs == 1 else BatchedSearch)(workload, device, compiled)
