"""What the searches that sample around a mean share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from neuroevo.algorithms.base import Algorithm, Generation, Usage, columns, require_per_gene
from neuroevo.algorithms.bounds import clamped, mirrored
from neuroevo.errors import is_number, require, require_positive
from neuroevo.lazy import Tensor, np, torch
from neuroevo.operators.replacement import ascending
from neuroevo.operators.variation import pick

USUAL_STEP = 0.1  # of the starting range's width


@dataclass(frozen=True, kw_only=True)
class Gaussian(Algorithm):
    """`step` is the first standard deviation. Without a `mean`, generation 0's best is it."""

    START = (-0.5, 0.5)
    SMALLEST_POPULATION = 4
    VARYING = ("step", "mean")
    DITHERED = False  # its steps stay `wide_enough`

    first_step: ClassVar[Tensor]  # [runs, 1, genes or 1]
    first_mean: ClassVar[Tensor | None]
    bounded: ClassVar[bool]

    step: float | None = None
    mean: float | Sequence[float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.step is not None:
            require_positive("algorithm.step", self.step)
        values = self.mean if isinstance(self.mean, tuple) else [self.mean]
        require(
            self.mean is None or all(map(is_number, values)),
            f"algorithm.mean={self.mean} must be a number, or a list with one per gene.",
        )

    @classmethod
    def pack(cls, runs: Sequence[Self], task: Any) -> Algorithm:
        packed, mean = super().pack(runs, task), None
        (given,) = columns(([run.step or 0] for run in runs), task)[:, :, None, None]
        if runs[0].mean is not None:
            means = (np.broadcast_to(np.array(run.mean), task.genes).tolist() for run in runs)
            mean = clamped(columns(means, task).T[:, None], packed.box)
        return packed.with_attributes(
            first_step=given.where(given > 0, USUAL_STEP * task.step_scale * packed.box.scale),
            first_mean=mean,
            bounded=any(run.bounds for run in runs),
            capturable=True,
        )

    def start(self, generation: Generation, known: Tensor | None) -> Tensor:
        if self.first_mean is None:
            return super().start(generation, known)
        noise = generation.normal()
        noise[:, -1] = 0  # the mean itself
        samples = self.folded(self.first_mean + self.first_step * noise)
        return self._with_known(clamped(samples, self.box), known)

    def mean_at_start(self, genomes: Tensor, losses: Tensor) -> Tensor:
        if self.first_mean is None:
            return pick(genomes, losses.argmin(1, keepdim=True))
        return self.first_mean.clone(memory_format=torch.contiguous_format)

    def centre(self, state: Any) -> Tensor:
        return self.rounded(clamped(self.folded(state.mean), self.box))

    def wide_enough(self, step: Tensor) -> Tensor:
        """Each gene's standard deviation, raised to what a whole-numbered one needs."""
        return step if self.least_noise is None else step.maximum(self.least_noise)

    def folded(self, points: Tensor) -> Tensor:
        return mirrored(points, self.box) if self.bounded else points

    def shape(self) -> tuple[object, ...]:
        return (*super().shape(), self.mean is None)

    def usage(self) -> Usage:
        return Usage(None, 0)

    def check_size(self, genes: int, room: int) -> int:
        require_per_gene("mean", self.mean, genes)
        return super().check_size(genes, room)

    def usual(self) -> dict[str, Any]:
        return super().usual() | ({} if self.step else {"step": USUAL_STEP})


@dataclass(frozen=True, kw_only=True)
class Paired(Gaussian):
    """Samples come in mirrored pairs, and count by rank. The state has a `step` for each gene."""

    population: int = 128

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.population % 2 == 0,
            f"algorithm.population={self.population} must be even: {type(self).__name__} samples "
            "in mirrored pairs.",
        )

    def ask(self, state: Any, generation: Generation) -> tuple[Tensor, Tensor]:
        noise, both_ways = self.noise(generation), torch.stack([state.step, -state.step], 2)
        return self.folded((noise[:, :, None] * both_ways).flatten(1, 2).add_(state.mean)), noise

    def noise(self, generation: Generation) -> Tensor:
        return generation.normal(self.population // 2)

    def merits(self, losses: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
        """Of each pair's first and second, from 0.5 for the best sample down to -0.5."""
        merits = torch.linspace(0.5, -0.5, self.population, dtype=like.dtype, device=like.device)
        merits = by_rank(losses, merits)
        return merits[:, :, ::2], merits[:, :, 1::2]


def by_rank(losses: Tensor, weights: Tensor) -> Tensor:
    """`[runs, 1, population]`: each sample's weight, of `weights` from the best to the worst."""
    weights = weights.expand_as(losses)
    return weights.scatter(1, ascending(losses)[1], weights)[:, None]


def each_run(function: Callable[..., Any], *tensors: Tensor, rows: int = 1) -> Tensor:
    """Batched linear algebra, of which a run has `rows`. A CPU goes run by run, as it rounds by
    the size of the batch."""
    if len(tensors[0]) == rows or not tensors[0].is_cpu:
        return function(*tensors)
    runs = zip(*(tensor.split(rows) for tensor in tensors), strict=True)
    return torch.cat([function(*run) for run in runs])
