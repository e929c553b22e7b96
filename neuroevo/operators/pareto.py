"""Fronts, crowding and hypervolume. Memory is linear in the number of points, and time square."""

from functools import cache, reduce
from typing import Any

from neuroevo.lazy import Tensor, torch
from neuroevo.operators.variation import CHUNK_ELEMENTS, pick

FIRST_FRONT = -0.5  # its keys are those below this
EXACT_OBJECTIVES = 3  # with more, the hypervolume is estimated
DIRECTIONS = 1024  # of that estimate


def pareto_keys(losses: Tensor, violations: Tensor, needed: int) -> Tensor:
    """Float64 `[runs, count]` that sort by front and crowding, and then by any `violations`.

    Only the first `needed` are sure to be in order. The best by the first loss leads, and a copy
    of a point is in a later front.
    """
    order, orders = torch.arange(losses.shape[1], device=losses.device).expand_as(violations), []
    for values in reversed(losses.unbind(2)):  # which ends in lexicographic order
        orders.append(order := _reordered(order, values))
    feasible = violations == 0
    fronts = _fronts(pick(losses, order), feasible.gather(1, order), needed)
    fronts = torch.empty_like(fronts).scatter_(1, order, fronts)

    crowding = torch.zeros_like(violations, dtype=torch.float64)
    for loss, order in enumerate(reversed(orders)):
        order = _reordered(order, fronts)
        front, values = fronts.gather(1, order), losses[:, :, loss].gather(1, order).double()
        first, last = (torch.searchsorted(front, front, right=side) for side in (False, True))
        span = values.gather(1, last - 1) - values.gather(1, first)
        gap = ((values.roll(-1, 1) - values.roll(1, 1)) / span).nan_to_num(0, 0, 0)
        place, end = torch.arange(front.shape[1], device=front.device), len(orders) + 1.0
        gap = gap.masked_fill(place == last - 1, end)
        crowding.scatter_add_(1, order, gap.masked_fill(place == first, end if loss else torch.inf))
    return torch.where(feasible, -1 / (1 + fronts + 1 / (2 + crowding)), violations)


def gains(losses: Tensor, reference: Tensor) -> Tensor:
    """How far each loss is below the reference, `[runs, losses]`, in float64."""
    return (reference[:, None].double() - losses).clamp_min(0)


def hypervolume(corners: Tensor) -> Tensor:
    """`[runs]`: of the union of boxes from the origin to `corners`, `[runs, count, sides]`."""
    if corners.shape[2] > EXACT_OBJECTIVES:
        return _estimated(corners)
    x, y, *z = pick(corners, corners[:, :, 0].argsort(dim=1, descending=True)).unbind(2)
    if not z:
        return _area(x, y)
    levels, size = z[0].sort(1).values, _chunk(x)
    areas = torch.empty_like(levels)  # a list of small parts would pin freed memory between them
    for some, own in zip(levels.split(size, 1), areas.split(size, 1), strict=True):
        own.copy_(_area(x[:, None], y[:, None] * (z[0][:, None] >= some[:, :, None])))
    return (areas * _rises(levels)).sum(1)


def beyond_the_worst(losses: Tensor) -> Tensor:
    """A reference, `[runs, losses]`: past the worst finite ones by a tenth of their range.

    For one loss it is at least 0, so that with loss = -objective a QD score is their sum.
    """
    worst = losses.nan_to_num(posinf=-torch.inf).amax(1)
    span = worst - losses.amin(1)
    reference = (worst + torch.where(span > 0, span / 10, 1 + worst.abs() / 10)).nan_to_num()
    return reference.clamp_min(0) if losses.shape[2] == 1 else reference


def _reordered(order: Tensor, keys: Tensor) -> Tensor:
    return order.gather(1, keys.gather(1, order).argsort(dim=1, stable=True))


def _fronts(points: Tensor, left: Tensor, needed: int) -> Tensor:
    """Deb's peeling, of points in lexicographic order. It finds whom they beat again each time."""
    count = points.shape[1]
    place = torch.arange(count, device=points.device)
    fronts = torch.full_like(left, count, dtype=torch.int64)

    def beaten_by(members: Tensor) -> Tensor:
        valid, places = members.to(torch.uint8).topk(int(members.sum(1).max()))
        total, size = torch.zeros_like(fronts), _chunk(left)
        for some, counts in zip(places.split(size, 1), valid.bool().split(size, 1), strict=True):
            beats = some.where(counts, count)[:, :, None] < place
            for values in points.unbind(2)[1:]:
                beats &= values.gather(1, some)[:, :, None] <= values[:, None]
            total += beats.sum(1, dtype=torch.int32)
        return total

    beaten = beaten_by(left)
    for front in range(count):
        members = left & (beaten == 0)
        fronts.masked_fill_(members, front)
        left = left & ~members & ((fronts < count).sum(1, keepdim=True) < needed)
        if not left.any():
            break
        beaten -= beaten_by(members)
    return fronts


def _area(falling: Tensor, heights: Tensor) -> Tensor:
    return (falling * _rises(heights.cummax(-1).values)).sum(-1)


def _rises(values: Tensor) -> Tensor:
    return values.diff(prepend=torch.zeros_like(values[..., :1]))


def _estimated(corners: Tensor) -> Tensor:
    """From how far rays through the faces of the bounding box stay inside."""
    box, sides = corners.amax(1, keepdim=True), corners.shape[2]
    shares = (corners / box).nan_to_num().float()[:, None]
    rays, size = _inverse_rays(sides, corners.device), _chunk(shares)
    reaches = corners.new_empty(len(corners), DIRECTIONS)
    for some, own in zip(rays.split(size), reaches.split(size, 1), strict=True):
        own.copy_((shares * some[:, None]).amin(3).amax(2))
    return (reaches**sides).mean(1) * reduce(torch.mul, box[:, 0].T)


@cache
def _inverse_rays(sides: int, device: Any) -> Tensor:
    points = torch.quasirandom.SobolEngine(sides).draw(DIRECTIONS) + 0.5 / DIRECTIONS
    return (points.amax(1, keepdim=True) / points).to(device)


def _chunk(like: Tensor) -> int:
    """How many copies of this make a temporary."""
    return max(1, CHUNK_ELEMENTS[like.device.type] // like.numel())
