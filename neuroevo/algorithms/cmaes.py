"""CMA-ES with active updates. Equations are numbered as in Hansen's tutorial, arXiv:1604.00772.

The state holds a triangular factor of the covariance, as in Krause et al. (2016), and updates it
in whitened coordinates. That needs no eigenvectors, and never squares the condition number. In
the separable form (Ros and Hansen, 2008) the factor is diagonal, and is stored as one row.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from neuroevo.algorithms.common import columns, each_run, first_generation, mirrored, pack_box
from neuroevo.backends import Backend
from neuroevo.operators.replacement import ascending
from neuroevo.operators.variation import pick
from neuroevo.settings import CMAES
from neuroevo.state import Box, Runs, Task


class Ellipsoid(NamedTuple):
    """The latest samples, and their distribution. Its vectors are `[runs, 1, genes]`."""

    genomes: Tensor
    losses: Tensor
    order: Tensor
    mean: Tensor
    step: Tensor
    factor: Tensor  # upper triangular: a sample is mean + step · noise @ factor
    step_path: Tensor
    path: Tensor
    path_fill: Tensor  # the variance that `step_path` has gathered, from 0 to 1


class Pace(NamedTuple):
    """The tutorial's constants, which follow from the population and the number of genes."""

    mu_eff: float
    c_sigma: float
    d_sigma: float
    c_c: float
    c_1: float
    c_mu: float
    weight_sum: float


class CovarianceAdaptation(NamedTuple):
    separable: bool
    bounded: bool
    pace: Pace
    box: Box
    first_step: Tensor
    weights: Tensor  # [runs, population], by rank

    @classmethod
    def pack(cls, runs: Sequence[CMAES], task: Task, dataset: Tensor) -> Self:
        first, like = runs[0], task.train.inputs
        pace, weights = _constants(first.population, task.topology.genes, first.separable)
        step = columns(([run.step] for run in runs), like).view(-1, 1, 1)
        by_rank = like.new_tensor(weights).repeat(len(runs), 1)
        return cls(first.separable, bool(first.bounds), pace, pack_box(runs, task), step, by_rank)

    @property
    def capturable(self) -> bool:
        return self.separable  # linear algebra libraries may talk to the host

    @property
    def state_type(self) -> type[Ellipsoid]:
        return Ellipsoid

    @property
    def rivals(self) -> int:
        return 0

    def start(self, seed: Tensor, genes: int, known: Tensor | None) -> tuple[Tensor, None]:
        return first_generation(self.box, seed, self.weights.shape[1], genes, known), None

    def init(self, genomes: Tensor, losses: Tensor, notes: None) -> Ellipsoid:
        losses, order = ascending(losses)
        mean, step = pick(genomes, order[:, :1]), self.first_step.clone()
        ones = torch.ones_like(mean)
        factor = ones if self.separable else ones[:, 0].diag_embed()
        return Ellipsoid(genomes, losses, order, mean, step, factor, 0 * ones, 0 * ones, 0 * step)

    def ask(
        self, state: Ellipsoid, runs: Runs, generation: Tensor, backend: Backend
    ) -> tuple[Tensor, Tensor]:
        _, population, genes = state.genomes.shape
        noise = backend.noise(runs.seed, generation, population, genes, "normal").to(state.mean)
        samples = self._times(noise, state.step * state.factor).add_(state.mean)  # (38) to (40)
        return mirrored(samples, self.box) if self.bounded else samples, noise

    def tell(self, state: Ellipsoid, genomes: Tensor, losses: Tensor, notes: Tensor) -> Ellipsoid:
        (mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu, weight_sum), n = self.pace, notes.shape[2]
        losses, order = ascending(losses)
        weights = torch.empty_like(losses).scatter_(1, order, self.weights)[:, None]
        whitened = each_run(torch.bmm, weights.clamp_min(0), notes)
        shift = self._times(whitened, state.factor)  # (41)

        step_path = _renewed(state.step_path, whitened, c_sigma, mu_eff)  # (43)
        length = torch.linalg.vector_norm(step_path, dim=2, keepdim=True)
        length = length / (math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n)))
        growth = ((length - 1).clamp_max(d_sigma / c_sigma) * (c_sigma / d_sigma)).exp()  # (44)
        fill = state.path_fill * (1 - c_sigma) ** 2 + c_sigma * (2 - c_sigma)
        steady = (length < fill.sqrt() * (1.4 + 2 / (n + 1))).to(length.dtype)  # h_σ
        path = _renewed(state.path, steady * shift, c_c, mu_eff)  # (45)

        sizes = torch.linalg.vector_norm(notes, dim=2).square()[:, None].clamp_min(1e-8)
        weights = c_mu * torch.where(weights < 0, weights * n / sizes, weights)  # (46)
        kept = (1 - steady) * (c_1 * c_c * (2 - c_c)) + (1 - c_1 - c_mu * weight_sum)
        if self.separable:  # (47)
            spread = kept + c_1 * (path / state.factor) ** 2
            spread = spread + each_run(torch.bmm, weights, notes * notes)
            factor = spread.sqrt() * state.factor
        else:
            factor = each_run(self._adapted, state.factor, kept, path, weights, notes)
        # The factor's size moves into the step, or the two could drift apart and overflow.
        size = factor.abs().amax((1, 2), keepdim=True)
        step = state.step * growth * size
        mean = state.mean + state.step * shift  # (42)
        return Ellipsoid(
            genomes, losses, order, mean, step, factor / size, step_path, path / size, fill
        )

    def evaluations(self) -> Tensor:
        return torch.full_like(self.box.low, self.weights.shape[1], dtype=torch.int64)

    def _times(self, rows: Tensor, factor: Tensor) -> Tensor:
        return rows * factor if self.separable else each_run(torch.bmm, rows, factor)

    def _adapted(
        self, factor: Tensor, kept: Tensor, path: Tensor, weights: Tensor, noise: Tensor
    ) -> Tensor:
        """The factor after (47). It stays as it is where rounding leaves no valid update."""
        path = torch.linalg.solve_triangular(factor, path, upper=True, left=False)
        spread = torch.baddbmm(self.pace.c_1 * path.mT * path, (weights.mT * noise).mT, noise)
        spread.diagonal(dim1=1, dim2=2).add_(kept[:, 0])
        root, failed = torch.linalg.cholesky_ex(spread)
        return torch.where(failed[:, None, None] == 0, torch.bmm(root.mT, factor), factor)


