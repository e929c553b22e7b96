"""Who survives."""

from neuroevo.lazy import Tensor, np, torch
from neuroevo.operators.variation import pick
from neuroevo.state import Headcounts, Population

FEWEST_FOR_NUMPY = 512  # losses, below which torch sorts as fast


def ascending(losses: Tensor) -> tuple[Tensor, Tensor]:
    """Each run's losses in order, and their places before. Ties keep theirs, and NaN is last."""
    plain = losses.is_cpu and not torch.overrides.has_torch_function((losses,))
    if not plain or losses.dtype != torch.float32 or losses.numel() < FEWEST_FOR_NUMPY:
        return losses.sort(dim=1, stable=True)
    # NumPy sorts integers in vector registers. A float's bits, then its place, make one.
    values = losses.numpy()
    sizes = np.abs(values).view(np.int32)
    keys = np.where(values < 0, -sizes, sizes).astype(np.int64) << 32 | np.arange(values.shape[1])
    keys.sort()
    order = torch.from_numpy(keys & 0xFFFFFFFF)
    return losses.gather(1, order), order


def ranked(genomes: Tensor, losses: Tensor) -> Population:
    losses, order = ascending(losses)
    return Population(pick(genomes, order), losses)


def replace(
    parents: Population, children: Tensor, losses: Tensor, counts: Headcounts
) -> Population:
    index, losses = survivors(parents.losses, losses, counts)
    return Population(pick(torch.cat([parents.genomes, children], 1), index), losses)


def survivors(parents: Tensor, children: Tensor, counts: Headcounts) -> tuple[Tensor, Tensor]:
    """The best of the kept parents and the kept children, from the losses of both.

    Returns their places among the parents and then the children, and their losses. The two counts
    express every scheme: (μ, λ) keeps no parent, elitism a few, (μ + λ) all. A parent wins a tie.
    """
    size = parents.shape[1]
    losses, birth = ascending(first_losses(children, counts.children))
    rivals = [
        first_losses(parents, counts.kept_parents),
        first_losses(losses, counts.kept_children),
    ]
    losses, order = ascending(torch.cat(rivals, 1))
    order = order[:, :size]
    index = torch.where(order < size, order, size + birth.gather(1, (order - size).clamp_min(0)))
    return index, losses[:, :size].contiguous()


def first_losses(losses: Tensor, count: Tensor) -> Tensor:
    """NaN, which sorts after even +inf, in place of all but each run's first `count` losses."""
    beyond = torch.arange(losses.shape[1], device=losses.device) >= count[:, None]
    return losses.masked_fill(beyond, torch.nan)
