"""Minimise any function: in one call, with your own mutation, and in your own loop."""

import math

import torch

from neuroevo import CMAES, GA, Search, Settings, Stop, minimize


def rosenbrock(x: torch.Tensor) -> torch.Tensor:
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(1)


def cauchy(children: torch.Tensor, draws) -> torch.Tensor:
    return children + 0.002 * torch.tan(math.pi * (draws.uniform() - 0.5))


found = minimize(rosenbrock, 3, Settings(algorithm=GA(mutation=cauchy), stop=Stop(target=1e-3)))
print(f"GA: {found.genome.round(2)} after {found.evaluations:,} evaluations")

search = Search(3, Settings(algorithm=CMAES()))
for _ in range(100):
    search.tell(rosenbrock(search.ask()))
print(f"CMA-ES: {search.loss:.3f}")