def _renewed(path: Tensor, news: Tensor, rate: float, mu_eff: float) -> Tensor:
    return path * (1 - rate) + news * math.sqrt(rate * (2 - rate) * mu_eff)


def _constants(population: int, n: int, separable: bool) -> tuple[Pace, np.ndarray]:
    raw = math.log((population + 1) / 2) - np.log(np.arange(1, population + 1))  # (49)
    good, bad = raw[: population // 2], raw[population // 2 :]
    mu_eff, mu_eff_bad = (float(part.sum() ** 2 / (part**2).sum()) for part in (good, bad))
    haste = (n + 2) / 3 if separable else 1  # a diagonal has less to learn
    c_1 = haste * 2 / ((n + 1.3) ** 2 + mu_eff)  # (57)
    c_mu = haste * 2 * (mu_eff - 2 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff)  # (58)
    c_mu = min(c_mu, 1 - c_1 - 1e-6)
    limits = (1 + c_1 / c_mu, 1 + 2 * mu_eff_bad / (mu_eff + 2), (1 - c_1 - c_mu) / (n * c_mu))
    weights = np.concatenate([good / good.sum(), -min(limits) * bad / bad.sum()])  # (50) to (53)
    c_sigma = (mu_eff + 2) / (n + mu_eff + 5)  # (55)
    d_sigma = 1 + 2 * max(0, math.sqrt((mu_eff - 1) / (n + 1)) - 1) + c_sigma
    c_c = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)  # (56)
    return Pace(mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu, float(weights.sum())), weights
