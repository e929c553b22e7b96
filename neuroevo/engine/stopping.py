"""Stop rules as tensors."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from neuroevo.engine.snapshot import Snapshot
from neuroevo.formulas.on_torch import formulas
from neuroevo.formulas.progress import RUNNING
from neuroevo.settings import Stop
from neuroevo.state import Limits, Tally


def pack_limits(stops: Sequence[Stop], dtype: torch.dtype) -> Limits:
    def column(rule: str, off: float, kind: torch.dtype) -> Tensor:
        values = (getattr(stop, rule) for stop in stops)
        return torch.tensor([off if value is None else value for value in values], dtype=kind)

    return Limits(
        column("generations", 2**31 - 1, torch.int64),
        column("patience", 2**31 - 1, torch.int64),
        column("evaluations", 2**62, torch.int64),
        column("target", -math.inf, dtype),
        column("diversity", -math.inf, dtype),
    )


def score_of_set(worth: Tensor, generation: Tensor) -> Tensor:
    """For patience: a set has improved when it is worth more, or is not yet worth anything."""
    return torch.where(worth > 0, -worth, 1 / (generation.to(worth.dtype) + 1))


def earlier_stop(snapshot: Snapshot, stop: Stop) -> int | None:
    """The generation before the last at which `stop` would have ended this run, if any."""
    loss, _, score, diversity, *own = torch.tensor(snapshot.history).T
    generation = torch.arange(len(loss))
    record = (score_of_set(own[0], generation) if snapshot.has_set else score).cummin(0).values
    improved = record < torch.cat([record[:1], record[:-1]])
    crowned = (generation * improved).cummax(0).values
    evaluations = torch.from_numpy(snapshot.evaluations())
    least = loss.cummin(0).values
    tally = Tally(generation, evaluations, generation, loss, diversity, least, record, crowned)
    reasons = formulas.progress.stop_reason(tally, pack_limits([stop], loss.dtype))
    stops = generation[:-1][reasons[:-1] != RUNNING]
    return int(stops[0]) if len(stops) else None
