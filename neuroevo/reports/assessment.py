"""What `result.json` says about a model's quality."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from neuroevo.data.problems.dataset import Dataset
from neuroevo.networks.model import Model
from neuroevo.reports.baselines import Baselines
from neuroevo.reports.metrics import metrics_by_split

DOMINANT_GROWTH = 1e8  # over the rows, after which one root is all that the loss can see


def assess(
    model: Model, outputs: Mapping[str, np.ndarray], dataset: Dataset, baselines: Baselines
) -> dict[str, Any]:
    bias = model.topology.bias
    assessment: dict[str, Any] = {
        "rows": {name: len(split) for name, split in dataset.splits.items()},
        "metrics": metrics_by_split(outputs, dataset),
        "baselines": baselines.metrics(bias),
        "notes": list(dataset.notes),
    }
    if dataset.schema.kind != "series" or not model.topology.is_linear:
        return assessment
    lines = {"": model.linear_map(), "least_squares_": baselines.least_squares(bias)}
    for prefix, (coefficients, intercepts) in lines.items():
        assessment[f"{prefix}coefficients"] = coefficients[0, : dataset.schema.lags].tolist()
        assessment[f"{prefix}intercept"] = float(intercepts[0])
    if true := dataset.true_coefficients:
        assessment["true_coefficients"] = list(true)
        assessment["notes"] += _explosion(
            true, assessment["coefficients"], len(dataset.splits["train"])
        )
    return assessment


def _explosion(true: tuple[float, ...], found: list[float], rows: int) -> list[str]:
    dominant = max(_roots(true), key=abs)
    if abs(dominant) < DOMINANT_GROWTH ** (1 / rows):
        return []
    nearest = min(_roots(found), key=lambda root: abs(root - dominant))
    return [
        "This signal explodes, so only its dominant root can be identified, not the coefficients. "
        f"The root's size is {abs(dominant):.6g}, and the network has one of {abs(nearest):.6g}."
    ]


def _roots(coefficients: tuple[float, ...] | list[float]) -> np.ndarray:
    return np.roots([1, *(-coefficient for coefficient in coefficients)])
