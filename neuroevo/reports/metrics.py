"""How far predictions are from what happened, in the user's units."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from neuroevo.data.problems.dataset import Dataset


def metrics_by_split(outputs: Mapping[str, np.ndarray], dataset: Dataset) -> dict[str, Any]:
    """`outputs` holds each split's predicted targets, or its scores for each class."""
    schema = dataset.schema
    metrics: dict[str, dict[str, Any]] = {}
    for name, split in dataset.splits.items():
        predicted, actual = outputs[name], split.targets
        if schema.classes:
            metrics[name] = {"accuracy": float(np.mean(predicted.argmax(1) == actual[:, 0]))}
            continue
        metrics[name] = errors(predicted, actual)
        if len(schema.targets) > 1:
            each = map(errors, predicted.T, actual.T)
            metrics[name]["targets"] = dict(zip(schema.targets, each, strict=True))
    return metrics


def errors(predicted: np.ndarray, actual: np.ndarray) -> dict[str, Any]:
    """MAPE leaves out zero actuals, and says how many."""
    misses, known = np.abs(predicted - actual), actual != 0
    with np.errstate(over="ignore"):
        return {
            "mse": float(np.mean(misses**2)),
            "mae": float(misses.mean()),
            "mape": 100 * float(np.mean(misses[known] / np.abs(actual[known])))
            if known.any()
            else None,
            "mape_left_out": int(actual.size - known.sum()),
        }
