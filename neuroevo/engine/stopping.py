"""Stop rules as tensors."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from neuroevo.formulas.on_torch import formulas
from neuroevo.formulas.ranking import RUNNING
from neuroevo.settings import Stop
from neuroevo.state import Limits, Progress


def pack_limits(stops: Sequence[Stop], dtype: torch.dtype) -> Limits:
    def column(rule: str, off: float, kind: torch.dtype) -> Tensor:
        values = (getattr(stop, rule) for stop in stops)
        return torch.tensor([off if value is None else value for value in values], dtype=kind)

    never = torch.iinfo(torch.int32).max
    return Limits(
        column("generations", never, torch.int64),
        column("patience", never, torch.int64),
        column("target", -math.inf, dtype),
        column("diversity", -math.inf, dtype),
    )


def stop_reasons(progress: Progress, limits: Limits) -> Tensor:
    """Indices into STOP_REASONS. Being derived, not stored, they let a run take a later stop."""
    stalled = progress.generation - progress.champion_generation
    return formulas.stop_reason(
        progress.generation, stalled, progress.loss, progress.diversity, *limits
    )


def earlier_stop(history: np.ndarray, stop: Stop) -> int | None:
    """The generation before the last at which `stop` would have ended this run, if any."""
    loss, _, score, diversity = torch.tensor(history).T
    generation = torch.arange(len(history))
    record = score.cummin(0).values
    improved = record < torch.cat([record[:1], record[:-1]])
    stalled = generation - (generation * improved).cummax(0).values
    limits = pack_limits([stop], loss.dtype)
    reasons = formulas.stop_reason(generation, stalled, loss, diversity, *limits)
    stops = generation[:-1][reasons[:-1] != RUNNING]
    return int(stops[0]) if len(stops) else None
