"""CMA-ES with active updates. Equations are numbered as in Hansen's tutorial, arXiv:1604.00772.

The state holds a triangular factor of the covariance, as in Krause et al. (2016), and updates it
in whitened coordinates. That needs no eigenvectors, and never squares the condition number. In
the separable form (Ros and Hansen, 2008) the factor is diagonal, and is stored as one row.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from neuroevo.algorithms.base import Algorithm, Generation, columns
from neuroevo.algorithms.bounds import farthest
from neuroevo.algorithms.gaussian import Gaussian, by_rank, each_run
from neuroevo.errors import require, require_flag
from neuroevo.lazy import Tensor, np, torch

MATRICES = 8  # that a step holds at once


class CMAState(NamedTuple):
    """The latest samples, and their distribution. Its vectors are `[runs, 1, genes]`."""

    genomes: Tensor
    losses: Tensor
    mean: Tensor
    step: Tensor
    factor: Tensor  # upper triangular: a sample is mean + step · noise @ factor
    step_path: Tensor
    path: Tensor
    path_fill: Tensor  # the variance that `step_path` has gathered, from 0 to 1


class Constants(NamedTuple):
    """The tutorial's, which follow from the population and the number of genes."""

    mu_eff: float
    c_sigma: float
    d_sigma: float
    c_c: float
    c_1: float
    c_mu: float
    weight_sum: float


@dataclass(frozen=True, kw_only=True)
class CMAES(Gaussian):
    """The `separable` form learns a variance per gene and no correlations."""

    name = "cmaes"
    State = CMAState

    constants: ClassVar[Constants]
    weights: ClassVar[Tensor]  # [runs, population], by rank
    copies: ClassVar[int] = 1  # that belong to one run, as CMA-MAE's emitters do

    population: int = 32
    separable: bool = False
    restarts: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_flag("algorithm.separable", self.separable)

    @classmethod
    def pack(cls, runs: Sequence[Self], task: Any) -> Algorithm:
        constants, weights = _constants(runs[0].population, task.genes, runs[0].separable)
        packed = super().pack(runs, task)
        return packed.with_attributes(
            constants=constants,
            weights=columns([weights], task).T.repeat(len(runs), 1),
            # CUDA's libraries of linear algebra may talk to the host.
            capturable=runs[0].separable or task.device.type == "cpu",
        )

    def check_size(self, genes: int, room: int) -> int:
        needed = 0 if self.separable else MATRICES * genes * genes
        require(
            needed <= room // 2,
            f"CMA-ES on {genes:,} genes needs {2 * needed / room:,.1f} times the memory that the "
            "device can spare for their covariance. Use algorithm.separable=true.",
        )
        return needed + super().check_size(genes, room)

    def init(self, genomes: Tensor, losses: Tensor, generation: Generation) -> CMAState:
        mean, step = self.mean_at_start(genomes, losses), self.first_step.amax(2, keepdim=True)
        still = torch.zeros_like(mean)
        factor = still + self.first_step / step
        if not self.separable:
            factor = factor * torch.eye(mean.shape[2], dtype=mean.dtype, device=mean.device)
        return CMAState(genomes, losses, mean, step, factor, still, still.clone(), 0 * step)

    def ask(self, state: CMAState, generation: Generation) -> tuple[Tensor, Tensor]:
        noise = generation.normal()
        samples = self._times(noise, state.step * state.factor).add_(state.mean)  # (38) to (40)
        return self.folded(samples), noise

    def tell(self, state: CMAState, genomes: Tensor, losses: Tensor, notes: Tensor) -> CMAState:
        (mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu, weight_sum), n = self.constants, notes.shape[2]
        weights = by_rank(losses, self.weights)
        whitened = self._each_run(torch.bmm, weights.clamp_min(0), notes)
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
            spread = spread + self._each_run(torch.bmm, weights, notes * notes)
            factor = (spread.sqrt() * state.factor).clamp_min(1e-30)
        else:
            factor = self._each_run(self._adapted, state.factor, kept, path, weights, notes)
        if self.least_noise is not None:
            spread = state.step * growth * torch.linalg.vector_norm(factor, dim=1, keepdim=True)
            factor = factor * (self.least_noise / spread.clamp_min(1e-30)).clamp_min(1)
        # The factor's size moves into the step, or the two could drift apart and overflow.
        size = factor.abs().amax((1, 2), keepdim=True)
        far = farthest(size)
        step = (state.step * growth * size).clamp_max(far / n)
        mean = (state.mean + state.step * shift).clamp(-far, far)  # (42)
        return CMAState(genomes, losses, mean, step, factor / size, step_path, path / size, fill)

    def _each_run(self, function: Callable[..., Any], *tensors: Tensor) -> Tensor:
        return each_run(function, *tensors, rows=self.copies)

    def _times(self, rows: Tensor, factor: Tensor) -> Tensor:
        return rows * factor if self.separable else self._each_run(torch.bmm, rows, factor)

    def _adapted(
        self, factor: Tensor, kept: Tensor, path: Tensor, weights: Tensor, noise: Tensor
    ) -> Tensor:
        """The factor after (47). It stays as it is where rounding leaves no valid update."""
        path = torch.linalg.solve_triangular(factor, path, upper=True, left=False)
        spread = torch.baddbmm(self.constants.c_1 * path.mT * path, (weights.mT * noise).mT, noise)
        spread.diagonal(dim1=1, dim2=2).add_(kept[:, 0])
        root, failed = torch.linalg.cholesky_ex(spread)
        return torch.where(failed[:, None, None] == 0, torch.bmm(root.mT, factor), factor)


def _renewed(path: Tensor, news: Tensor, rate: float, mu_eff: float) -> Tensor:
    return path * (1 - rate) + news * math.sqrt(rate * (2 - rate) * mu_eff)


def _constants(population: int, n: int, separable: bool) -> tuple[Constants, list[float]]:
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
    rates = (c_sigma, d_sigma, c_c, c_1, c_mu)
    return Constants(mu_eff, *rates, float(weights.sum())), weights.tolist()
